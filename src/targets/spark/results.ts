import hive from "hive-driver";
import type { ColumnDesc, RowSet, Column as ThriftColumn } from "hive-driver/dist/hive/Types/index.js";
import type { Cell } from "../../model/column.js";
import type { TypedName } from "../../model/engine.js";
import { floatText, plainDecimal } from "../../model/values/decimal.js";

/** node-int64, whose own conversions round past 2^53. */
interface Int64 {
  buffer: Buffer;
  offset: number;
}

const TYPE_NAMES: Record<number, string> = Object.fromEntries(
  Object.entries(hive.thrift.TCLIService_types.TTypeId).map(([name, id]) => [id, name.slice(0, -5).toLowerCase()]),
);

export function columnOf({ columnName, typeDesc }: ColumnDesc): TypedName {
  const entry = typeDesc.types[0]?.primitiveEntry;
  const type = TYPE_NAMES[entry?.type ?? -1] ?? "string";
  if (type !== "decimal") return { name: columnName, type: plainType(type) };
  const { precision, scale } = (entry?.typeQualifiers?.qualifiers ?? {}) as Record<string, { i32Value: number }>;
  return { name: columnName, type: `decimal(${precision?.i32Value},${scale?.i32Value})` };
}

export function plainType(type: string): string {
  return /^(var)?char\b/.test(type) ? "string" : type.toLowerCase();
}

export function rowsOf(page: RowSet | undefined, columns: TypedName[]): Cell[][] {
  const cells = (page?.columns ?? []).map((column, index) => cellsOf(column, columns[index]?.type ?? "string"));
  return (cells[0] ?? []).map((_, row) => cells.map((column) => column[row] ?? null));
}

function cellsOf(column: ThriftColumn, type: string): Cell[] {
  // A Thrift union: one member is set.
  const { values, nulls } = Object.values(column).find(Boolean) as { values: unknown[]; nulls: Buffer };
  const decode = decoderOf(type);
  return values.map((value, row) => ((nulls[row >> 3] ?? 0) & (1 << (row & 7)) ? null : decode(value)));
}

function decoderOf(type: string): (value: unknown) => string {
  if (type.startsWith("decimal")) return (value) => plainDecimal(value as string) as string;
  switch (type) {
    case "bigint":
      return (value) => String((value as Int64).buffer.readBigInt64BE((value as Int64).offset));
    case "float":
      return (value) => floatText(Math.fround(value as number));
    case "binary":
      return (value) => (value as Buffer).toString("base64");
    case "timestamp":
      return (value) => timestampText(value as string);
    default:
      return String;
  }
}

/** Spark prints a timestamp in the session's zone, which is UTC, with no trailing zeros. */
function timestampText(text: string): string {
  const [seconds = "", fraction = ""] = text.split(".");
  return `${seconds.replace(" ", "T")}.${fraction.padEnd(6, "0")}Z`;
}
