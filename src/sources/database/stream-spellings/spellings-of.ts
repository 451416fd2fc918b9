import type { Dialect } from "../../../model/change.js";
import { decimalOf } from "../../../model/column.js";
import { unitFor } from "../../../model/ddl/data-type.js";
import { baseType, isGeometry } from "../mysql-types.js";
import type { SourceColumn } from "../source-rows.js";
import { isNumeric, timeOfDayDigits } from "../spelling.js";
import { bytesSpellings } from "./bytes.js";
import { DOUBLES } from "./doubles.js";
import { MYSQL_GEOMETRIES } from "./geometry.js";
import { MYSQL_JSON } from "./json.js";
import { postgresqlSpellings } from "./postgresql.js";
import type { Hints, Spellings } from "./spelling.js";
import { DAYS, timeOfDaySpellings, timestampCounts } from "./times.js";

/**
 * The ways in which Debezium may send a column. Undefined where conversion to the table's type leaves only one, and
 * where none is known. An export has no `dialect`, and of its values only bytes are in a known form.
 */
export function spellingsOf(column: SourceColumn, dialect: Dialect | undefined, hints: Hints): Spellings | undefined {
  const { type, sqlType } = column;
  if (sqlType === undefined) return undefined;
  if (type === "binary") return hints.storedType === "string" ? bytesSpellings(hints) : undefined;
  if (dialect === undefined) return undefined;
  const digits = timeOfDayDigits(column);
  if (digits) return timeOfDaySpellings(digits, hints);
  const isNumber = isNumeric(hints.storedType);
  if (type === "date" && isNumber) return { all: [{ ...DAYS, needs: "no disagreement" }] };
  if (type === "timestamp" && isNumber) return { all: timestampCounts(timestampUnit(sqlType), hints) };
  // Only `decimal.handling.mode=double` makes a schema call a decimal so, and it rounds the values.
  const isDecimal = type === "number" || decimalOf(type ?? "") !== undefined;
  if (isDecimal && hints.storedType === "double" && hints.typedBy === "schemas") return { all: [DOUBLES] };
  if (type) return undefined;
  if (dialect === "postgresql") return postgresqlSpellings(sqlType, hints);
  if (dialect !== "mysql") return undefined;
  if (isGeometry(column)) return MYSQL_GEOMETRIES;
  return baseType(column) === "json" ? MYSQL_JSON : undefined;
}

/** MySQL's DATETIME and Oracle's DATE have no digits after the point unless they say so. */
function timestampUnit(sqlType: string): number {
  const digits = /\((\d)\)/.exec(sqlType)?.[1] ?? (/^date/i.test(sqlType) ? 0 : 6);
  return unitFor(Number(digits));
}
