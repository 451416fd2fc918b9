// MySQL's and MariaDB's types, and the values that Debezium makes of them when it reads the binary log.
import type { SourceType } from "../../model/change.js";
import { cursorOver } from "../../model/ddl/cursor.js";
import { readDataType } from "../../model/ddl/data-type.js";
import { floatText } from "../../model/values/decimal.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn } from "./source-rows.js";
import { isNumeric, numberValue } from "./spelling.js";
import { mysqlGeometry } from "./stream-spellings/geometry.js";

/** The log counts years from 1900, and Debezium does so for the year 0000 too. No other YEAR is below 1901. */
export const ZERO_YEAR = 1900;

const ZERO_DATE = /^(0000|\d{4}-00|\d{4}-\d\d-00)/;

/** The name of a type, such as `int` for `int(11) unsigned`. */
export function baseType({ sqlType = "" }: Pick<SourceColumn, "sqlType">): string {
  return /^\w*/.exec(sqlType)?.[0] ?? "";
}

export function isGeometry(column: SourceColumn): boolean {
  return /^(geom\w+|(multi)?(point|linestring|polygon))$/.test(baseType(column));
}

/** Undefined where Debezium has no single spelling that a read could match. */
export function mysqlTypeOf(sqlType: string): SourceType | undefined {
  const base = baseType({ sqlType });
  // Debezium has MySQL's text for JSON in a snapshot, and its own, with other digits and times, from the log.
  if (base === "json") return undefined;
  // From the log, a member keeps the escapes that it has in DDL.
  if (base === "enum" || base === "set") return sqlType.includes("\\") ? undefined : "string";
  if (base === "year") return "int";
  const { type, sentAs } = readDataType(cursorOver(sqlType, "mysql"));
  return type ?? sentAs?.type;
}

/** What Debezium sends for a zero date in a column that is NOT NULL, given the dictionary's text for its default. */
export function zeroDateFor(columnDefault: string): string {
  const [, time] = /^'?(\d{4}-\d\d-\d\d(?: [\d:.]+)?)'?$/.exec(columnDefault) ?? [];
  return time && !ZERO_DATE.test(time) ? time : "1970-01-01";
}

/** Turns the text that the driver selects into the value that a change record would carry. */
export function mysqlSpellerFor(column: SourceColumn): (text: string) => Value {
  const { type, zeroDate = null } = column;
  switch (baseType(column)) {
    case "bit":
      if (type === "boolean") return (hex) => hex !== "00";
      return (hex) => Buffer.from(hex, "hex").reverse().toString("base64");
    case "year":
      return (text) => Number(text) || ZERO_YEAR;
    case "time":
      return (text) => (text.includes(".") ? text : `${text}.`).replace(/(?<=\.)\d*/, (part) => part.padEnd(6, "0"));
    case "date":
    case "datetime":
      return (text) => (ZERO_DATE.test(text) ? zeroDate : text);
    case "timestamp":
      return (text) => (ZERO_DATE.test(text) ? zeroDate && inUtc(zeroDate) : inUtc(text));
    case "decimal":
      // The stream has no ZEROFILL, but keeps the zeros after the point.
      return (text) => numberValue(text.replace(/^0+(?=\d)/, ""));
  }
  if (isGeometry(column)) return (hex) => mysqlGeometry(Buffer.from(hex, "hex"), baseType(column) === "point");
  if (type === "float") return (text) => numberValue(floatText(Number(text)));
  if (isNumeric(type)) return numberValue;
  return type === "binary" ? (hex) => Buffer.from(hex, "hex").toString("base64") : String;
}

function inUtc(time: string): string {
  return `${time.slice(0, 10)}T${time.slice(11) || "00:00:00"}Z`;
}
