import { UNSIGNED_BIGINT } from "../../model/ddl/stated-type.js";
import { fromTwosComplement } from "../../model/values/decimal.js";
import { ExactNumber, numberText, type Value } from "../../model/values/value.js";
import type { SchemaColumn } from "./schema.js";

/** The Base64 of a number that is not negative begins with one of these letters, so it is never a number's own text. */
const BASE64 = /^[A-Za-f][A-Za-z0-9+/]{1,11}={0,2}$/;

/** Whether the stream's DDL made the column a BIGINT UNSIGNED of MySQL. */
export function isUnsignedBigint({ stated, declaredAs }: SchemaColumn): boolean {
  // Earlier versions recorded this only in the family.
  return stated
    ? stated.at(-1)?.unsigned === true
    : declaredAs !== undefined && UNSIGNED_BIGINT.test(declaredAs.family);
}

/**
 * Debezium has no unsigned 64 bits. By default it sends the upper half as negative numbers, and with
 * `bigint.unsigned.handling.mode=precise` but no schemas, Base64. Undefined for a value that is neither.
 */
export function decodeUnsigned(value: Value): ExactNumber | undefined {
  if (typeof value === "string") {
    const isBase64 = value.length % 4 === 0 && BASE64.test(value);
    return isBase64 ? new ExactNumber(String(fromTwosComplement(Buffer.from(value, "base64")))) : undefined;
  }
  const text = numberText(value) ?? "";
  return /^-\d+$/.test(text) ? new ExactNumber(String(BigInt.asUintN(64, BigInt(text)))) : undefined;
}
