import type { LifecycleRule } from "@aws-sdk/client-s3";

/** Objects of these classes cannot be read until they are restored. */
const ARCHIVES = ["GLACIER", "DEEP_ARCHIVE"];

/** Whether a bucket's lifecycle rule may delete or archive an object without tags whose key begins with `prefix`. */
export function mayExpire({ Status, Expiration, Transitions, Filter, Prefix }: LifecycleRule, prefix: string): boolean {
  const deletes = Boolean(Expiration?.Days || Expiration?.Date);
  const archives = Transitions?.some(({ StorageClass = "" }) => ARCHIVES.includes(StorageClass));
  if (Status !== "Enabled" || !(deletes || archives) || Filter?.Tag || Filter?.And?.Tags?.length) return false;
  const start = Filter?.And?.Prefix ?? Filter?.Prefix ?? Prefix ?? "";
  return start.startsWith(prefix) || prefix.startsWith(start);
}
