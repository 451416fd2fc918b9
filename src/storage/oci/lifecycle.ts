import type { models } from "oci-objectstorage";

/** Whether a bucket's lifecycle rule may delete or archive an object whose name begins with `prefix`. */
export function mayExpire(rule: models.ObjectLifecycleRule, prefix: string): boolean {
  if (!rule.isEnabled || !["DELETE", "ARCHIVE"].includes(rule.action)) return false;
  if ((rule.target ?? "objects") !== "objects") return false;
  const filter = rule.objectNameFilter;
  if (filter?.exclusionPatterns?.some((pattern) => coversAll(pattern, prefix))) return false;
  const included = [
    ...(filter?.inclusionPrefixes ?? []).map((start) => start.startsWith(prefix) || prefix.startsWith(start)),
    ...(filter?.inclusionPatterns ?? []).map((pattern) => mayMatch(pattern, prefix)),
  ];
  return included.length === 0 || included.includes(true);
}

function coversAll(pattern: string, prefix: string): boolean {
  const start = literalStart(pattern);
  return /^\*+$/.test(pattern.slice(start.length)) && prefix.startsWith(start);
}

/** Compares only the text before the first wildcard, so a doubtful rule is reported. */
function mayMatch(pattern: string, prefix: string): boolean {
  const start = literalStart(pattern);
  return start.startsWith(prefix) || (start !== pattern && prefix.startsWith(start));
}

function literalStart(pattern: string): string {
  return pattern.replace(/[*?[\\].*/s, "");
}
