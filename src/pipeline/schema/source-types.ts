import type { SourceType } from "../../model/change.js";
import { type ColumnType, isInteger } from "../../model/column.js";
import type { DeclaredAs } from "../../model/ddl/parsed-ddl.js";
import { compareRanks, type Rank } from "../../model/rank.js";
import { capacityOf, commonType, convertsExactly, WIDER_TYPES } from "../../model/types/widening.js";
import type { SchemaColumn } from "./schema.js";

/** A source's type settles a column that has none, and widens one that it settled before. */
export function offerType(column: SchemaColumn, type: SourceType): void {
  if (column.origin === "unknown") {
    if (type === "number")
      Object.assign(column, { type: "bigint", origin: "inferred", digits: { whole: 0, fraction: 0 } });
    else Object.assign(column, { type, origin: "source" });
  } else if (column.origin === "source") {
    if (type === "number") letGrow(column);
    else widen(column, commonType(column.type, type) ?? column.type, type);
    if (column.type === "boolean" && type !== "boolean" && type !== "string") column.wasRetyped = true;
  }
}

/** Follows a DDL that gives a column another type. False if the source may have changed values without sending them. */
export function followModify(column: SchemaColumn, type: SourceType, sourceRounds: boolean): boolean {
  const isRawText = column.type === "string" && column.origin !== "source";
  const scale = type === "number" ? undefined : capacityOf(type)?.fraction;
  if (scale !== undefined && (isRawText ? sourceRounds : scale < fractionDigitsOf(column))) return false;
  if (sourceRounds && WIDER_TYPES[type as ColumnType] === column.type) return false;
  if (type === column.type || column.origin === "declared" || isRawText) return true;
  if (type === "number") return letGrow(column);

  const widened: ColumnType | undefined =
    type === "string" && convertsExactly(column.type, type) ? type : commonType(column.type, type);
  if (column.digits && scale !== undefined) return true;
  if (!widened) return false;
  widen(column, widened, type);
  column.digits = undefined;
  return true;
}

/** Sets the wider type, and remembers the narrower. That is the `offered` one where its records come late. */
function widen(column: SchemaColumn, type: ColumnType, offered: ColumnType): void {
  column.widenedFrom ??= [column.type, offered].find((one) => WIDER_TYPES[one] === type);
  column.type = type;
}

/** Records the column's type at the source. Returns how it follows from the type before, if it surely keeps the values. */
export function redeclare(
  column: SchemaColumn,
  next: DeclaredAs | undefined,
  rank: Rank,
): "restated" | "widened" | undefined {
  const old = column.declaredAs;
  if (old && compareRanks(rank, old.rank) < 0) return undefined;
  column.declaredAs = next && { ...next, rank };
  if (!old || !next) return undefined;
  if (old.family !== next.family) return keepsValues(old, next) ? "widened" : undefined;
  if (old.size === next.size) return "restated";
  return old.size !== undefined && next.size !== undefined && next.size > old.size ? "widened" : undefined;
}

/** Whether one column can have the values of both types: they are whole numbers, or texts, or differ only in size. */
export function isSameKind(old: DeclaredAs, next: DeclaredAs | undefined): boolean {
  if (!next) return false;
  const kinds = [/^\w+ (TINY|SMALL|MEDIUM|BIG)?INT(EGER)?\b/, /^\w+ (N?VARCHAR2?|N?CHAR|\w*TEXT|N?CLOB|ENUM)\b/];
  const isShared = kinds.some((kind) => kind.test(old.family) && kind.test(next.family));
  return old.family === next.family || isShared || keepsValues(old, next);
}

/** Whether a change of type only gives a date a time of day, or an ENUM or a SET more members. */
function keepsValues(old: DeclaredAs, next: DeclaredAs): boolean {
  if (/^\w+ DATE$/.test(old.family) && !old.family.startsWith("oracle"))
    return /^\w+ DATETIME2?$|^postgresql TIMESTAMP( WITHOUT TIME ZONE)?$/.test(next.family);
  const [kind] = /^mysql (ENUM|SET) /.exec(old.family) ?? [];
  if (!kind || !next.family.startsWith(kind)) return false;
  // Earlier versions recorded the members only in the family.
  if (!old.members) return next.family.startsWith(`${old.family.trimEnd()} `);
  const kept = next.members?.filter((name) => old.members?.includes(name)) ?? [];
  // A SET's value lists its members in their order.
  return kind.includes("SET") ? kept.join() === old.members.join() : kept.length === old.members.length;
}

/** Lets the column widen with its values from now on. False if it is no exact number. */
function letGrow(column: SchemaColumn): boolean {
  const digits = column.digits ?? capacityOf(column.type);
  if (digits)
    Object.assign(column, { type: isInteger(column.type) ? "bigint" : column.type, origin: "inferred", digits });
  return digits !== undefined;
}

/** Nothing is known of the rows that a table had before stagemerge. */
function fractionDigitsOf({ origin, type, mostFractionDigits = 0 }: SchemaColumn): number {
  return origin === "table" ? (capacityOf(type)?.fraction ?? 0) : mostFractionDigits;
}
