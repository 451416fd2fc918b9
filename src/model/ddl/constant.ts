import { type Cursor, phrases } from "./cursor.js";

/** A constant as it is written, before it is converted to the column's type. */
export interface Constant {
  kind: "null" | "text" | "number" | "time" | "hex" | "empty";
  text: string;
}

const NULL: Constant = { kind: "null", text: "" };
const MAX_NESTING = 8;

/** What may follow a default. Anything else makes it part of a longer expression. */
const COLUMN_OPTIONS = phrases(`NOT, NULL, CONSTRAINT, PRIMARY, UNIQUE, CHECK, REFERENCES, FOREIGN, ENABLE, DISABLE,
  ENCRYPT, VISIBLE, INVISIBLE, ANNOTATIONS, LOB, COMMENT, AFTER, FIRST, ON UPDATE, COLLATE, WITH VALUES, SPARSE`);

/** PostgreSQL writes `'new'::text`. Other casts may round or truncate the value. */
const PLAIN_CASTS = phrases("TEXT, CHARACTER VARYING, VARCHAR, BPCHAR, NUMERIC, BOOLEAN, JSON, JSONB");

/** The Oracle format models under which year-first text means what it seems to. */
const YEAR_FIRST_FORMAT = /^S?YYYY[-/]MM[-/]DD(?: HH24:MI(?::SS(?:[.X]FF\d?)?)?)?$/i;

/** Reads a column's default. Undefined if it is anything but a constant. */
export function readConstant(cursor: Cursor, depth = 0): Constant | undefined {
  const inner = cursor.group();
  if (depth > MAX_NESTING) return undefined;
  const constant = inner ? readConstant(inner, depth + 1) : readLiteral(cursor);
  if (cursor.take("::") && !cursor.take(...PLAIN_CASTS)) return undefined;
  return cursor.done || (depth === 0 && cursor.sees(...COLUMN_OPTIONS)) ? constant : undefined;
}

function readLiteral(cursor: Cursor): Constant | undefined {
  if (cursor.take("NULL")) return NULL;
  if (cursor.take("TRUE")) return { kind: "number", text: "1" };
  if (cursor.take("FALSE")) return { kind: "number", text: "0" };
  if (cursor.take("DATE", "TIMESTAMP")) return constantOf("time", cursor.string());
  if (cursor.take("TO_DATE", "TO_TIMESTAMP")) return readFormattedTime(cursor);
  if (cursor.take("HEXTORAW")) return constantOf("hex", cursor.group()?.string());
  if (cursor.take("X")) return constantOf("hex", cursor.string());
  if (cursor.take("B")) return constantOf("number", cursor.string()?.match(/^[01]$/)?.[0]);
  if (cursor.take("EMPTY_CLOB", "EMPTY_BLOB")) return cursor.group() && { kind: "empty", text: "" };
  const sign = cursor.take("-", "+") ?? "";
  const token = cursor.next();
  if (token?.kind === "number") return { kind: "number", text: sign + token.text };
  if (!token || sign) return undefined;
  if (token.kind === "word") return constantOf("hex", /^0x(\w*)$/i.exec(token.text)?.[1]);
  if (token.kind !== "string" && !(token.kind === "quoted" && cursor.dialect === "mysql")) return undefined;
  return token.text === "" && cursor.dialect === "oracle" ? NULL : { kind: "text", text: token.text };
}

function readFormattedTime(cursor: Cursor): Constant | undefined {
  const [value, format] = cursor.group()?.items() ?? [];
  const text = value?.string();
  const yearFirst = YEAR_FIRST_FORMAT.test(format?.string() ?? "");
  return yearFirst && value?.done && format?.done ? constantOf("time", text?.trim()) : undefined;
}

function constantOf(kind: Constant["kind"], text: string | undefined): Constant | undefined {
  return text === undefined ? undefined : { kind, text };
}
