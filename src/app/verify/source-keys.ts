// A look-up that misses makes a row look extra, and a repair would remove it. So a key is looked up only if its value at
// the source can be told from the table's.

import { decimalOf } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { formatTimestamp, timestampMicros } from "../../model/values/time.js";
import { zoneNamed } from "../../model/values/zones.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import { isNumeric } from "../../sources/database/spelling.js";

/** As the dictionaries spell them. A plain `timestamp` is MySQL's, as PostgreSQL adds "without time zone". */
const ZONED_TYPE = / with time zone$| TIME ZONE$|^timestamp(\(\d\))?$/;

/** A double tells all decimals of this many digits apart. */
const EXACT_DIGITS = 15;

/** Whether no two values of the source's column become the same one in the table's, as '007' and '7' do in a number. */
export function isReversible({ type, sqlType = "" }: SourceColumn, stored: SchemaColumn | undefined): boolean {
  switch (stored?.type) {
    case undefined:
    case "string":
      return true;
    case "binary":
    case "boolean":
    case "float":
      return type === stored.type;
    case "double":
      return type === "double" || type === "float" || (decimalOf(type ?? "")?.precision ?? Infinity) <= EXACT_DIGITS;
    case "date":
      return type === "date" || (type === "timestamp" && !ZONED_TYPE.test(sqlType));
    case "timestamp":
      return (
        type === "date" ||
        (type === "timestamp" && !(stored.reading?.endsWith("truncate") && /\([7-9]\)/.test(sqlType)))
      );
    default:
      return isNumeric(type);
  }
}

/** One cell of a key that has a single spelling, as the source has it. */
export function sourceValue(
  column: SourceColumn,
  stored: SchemaColumn | undefined,
  cell: string,
  timeZone: string,
): string {
  // A time without a zone was read in `timeZone`.
  const isLocal = stored?.type === "timestamp" && !ZONED_TYPE.test(column.sqlType ?? "");
  if (!isLocal || !cell.endsWith("Z")) return cell;
  const micros = timestampMicros(cell);
  const minutes = zoneNamed(timeZone)?.offset(Number(micros / 1000n)) ?? 0;
  return formatTimestamp(micros + BigInt(Math.round(minutes * 60)) * 1_000_000n);
}

/** Whether the database pads the column with spaces, which a stream may or may not send. */
export function isPadded({ sqlType = "" }: SourceColumn): boolean {
  return /^(n?char|character|bpchar)(\(\d+\))?$/i.test(sqlType);
}

export function spelledOtherwise(what: string): StagemergeError {
  return new StagemergeError("config", `The stream spells ${what} in its own way`, {
    fix: "Such a table cannot be compared with the database. Set `verify: off` in its `map` entry.",
  });
}

export function irreversibleKey(table: string, { name, sqlType }: SourceColumn): StagemergeError {
  const message = `The type of the key column ${name} in ${table} does not tell which ${sqlType} value the source has`;
  return new StagemergeError("config", `${message}, so its rows cannot be looked up or repaired`, {
    fix: `Give ${name} the source's type under \`types\` and run \`stagemerge remerge ${table}\`, or set \`verify: off\` in its \`map\` entry.`,
  });
}
