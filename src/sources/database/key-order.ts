/** The condition that a key sorts after another, for a database that cannot enter an index by comparing tuples. */
export function laterKey(parts: { isLater: string; isEqual: string }[]): string {
  return parts.reduceRight((rest, { isLater, isEqual }) => `(${isLater}${rest && ` OR (${isEqual} AND ${rest})`})`, "");
}
