import type { Dialect, SourceType } from "../change.js";
import { MAX_PRECISION, nearestDecimal } from "../column.js";
import { type Cursor, phrases } from "./cursor.js";
import type { DeclaredAs, StatedType } from "./parsed-ddl.js";

/** A source's data type, with what decides the values that it stores. */
export interface DataType {
  type?: SourceType;
  /** Values are rounded to this many fraction digits, of a number or of a second. */
  scale?: number;
  /** Values are padded to this length. */
  padding?: { length: number; unit: "bytes" | "characters" };
  /** A time that is given without a zone is read in the session's. */
  zoned?: boolean;
  /** The database rewrites a value before storing it, as with JSON or UUID. */
  normalizes?: boolean;
  /** The database numbers the rows itself. */
  serial?: boolean;
  members?: Members;
  /** The database takes the spaces off the end of a value. */
  trims?: boolean;
  /** How Debezium sends a type that is otherwise left to inference. */
  sentAs?: StatedType;
  declaredAs?: DeclaredAs;
}

/** The members of a MySQL ENUM, whose value is one of them, or of a SET, whose value is any number of them. */
export interface Members {
  names: string[];
  isSet: boolean;
}

interface Declaration {
  /** The numbers in parentheses; undefined for `*` or `MAX`. */
  sizes: (number | undefined)[];
  /** Words and strings in and after the parentheses. */
  details: string[];
}

type Meaning = DataType | ((declaration: Declaration) => DataType);

const LONG_NAMES = phrases(`DOUBLE PRECISION, LONG RAW, LONG VARCHAR, CHARACTER VARYING, CHAR VARYING, NCHAR VARYING,
  NATIONAL CHARACTER VARYING, NATIONAL CHAR VARYING, NATIONAL CHARACTER, NATIONAL CHAR, BIT VARYING`);
const SUFFIXES = phrases(
  "WITH TIME ZONE, WITH LOCAL TIME ZONE, WITHOUT TIME ZONE, UNSIGNED, SIGNED, ZEROFILL, [, ARRAY",
);

const BYTES: DataType = { sentAs: { type: "binary" } };

const COMMON = meanings({
  "VARCHAR, VARCHAR2, NVARCHAR, NVARCHAR2, CHARACTER VARYING, CHAR VARYING, NCHAR VARYING": { type: "string" },
  "NATIONAL CHARACTER VARYING, NATIONAL CHAR VARYING, LONG VARCHAR, LONG, CLOB, NCLOB": { type: "string" },
  "TEXT, NTEXT, TINYTEXT, MEDIUMTEXT, LONGTEXT": { type: "string" },
  "CHAR, CHARACTER, NCHAR, NATIONAL CHARACTER, NATIONAL CHAR": padded("string", "characters"),
  "JSON, JSONB, XML, XMLTYPE, UUID, UNIQUEIDENTIFIER, ROWID, UROWID": { type: "string", normalizes: true },
  "RAW, LONG RAW, BLOB, TINYBLOB, MEDIUMBLOB, LONGBLOB, VARBINARY, BYTEA, IMAGE": { type: "binary" },
  BINARY: padded("binary", "bytes"),
  "BOOLEAN, BOOL": { type: "boolean" },
  // TINYINT reaches 255 in SQL Server, and in MySQL when unsigned.
  TINYINT: { type: "smallint", scale: 0 },
  "SMALLINT, INT2": integer("smallint", "int"),
  MEDIUMINT: integer("int", "int"),
  "INT, INTEGER, INT4": integer("int", "bigint"),
  "BIGINT, INT8": integer("bigint", "decimal(20,0)"),
  "REAL, FLOAT4, BINARY_FLOAT": { type: "float" },
  "DOUBLE, DOUBLE PRECISION, FLOAT, FLOAT8, BINARY_DOUBLE": { type: "double" },
  DATE: { type: "date", scale: 0 },
  TIMESTAMP: timestamp(6),
});

const BY_DIALECT: Record<Dialect, Map<string, Meaning>> = {
  oracle: meanings({
    NUMBER: ({ sizes }) =>
      sizes[0] === undefined && sizes[1] === undefined ? { type: "number" } : oracleNumber(sizes),
    "NUMERIC, DECIMAL, DEC, INTEGER, INT, SMALLINT": ({ sizes }) => oracleNumber(sizes),
    "FLOAT, REAL, DOUBLE PRECISION": { type: "number" },
    "CHAR, CHARACTER": (declared) =>
      padded("string", declared.details.includes("CHAR") ? "characters" : "bytes")(declared),
    DATE: { type: "timestamp", scale: 0 },
  }),
  mysql: meanings({
    "NUMERIC, DECIMAL, DEC, FIXED": ({ sizes }) => decimal(sizes[0] ?? 10, sizes[1]),
    FLOAT: ({ sizes: [bits = 0, scale] }) => ({ type: scale === undefined && bits <= 24 ? "float" : "double", scale }),
    "DOUBLE, DOUBLE PRECISION, REAL": ({ sizes }) => ({ type: "double", scale: sizes[1] }),
    // MySQL takes the padding off again.
    "CHAR, CHARACTER, NCHAR, NATIONAL CHARACTER, NATIONAL CHAR": { type: "string", trims: true },
    ENUM: ({ details }) => ({ type: "string", members: members(details, false) }),
    SET: ({ details }) => ({ type: "string", normalizes: true, members: members(details, true) }),
    BIT: ({ sizes }) => ((sizes[0] ?? 1) === 1 ? { type: "boolean" } : BYTES),
    TIME: { sentAs: { type: "string", scale: 6 } },
    SERIAL: { type: "decimal(20,0)", serial: true },
    DATETIME: timestamp(0),
    TIMESTAMP: timestamp(0, true),
  }),
  postgresql: meanings({
    "NUMERIC, DECIMAL": ({ sizes }) => (sizes[0] === undefined ? { type: "number" } : decimal(sizes[0], sizes[1])),
    "SMALLSERIAL, SERIAL2, SERIAL, SERIAL4": { type: "int", serial: true },
    "BIGSERIAL, SERIAL8": { type: "bigint", serial: true },
    TIMESTAMPTZ: timestamp(6, true),
    TIME: timeOfDay(6),
    BIT: ({ sizes }) => ((sizes[0] ?? 1) === 1 ? {} : BYTES),
    "BIT VARYING, VARBIT": BYTES,
    MONEY: { sentAs: { type: "decimal(19,2)", scale: 2 } },
  }),
  sqlserver: meanings({
    "NUMERIC, DECIMAL, DEC": ({ sizes }) => decimal(sizes[0] ?? 18, sizes[1]),
    MONEY: decimal(19, 4),
    SMALLMONEY: decimal(10, 4),
    BIT: { type: "boolean" },
    // DATETIME counts in 300ths of a second, so only two digits are always kept as written.
    DATETIME: timestamp(2),
    SMALLDATETIME: { type: "timestamp", scale: 0, normalizes: true },
    TIME: timeOfDay(7),
    DATETIME2: timestamp(7),
    DATETIMEOFFSET: timestamp(7, true),
    "TIMESTAMP, ROWVERSION": { type: "binary", serial: true },
  }),
};

export function readDataType(cursor: Cursor): DataType {
  let name = cursor.take(...LONG_NAMES) ?? cursor.name();
  while (cursor.take(".")) name = cursor.name();
  const inside = cursor.group()?.items() ?? [];
  const sizes = inside.map(readSize);
  const details = inside.map((item) => item.string() ?? item.take("CHAR") ?? "");
  while (cursor.sees(...SUFFIXES)) details.push(cursor.take(...SUFFIXES) ?? "");
  if (details.includes("[") || details.includes("ARRAY")) return {};
  name = name.toUpperCase();
  const meaning = BY_DIALECT[cursor.dialect].get(name) ?? COMMON.get(name) ?? {};
  const dataType = typeof meaning === "function" ? meaning({ sizes, details }) : meaning;
  return { ...dataType, declaredAs: declaredAs(`${cursor.dialect} ${name}`, { sizes, details }, dataType) };
}

function declaredAs(
  name: string,
  { sizes, details }: Declaration,
  { type, scale, padding, members }: DataType,
): DeclaredAs {
  if (name === "mysql BOOL" || name === "mysql BOOLEAN") return { family: "mysql TINYINT", size: 1 };
  const words = [name, ...details.filter(Boolean)];
  if (type === "timestamp") return { family: words.join(" "), size: scale };
  // A longer CHAR pads its values, and of an unknown type nothing can be said.
  const mayGrow = type !== undefined && type !== "boolean" && !padding;
  return {
    family: [...words, ...sizes.slice(mayGrow ? 1 : 0)].join(" "),
    size: mayGrow ? sizes[0] : undefined,
    members: members?.names,
  };
}

function readSize(item: Cursor): number | undefined {
  const sign = item.take("-", "+") === "-" ? -1 : 1;
  return item.peek()?.kind === "number" ? sign * Number(item.next()?.text) : undefined;
}

function meanings(table: Record<string, Meaning>): Map<string, Meaning> {
  return new Map(Object.entries(table).flatMap(([names, meaning]) => phrases(names).map((name) => [name, meaning])));
}

function decimal(precision: number, scale = 0): DataType {
  return { type: nearestDecimal(precision, scale), scale };
}

function oracleNumber([precision = MAX_PRECISION, scale = 0]: Declaration["sizes"]): DataType {
  return scale === 0 && precision <= 18 ? { type: "bigint", scale } : decimal(precision, scale);
}

function integer(signed: SourceType, unsigned: SourceType): Meaning {
  return ({ details }) => ({
    type: details.includes("UNSIGNED") || details.includes("ZEROFILL") ? unsigned : signed,
    scale: 0,
  });
}

/** MySQL takes the spaces off the end of each member. */
function members(names: string[], isSet: boolean): Members {
  return { names: names.map((name) => name.replace(/ +$/, "")), isSet };
}

function padded(type: SourceType, unit: "bytes" | "characters"): (declaration: Declaration) => DataType {
  return ({ sizes }) => ({ type, padding: { length: sizes[0] ?? 1, unit } });
}

/** The fraction digits of the coarsest unit that holds this many: milliseconds, microseconds or nanoseconds. */
export function unitFor(digits: number): number {
  return Math.max(Math.ceil(digits / 3), 1) * 3;
}

function timeOfDay(defaultScale: number): Meaning {
  return ({ sizes, details }) =>
    details.includes("WITH TIME ZONE") ? {} : { sentAs: { type: "string", scale: unitFor(sizes[0] ?? defaultScale) } };
}

function timestamp(defaultScale: number, zoned = false): Meaning {
  return ({ sizes, details }) => ({
    type: "timestamp",
    scale: sizes[0] ?? defaultScale,
    zoned: zoned || details.some((detail) => detail.startsWith("WITH ")),
  });
}
