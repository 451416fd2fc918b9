import type { SourceType } from "./database.js";
import { TEXTS } from "./postgres-types.js";

const quoted = (...texts: string[]): string[] =>
  texts.map((text) => `'${text.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`);

function integer(sql: string, bits: bigint, widensTo?: string): SourceType[] {
  const half = 2n ** (bits - 1n);
  const type = { family: "number" as const, defaults: ["0", "7"] };
  return [
    { ...type, sql, values: [0, -1, -half, half - 1n].map(String), widensTo },
    {
      ...type,
      sql: `${sql} unsigned`,
      values: [0, half, 2n * half - 1n].map(String),
      widensTo: widensTo && `${widensTo} unsigned`,
    },
  ];
}

const SECONDS = quoted("1970-01-01 00:00:00", "1969-12-31 23:59:59", "1000-01-01 00:00:00", "9999-12-31 23:59:59");
// Debezium moves 5 to 14 October 1582, which the Gregorian reform skipped, by ten days.
const MILLIS = [...SECONDS, ...quoted("2026-03-29 02:30:00.5", "1582-10-04 12:00:00.001")];
const INSTANTS = quoted("1970-01-01 00:00:01", "2026-10-25 02:30:00", "2038-01-19 03:14:07");

export const MYSQL_TYPES: SourceType[] = [
  ...integer("tinyint", 8n, "smallint"),
  ...integer("smallint", 16n, "int"),
  ...integer("mediumint", 24n, "int"),
  ...integer("int", 32n, "bigint"),
  ...integer("bigint", 64n),
  // It is not widened: Debezium may have sent any number but 0 as true, so that holds the table.
  { sql: "boolean", family: "boolean", values: ["true", "false"], defaults: ["true", "0"] },
  {
    sql: "decimal(12,2)",
    family: "number",
    values: ["0", "1.50", "-0.01", "9999999999.99", "-9999999999.99"],
    defaults: ["1.25", "'0.00'"],
    widensTo: "decimal(38,10)",
  },
  { sql: "decimal(38,10)", family: "number", values: ["0.0000000001", `-${"9".repeat(28)}.9999999999`, "128"] },
  {
    sql: "decimal(65,30)",
    family: "number",
    values: ["1.5", `0.${"1".repeat(30)}`, "9".repeat(35)],
    exceedsDelta: true,
  },
  // A snapshot reads a FLOAT as MySQL prints it, with six digits.
  {
    sql: "float",
    family: "float",
    values: ["0", "1.1", "-123456", "3.4e38", "1.2e-38"],
    defaults: ["1.1"],
    widensTo: "double",
  },
  {
    sql: "double",
    family: "double",
    values: ["0.1", "0.30000000000000004", "2e23", "1.7976931348623157e308", "5e-324"],
    defaults: ["0.5"],
  },
  { sql: "bit(1)", family: "boolean", values: ["b'0'", "b'1'"], defaults: ["b'1'"], read: "bin(?)" },
  { sql: "bit(10)", family: "bits", values: ["b'0'", "b'1000000010'", "b'1111111111'"], unknownDefault: "b'101'" },
  { sql: "bit(64)", family: "bits", values: ["1", "18446744073709551615"] },
  { sql: "char(5)", family: "text", values: quoted("", "ab ", "注文😀de"), defaults: ["'x'"], widensTo: "varchar(20)" },
  { sql: "varchar(20)", family: "text", values: quoted(...TEXTS), defaults: quoted("", "it's"), widensTo: "text" },
  { sql: "varchar(10) character set latin1", family: "text", values: quoted("", "éÿß", "€") },
  { sql: "text", family: "text", values: [...quoted(...TEXTS, "\0"), "repeat('é', 5000)"], widensTo: "longtext" },
  { sql: "longtext", family: "text", values: ["''", "'a'", "repeat('long ', 14000)"] },
  { sql: "binary(4)", family: "binary", values: ["x''", "x'00ff'", "x'ff00fe01'"], defaults: ["x'01'"] },
  { sql: "varbinary(8)", family: "binary", values: ["x''", "x'00'", "x'ff0000'"], defaults: ["''"], widensTo: "blob" },
  { sql: "blob", family: "binary", values: ["x''", "x'80'", "repeat(x'00ff', 5000)"] },
  {
    sql: "enum('s','m','x l')",
    family: "text",
    values: quoted("s", "m", "x l"),
    defaults: ["'m'", "'X L'"],
    widensTo: "enum('s','m','x l','é')",
  },
  { sql: "enum('s','m','x l','é')", family: "text", values: quoted("s", "é") },
  { sql: "set('a','b','c')", family: "text", values: quoted("", "b", "c,a"), defaults: ["'c,A'", "''"] },
  {
    sql: "json",
    family: "json",
    values: quoted("{}", "[]", "null", '"é\\n"', '{"b": [1, 2.5, null, true], "a": {"c": 18446744073709551615}}'),
  },
  {
    sql: "date",
    family: "date",
    values: quoted("1970-01-01", "1969-12-31", "2024-02-29", "0050-01-01", "1000-01-01", "9999-12-31"),
    defaults: ["'2020-01-01'"],
    widensTo: "datetime",
  },
  { sql: "datetime", family: "millis", values: SECONDS, defaults: ["'2020-01-01 10:00:00'"], widensTo: "datetime(3)" },
  {
    sql: "datetime(3)",
    family: "millis",
    values: MILLIS,
    unknownDefault: "CURRENT_TIMESTAMP(3)",
    widensTo: "datetime(6)",
  },
  { sql: "datetime(6)", family: "micros", values: [...MILLIS, "'9999-12-31 23:59:59.999999'"] },
  {
    sql: "timestamp",
    family: "zoned",
    values: INSTANTS,
    unknownDefault: "CURRENT_TIMESTAMP",
    widensTo: "timestamp(6)",
  },
  { sql: "timestamp(6)", family: "zoned", values: [...INSTANTS, "'2024-02-29 09:15:02.123456'"] },
  {
    sql: "time(6)",
    family: "time",
    values: quoted("00:00:00", "14:30:05.000001", "838:59:59", "-838:59:59", "-01:00:00.5"),
    unknownDefault: "'09:00:00'",
  },
  { sql: "time", family: "time", values: quoted("00:00:00", "23:59:59", "-00:00:01") },
  { sql: "decimal(5,0) unsigned", family: "number", values: ["0", "99999"], defaults: ["1"] },
  { sql: "point", family: "geometry", values: ["point(0, 0)", "point(-1.5, 1e300)"] },
  { sql: "year", family: "number", values: ["1901", "2026", "2155"], unknownDefault: "2020" },
];
