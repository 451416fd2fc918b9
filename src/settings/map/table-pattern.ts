import { partsOf, type SourceTable, type TableName } from "../../model/table-name.js";

/** Whether `SCHEMA.TABLE` or `CONTAINER.SCHEMA.TABLE`, with `*` and `?`, names this table, in any letter case. */
export function matchesTable(pattern: string, table: SourceTable): boolean {
  const [name = "", schema = "", container] = pattern.split(".").reverse();
  // A per-container Extract leaves the container out of its records.
  const inContainer = container === undefined || table.container === undefined || matches(container, table.container);
  return inContainer && matches(schema, table.schema) && matches(name, table.name);
}

export function matchesTarget(pattern: string, target: TableName): boolean {
  const [container, schema, name] = partsOf(target);
  return matchesTable(pattern, { container, schema, name });
}

export function isForOneTable(pattern: string): boolean {
  return !/[*?]/.test(pattern);
}

export function sameSourceTable(a: SourceTable, b: SourceTable): boolean {
  const sameContainer = a.container === undefined || b.container === undefined || a.container === b.container;
  return sameContainer && a.schema === b.schema && a.name === b.name;
}

export function sameInAnyCase(a: SourceTable, b: SourceTable): boolean {
  return sameSourceTable(lowered(a), lowered(b));
}

function lowered({ container, schema, name }: SourceTable): SourceTable {
  return { container: container?.toLowerCase(), schema: schema.toLowerCase(), name: name.toLowerCase() };
}

/** Whether some table could match both patterns. */
export function patternsOverlap(a: string, b: string): boolean {
  return pairsOf(a, b).every(([ours, theirs]) => partsOverlap(ours.toLowerCase(), theirs.toLowerCase()));
}

/** The pattern of the tables that match both; undefined unless each part of one lies within the other's. */
export function commonPattern(a: string, b: string): string | undefined {
  const covers = (wide: string, narrow: string): boolean =>
    matches(wide, narrow) && !(wide !== narrow && wide.includes("?") && narrow.includes("*"));
  const parts = pairsOf(a, b).map((pair) => pair.find((part, index) => covers(pair[1 - index] as string, part)));
  return parts.includes(undefined) ? undefined : parts.slice(parts[0] === "*" ? 1 : 0).join(".");
}

function pairsOf(a: string, b: string): [string, string][] {
  const [ours = [], theirs = []] = [a, b].map((pattern) => ["*", ...pattern.split(".")].slice(-3));
  return ours.map((part, index) => [part, theirs[index] as string]);
}

function partsOverlap(a: string, b: string): boolean {
  // `reached[j]`: some text matches both the part of `a` read so far and the first j characters of `b`.
  let reached: boolean[] = [];
  for (let i = 0; i <= a.length; i++) {
    const above = reached;
    reached = [];
    for (let j = 0; j <= b.length; j++) {
      const [x, y] = [a[i - 1], b[j - 1]];
      const byStar = (x === "*" || y === "*") && (above[j] || reached[j - 1]);
      reached[j] = i + j === 0 || byStar || (above[j - 1] === true && (x === y || x === "?" || y === "?"));
    }
  }
  return reached[b.length] === true;
}

function matches(pattern: string, name: string): boolean {
  const escaped = pattern.replace(/[$()+.[\\\]^{|}]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "isu").test(name);
}
