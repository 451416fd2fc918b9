import { sha256 } from "./digest.js";

/** The candidate that a user means by `wanted`: the one spelled exactly so, else the first in another letter case. */
export function findByName<T>(
  candidates: readonly T[],
  wanted: string,
  nameOf: (candidate: T) => string,
): T | undefined {
  const folded = wanted.toLowerCase();
  return (
    candidates.find((candidate) => nameOf(candidate) === wanted) ??
    candidates.find((candidate) => nameOf(candidate).toLowerCase() === folded)
  );
}

/** Reduces a schema or table name to the characters that every catalog accepts. */
export function foldTablePart(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9_]/gu, "_");
}

/**
 * A source's schema or table name in a target. Folding leaves nothing of a name in another script than Latin,
 * so such a name ends in a digest of itself.
 */
export function targetPart(name: string): string {
  if (!/(?!\p{Script=Latin})\p{L}/u.test(name)) return foldTablePart(name);
  // Hadoop hides a folder that begins with an underscore.
  const readable = name.toLowerCase().match(/[a-z0-9]+/g) ?? ["t"];
  return [...readable, sha256(name.normalize().toLowerCase()).slice(0, 10)].join("_");
}

/** A source column's name, with `_` for each character that Delta refuses. */
export function legalColumnName(name: string): string {
  return name.replace(/[ ,;{}()=\p{Cc}]/gu, "_") || "_";
}

export function avroFieldName(name: string): string {
  return name.replace(/\W/gu, "_").replace(/^(?=\d|$)/, "_");
}

/** Returns `name`, or else `name_2`, `name_3`… if it is taken. Delta does not tell names apart by letter case. */
export function distinctName(name: string, taken: readonly string[]): string {
  const folded = new Set(taken.map((other) => other.toLowerCase()));
  let candidate = name;
  for (let suffix = 2; folded.has(candidate.toLowerCase()); suffix++) candidate = `${name}_${suffix}`;
  return candidate;
}
