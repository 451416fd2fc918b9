import { type Cell, type ColumnType, decimalOf, isInteger } from "../../model/column.js";
import {
  ConversionError,
  type Converter,
  converterFor,
  fitsInteger,
  toPlainNumber,
} from "../../model/types/to-cell.js";
import { capacityOf, covers, type Digits, inferredDecimal, widest } from "../../model/types/widening.js";
import { digitsOf } from "../../model/values/decimal.js";
import { numberText, type Value } from "../../model/values/value.js";
import type { SchemaColumn } from "./schema.js";
import { offerType } from "./source-types.js";
import { decodeUnsigned, isUnsignedBigint } from "./unsigned-bigint.js";

/** Text such as `007` or `+44` is a code, and would not read back as it was sent. */
const CODE = /^(\+|-?0\d)/;

interface Conversion {
  type: ColumnType;
  convert: Converter;
  isExactNumber: boolean;
}

/** Converts values for their columns, inferring and widening the types that nobody has stated. */
export class CellReader {
  private readonly conversions: Conversion[] = [];

  constructor(readonly timeZone: string) {}

  read(column: SchemaColumn, sent: Value): Cell | ConversionError {
    if (sent === null) return null;
    const unsigned = isUnsignedBigint(column) ? decodeUnsigned(sent) : undefined;
    // Most such columns never pass a bigint, so they widen only when they must.
    if (unsigned && column.origin === "source") offerType(column, "decimal(20,0)");
    const value = unsigned ?? sent;
    if (column.origin === "unknown") inferType(column, value);
    const { convert, isExactNumber } = this.conversionFor(column);
    if (column.type === "boolean" && typeof value !== "boolean" && isStrictlyBoolean(column)) {
      return new ConversionError("is neither true nor false", "string");
    }
    if (!isExactNumber) return convert(value);
    if (typeof value === "boolean" && isMysqlBoolean(column)) return this.read(column, Number(value));

    if (typeof value === "string" && column.origin !== "declared" && CODE.test(value))
      return new ConversionError("is text that starts with 0 or +", "string");
    const cell = column.digits ? readInferredNumber(column, column.digits, value) : convert(value);
    if (!(cell instanceof ConversionError)) recordSpelling(column, cell, value);
    return cell;
  }

  private conversionFor(column: SchemaColumn): Conversion {
    const { id, type } = column;
    if (this.conversions[id]?.type !== type) {
      this.conversions[id] = {
        type,
        convert: converterFor(column, this.timeZone),
        isExactNumber: isInteger(type) || decimalOf(type) !== undefined,
      };
    }
    return this.conversions[id] as Conversion;
  }
}

/** MySQL's BOOLEAN is a TINYINT(1). Debezium sends it as either, by how the last DDL that it read spells the type. */
function isMysqlBoolean({ declaredAs }: SchemaColumn): boolean {
  return declaredAs?.family === "mysql TINYINT" && declaredAs.size === 1;
}

/** Whether only true and false fit the column. Unless a type says that it is a boolean, a 1 may be the first of other numbers. */
function isStrictlyBoolean(column: SchemaColumn): boolean {
  if (isMysqlBoolean(column)) return false;
  const { origin, wasRetyped } = column;
  return origin === "inferred" || (origin === "source" && wasRetyped === true);
}

function inferType(column: SchemaColumn, value: Value): void {
  column.origin = "inferred";
  if (numberText(value) === undefined) column.type = typeof value === "boolean" ? "boolean" : "string";
  else Object.assign(column, { type: "bigint", digits: { whole: 0, fraction: 0 } });
}

function readInferredNumber(column: SchemaColumn, seen: Digits, value: Value): string | ConversionError {
  const plain = toPlainNumber(value);
  if (plain === undefined) return new ConversionError("is not a number", "string");
  const digits = digitsOf(plain);
  if (covers(seen, digits) && (digits.whole < 19 || column.type !== "bigint")) return plain;

  const needed = widest(seen, digits);
  const fits = column.type === "bigint" ? fitsInteger(plain, 64) : covers(capacityOf(column.type) as Digits, needed);
  const type = fits ? column.type : inferredDecimal(needed);
  if (!type) {
    const reason = `makes the column need ${needed.whole} digits before the point and ${needed.fraction} after it, more than a DECIMAL's 38`;
    return new ConversionError(reason, "string, double or double(round)");
  }
  Object.assign(column, { type, digits: needed });
  return plain;
}

function recordSpelling(column: SchemaColumn, cell: string, value: Value): void {
  if (cell !== (numberText(value) ?? value)) column.isRespelled = true;
  const point = cell.indexOf(".");
  if (point >= 0) column.mostFractionDigits = Math.max(column.mostFractionDigits ?? 0, cell.length - point - 1);
}
