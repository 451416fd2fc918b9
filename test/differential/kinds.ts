import type { Capture, CapturedColumn } from "./capture.js";
import { isDecimal, isLocalTime } from "./sent-types.js";

/** What a seed has tried. A connector's mode counts only where a value that it concerns is compared. */
export function kindsOf({ round, variant, tables, alterations }: Capture): string[] {
  const has = (isOfKind: (column: CapturedColumn) => boolean): boolean =>
    tables.some(({ columns, rows }) => columns.filter(isOfKind).some(({ name }) => rows.some((row) => row[name])));
  const kinds = [
    has(isLocalTime) && `time.precision.mode: ${round.timeMode}`,
    has(isDecimal) && `decimal.handling.mode: ${round.decimalMode}`,
    has(({ family }) => family === "binary") && `binary.handling.mode: ${round.binaryMode}`,
    `form: ${variant.form}`,
    `types from: ${variant.typesFrom}`,
    variant.exclusion && `excluded: ${variant.exclusion}`,
    variant.sideTables && `tables: ${variant.sideTables}`,
    ...new Set(alterations.map((alteration) => `column: ${alteration}`)),
  ];
  return kinds.filter((kind) => typeof kind === "string");
}

/** A line for each kind, with how often it is in the list. */
export function describeCounts(kinds: string[]): string {
  const count = (kind: string): number => kinds.filter((other) => other === kind).length;
  return [...new Set(kinds.toSorted())].map((kind) => `${String(count(kind)).padStart(5)}  ${kind}`).join("\n");
}
