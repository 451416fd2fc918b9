// How Debezium sends the values of each SQL type, which a record without a schema does not say.
import type { Dialect } from "../change.js";
import { decimalOf, MAX_PRECISION } from "../column.js";
import { cursorOver } from "./cursor.js";
import { type DataType, readDataType, unitFor } from "./data-type.js";
import { type StatedType, unlessUnsupported } from "./parsed-ddl.js";

export const UNSIGNED_BIGINT = /^mysql (SERIAL|(BIGINT|INT8) (UNSIGNED|ZEROFILL))/;

/** Debezium reads the 11 bits of PostgreSQL's scale as unsigned, and so scales a value of scale -2 by 2046. */
const SCALE_MODULUS = 2048;

export function statedTypeOf(dataType: DataType, dialect: Dialect): StatedType {
  const { type, scale, zoned, declaredAs, sentAs } = dataType;
  if (sentAs) return sentAs;
  if (UNSIGNED_BIGINT.test(declaredAs?.family ?? "")) return { unsigned: true };
  if (type === "date") return { type, scale: 0 };
  if (type === "timestamp") return zoned ? { type } : { type, scale: unitFor(scale ?? 0) };
  if (type && decimalOf(type) && scale !== undefined) {
    return {
      type: (declaredAs?.size ?? 0) > MAX_PRECISION ? "number" : type,
      scale: scale < 0 && dialect === "postgresql" ? scale + SCALE_MODULUS : scale,
    };
  }
  return type === "binary" || type === "float" || type === "double" || type === "number" ? { type } : {};
}

/** How Debezium sends a type that is spelled as in a data dictionary, such as `timestamp(3) without time zone`. */
export function parseStatedType(sqlType: string, dialect: Dialect): StatedType {
  return unlessUnsupported(() => statedTypeOf(readDataType(cursorOver(sqlType, dialect)), dialect)) ?? {};
}
