import type { SourceType } from "./database.js";

const quoted = (...texts: string[]): string[] => texts.map((text) => `'${text.replaceAll("'", "''")}'`);

/** 9,600 characters that hardly compress, so PostgreSQL stores them apart from the row (TOAST). */
const large = (salt: string): string => `(SELECT string_agg(md5(n || '${salt}'), '') FROM generate_series(1, 300) n)`;
const manyOf = (item: string): string => `(SELECT array_agg(${item}) FROM generate_series(1, 1500) n)`;

export const TEXTS = ["", " ", "a", "trailing  ", "007", "null", 'it\'s "x" \\ y', "tab\tline\nend\r", "é注文😀\u2028"];

const TIMESTAMPS = quoted(
  "1970-01-01 00:00:00",
  "1969-12-31 23:59:59.999",
  "2026-03-29 02:30:00.5",
  "1582-10-10 12:00:00",
  "0001-01-01 00:00:00",
  "9999-12-31 23:59:59.999",
);
const MICROS = [...TIMESTAMPS, ...quoted("2024-02-29 09:15:02.123456", "1900-01-01 00:00:00.000001")];
const JSONS = quoted("{}", "[]", "null", '"é"', '{"a": [1, 2.50, null], "b": {"c": 12345678901234567890}}');
const asJson = "to_json(?)::text";

/** Creates the types that a new database lacks. */
export const OWN_TYPES = `CREATE TYPE mood AS ENUM ('sad', 'so, so'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
  CREATE EXTENSION citext; CREATE EXTENSION hstore`;

export const POSTGRES_TYPES: SourceType[] = [
  { sql: "smallint", family: "number", values: ["0", "-32768", "32767"], defaults: ["7"], widensTo: "integer" },
  { sql: "integer", family: "number", values: ["1", "-2147483648", "2147483647"], defaults: ["0"], widensTo: "bigint" },
  {
    sql: "bigint",
    family: "number",
    values: ["-1", "9007199254740993", "-9223372036854775808", "9223372036854775807"],
    widensTo: "numeric(38,10)",
  },
  {
    sql: "numeric(12,2)",
    family: "number",
    values: ["0", "1.50", "-0.01", "9999999999.99", "-9999999999.99"],
    defaults: ["1.25"],
    widensTo: "numeric(38,10)",
  },
  { sql: "numeric(38,10)", family: "number", values: ["0.0000000001", `-${"9".repeat(28)}.9999999999`, "128"] },
  { sql: "numeric(5,-2)", family: "number", values: ["0", "9999900", "-100"] },
  { sql: "numeric(50,5)", family: "number", values: ["1.5", "-0.00001", "9".repeat(45)], exceedsDelta: true },
  { sql: "numeric", family: "number", values: ["0", "1.50", "-12345678901234567890", "0.000000000001"] },
  { sql: "decimal", family: "number", values: ["1", "1e40", "1e-40", "0.1"], exceedsDelta: true },
  { sql: "money", family: "number", values: ["0", "-1.05", "1234567.89"], read: "?::numeric::text" },
  { sql: "oid", family: "number", values: ["0", "4294967295"] },
  {
    sql: "real",
    family: "float",
    values: quoted("1.1", "-0", "16777216", "3.4028235e38", "1e-45", "NaN", "Infinity"),
    widensTo: "double precision",
  },
  {
    sql: "double precision",
    family: "double",
    values: quoted("0.1", "0.30000000000000004", "2e23", "1.7976931348623157e308", "5e-324", "NaN", "-Infinity"),
    defaults: ["0.5"],
  },
  { sql: "boolean", family: "boolean", values: ["true", "false"], defaults: ["true"] },
  { sql: "varchar(20)", family: "text", values: quoted(...TEXTS), defaults: ["'new'"], widensTo: "text" },
  { sql: "char(5)", family: "text", values: quoted("", "ab", "注文😀de"), read: "rpad(?, 5)" },
  { sql: "text", family: "text", values: [...quoted(...TEXTS.slice(-3)), large("a"), large("b")] },
  {
    sql: "bytea",
    family: "binary",
    values: [...quoted("", "\\x00", "\\xff00fe"), `convert_to(${large("c")}, 'UTF8')`],
  },
  { sql: "bit(1)", family: "boolean", values: ["B'0'", "B'1'"] },
  { sql: "bit(10)", family: "bits", values: ["B'0000000000'", "B'1000000010'", "B'1111111111'"] },
  {
    sql: "date",
    family: "date",
    values: quoted("1970-01-01", "1969-12-31", "2024-02-29", "1582-10-10", "0001-01-01", "9999-12-31"),
    defaults: ["'2020-01-01'"],
  },
  {
    sql: "date",
    family: "date",
    values: quoted("2026-01-01", "infinity", "-infinity"),
    exceedsDelta: true,
    needsSchemas: true,
  },
  { sql: "timestamp(3)", family: "millis", values: TIMESTAMPS },
  { sql: "timestamp", family: "micros", values: MICROS },
  { sql: "timestamp(6)", family: "micros", values: quoted("2026-01-01", "infinity", "-infinity"), exceedsDelta: true },
  { sql: "timestamptz", family: "zoned", values: [...MICROS, "'2026-10-25 02:30:00+05:45'"] },
  { sql: "timestamptz(6)", family: "zoned", values: quoted("2026-01-01", "infinity", "-infinity"), exceedsDelta: true },
  { sql: "time", family: "time", values: quoted("00:00:00", "14:30:05.000001", "23:59:59.999999", "24:00:00") },
  {
    sql: "timetz",
    family: "zonedTime",
    values: quoted("00:00:00+00", "14:30:05.5+02"),
    read: "(? AT TIME ZONE 'UTC')::time || 'Z'",
  },
  {
    sql: "interval",
    family: "text",
    values: quoted("0", "1 year 2 months 3 days 04:05:06.789", "-1 month", "100 hours"),
    read: `'P' || extract(year FROM ?) || 'Y' || extract(month FROM ?) || 'M' || extract(day FROM ?) || 'DT' ||
      extract(hour FROM ?) || 'H' || extract(minute FROM ?) || 'M' || trim_scale(extract(second FROM ?)) || 'S'`,
  },
  {
    sql: "uuid",
    family: "text",
    values: quoted("00000000-0000-0000-0000-000000000000", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
  },
  { sql: "json", family: "text", values: JSONS },
  { sql: "jsonb", family: "text", values: [...JSONS, `jsonb_build_object('k', ${large("d")})`] },
  { sql: "xml", family: "text", values: [...quoted("<a b='1'>é</a>", "<a/>"), `'<a>' || ${large("e")} || '</a>'`] },
  { sql: "inet", family: "text", values: quoted("192.0.2.1/24", "2001:db8::1/64") },
  { sql: "macaddr", family: "text", values: quoted("08:00:2b:01:02:03") },
  { sql: "cidr", family: "text", values: quoted("192.0.2.0/24") },
  { sql: "varbit(20)", family: "bits", values: ["B'1'", "B'100000000'", "B'0000000001'"] },
  { sql: "public.citext", family: "text", values: [...quoted("", "MiXed"), large("g")] },
  {
    sql: "public.hstore",
    family: "json",
    values: [...quoted("", "a=>1", "b=>NULL"), `hstore('k', ${large("h")})`],
    read: asJson,
  },
  { sql: "int4range", family: "text", values: quoted("empty", "[1,5)", "(,0)") },
  { sql: "public.mood", family: "text", values: quoted("sad", "so, so"), defaults: ["'sad'"] },
  { sql: "public.positive", family: "number", values: ["1", "2147483647"] },
  {
    sql: "integer[]",
    family: "json",
    values: [...quoted("{}", "{1,NULL,-2147483648}"), manyOf("hashint4(n)")],
    read: asJson,
  },
  { sql: "bigint[]", family: "json", values: ["'{9223372036854775807}'", manyOf("hashint4(n)")], read: asJson },
  {
    sql: "text[]",
    family: "json",
    values: [...quoted("{}", '{"",NULL,"a,b","é\\""}'), `ARRAY[${large("f")}]`],
    read: asJson,
  },
  { sql: "uuid[]", family: "json", values: ["'{}'", manyOf("md5(n::text)::uuid")], read: asJson },
  // Debezium sends null for an unchanged float or numeric array in TOAST, so these stay small.
  { sql: "double precision[]", family: "json", values: quoted("{}", "{0.1,NULL,1e300}"), read: asJson },
  {
    sql: "numeric(12,2)[]",
    family: "json",
    values: quoted("{}", "{1.50,NULL,-0.01}"),
    read: asJson,
    needsSchemas: true,
  },
  { sql: "date[]", family: "json", values: quoted("{1969-12-31,NULL}"), read: asJson, needsSchemas: true },
  {
    sql: "jsonb[]",
    family: "json",
    values: ["ARRAY['{}', '[1]']", `ARRAY[to_jsonb(${large("i")})]`],
    read: "to_json(?::text[])::text",
  },
  { sql: "boolean[]", family: "json", values: quoted("{t,f,NULL}"), read: asJson },
];
