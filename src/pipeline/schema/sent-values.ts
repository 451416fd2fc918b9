// Reads the values of Debezium's records that have no schema, by the types that were stated for their columns.

import { type ColumnType, decimalOf } from "../../model/column.js";
import type { StatedType } from "../../model/ddl/parsed-ddl.js";
import type { Rank } from "../../model/rank.js";
import { ConversionError } from "../../model/types/to-cell.js";
import { capacityOf, commonType, widest } from "../../model/types/widening.js";
import { numberText, type Value } from "../../model/values/value.js";
import type { TimeMode } from "../../settings/format-settings.js";
import { readDecimalText } from "./decimal-forms.js";
import type { SchemaColumn, TableSchema } from "./schema.js";
import { offerType } from "./source-types.js";
import { inForce, isTime } from "./stated-types.js";
import { readCount } from "./time-counts.js";

/** `binary.handling.mode=hex`: lower-case hex of a length that Base64 cannot have, or too long to be Base64 by chance. */
const HEX = /^(?:[0-9a-f]{2}(?:[0-9a-f]{4})?|[0-9a-f]{10}|(?:[0-9a-f]{2}){8,})$/;

/** Gives the plain value that the same record would have had with a schema, and the column its type. */
export function readSentValue(
  schema: TableSchema,
  column: SchemaColumn,
  sent: Value,
  rank: Rank,
  timeMode: TimeMode,
): Value | ConversionError {
  const stated = inForce(column.stated, rank);
  // The source has dropped or renamed such a column. Debezium prints only floats with a point or an exponent.
  if (!stated && schema.hasDictionary && column.origin === "unknown" && /[.e]/i.test(numberText(sent) ?? ""))
    offerType(column, "double");
  if (sent === null || stated?.type === undefined || !column.followsStated) return sent;
  if (stated.type === "binary" && typeof sent === "string" && HEX.test(sent) && column.origin !== "declared") {
    const isBase64Column = column.origin === "source" && column.type === "binary";
    return isBase64Column
      ? new ConversionError("looks like hex, not Base64", "string, or binary if it is Base64")
      : sent;
  }
  // A converter may send a NUMBER(1) as a boolean, and `time.precision.mode` a time as an object.
  const isNumber = numberText(sent) !== undefined;
  if (isNumber || typeof sent === "string") follow(column, stated.type);
  if (stated.scale === undefined) return sent;
  if (typeof sent !== "string") return isNumber && isTime(stated) ? readCount(column, stated, sent, timeMode) : sent;
  if (!isTime(stated)) return readDecimalText(schema, stated, sent, rank);
  // `time.precision.mode=isostring` ends in Z although the column has no zone.
  return column.origin === "source" && column.type !== "string" ? sent.replace(/Z$/, "") : sent;
}

function follow(column: SchemaColumn, type: NonNullable<StatedType["type"]>): void {
  if (column.type === type && column.origin !== "unknown") return;
  const digits = type !== "number" && decimalOf(type) && capacityOf(type);
  if (!digits || column.origin === "source") offerType(column, type);
  // The column can still grow with its values, since a record may come before the DDL that widens it.
  else if (column.origin === "unknown") Object.assign(column, { type, origin: "inferred", digits });
  else if (column.digits) {
    const wider = commonType(column.type, type as ColumnType);
    if (wider) Object.assign(column, { type: wider, digits: widest(column.digits, digits) });
  }
}
