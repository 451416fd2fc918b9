import { isInteger } from "../../model/column.js";
import { ConversionError, converterFor, toPlainNumber } from "../../model/types/to-cell.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn } from "./source-rows.js";
import { isNumeric } from "./spelling.js";

const NOT_FINITE: Value[] = ["NaN", "Infinity", "-Infinity"];

/** A change record's value, or a cell, as the database's text. Undefined if it is no value of the column's type. */
export function keyText({ type = "string" }: SourceColumn, value: Value, hexPrefix: string): string | undefined {
  // A source's decimal may have more digits than its Delta type.
  if (type === "number" || (isNumeric(type) && !isInteger(type)))
    return NOT_FINITE.includes(value) ? String(value) : toPlainNumber(value);
  const cell = converterFor({ type }, "UTC")(value);
  if (cell instanceof ConversionError) return undefined;
  if (type === "binary") return hexPrefix + Buffer.from(cell, "base64").toString("hex");
  return type === "timestamp" ? cell.replace("T", " ").replace(/(\.0+)?Z$/, "") : cell;
}
