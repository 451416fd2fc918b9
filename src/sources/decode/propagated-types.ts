import { MAX_PRECISION, nearestDecimal } from "../../model/column.js";
import type { FieldType } from "../../model/types/logical-types.js";
import { isValueObject, textOf, type Value, type ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";

const DECIMAL = /^(NUMERIC|DECIMAL|NUMBER)\b/i;
const BINARY = /^(BYTEA|(VAR)?BINARY|(TINY|MEDIUM|LONG)?BLOB|(LONG )?RAW|IMAGE)$/i;

const ENCODINGS = { hex: "hex", base64: "base64", "base64-url-safe": "base64url" } as const;

/** PostgreSQL keeps a scale of -1000 to 1000 in 11 bits, which Debezium reads as unsigned: it sends -2 as 2046. */
const MAX_DECLARED_SCALE = 1000;
const SCALE_MODULUS = 2048;

export function declaredScale(sent: number): number {
  return sent > MAX_DECLARED_SCALE ? sent - SCALE_MODULUS : sent;
}

/**
 * The type of a column that `decimal.handling.mode` or `binary.handling.mode` made a string. Only the parameters that
 * `column.propagate.source.type` adds tell it from a text column.
 */
export function propagatedType({ type, parameters }: ValueObject, format: FormatSettings): FieldType | undefined {
  if (type !== "string" || !isValueObject(parameters)) return undefined;
  const stated = (name: string): string | undefined => textOf(parameters[`__debezium.source.column.${name}`]);
  const sqlType = stated("type") ?? "";
  if (BINARY.test(sqlType) && format.binaryHandlingMode) {
    const encoding = ENCODINGS[format.binaryHandlingMode];
    return { type: "binary", convert: (value) => toBase64(value, encoding) };
  }
  const [precision, scale] = [Number(stated("length")), declaredScale(Number(stated("scale")))];
  // A number that may not fit a Delta decimal stays text, which is why people choose this mode.
  const fits = precision > 0 && Math.max(precision, precision - scale, scale) <= MAX_PRECISION;
  return DECIMAL.test(sqlType) && fits ? { type: nearestDecimal(precision, scale) } : undefined;
}

/** Node ignores characters that are not of the encoding, so the bytes must encode back to the same text. */
function toBase64(value: Value, encoding: BufferEncoding): Value | undefined {
  if (typeof value !== "string") return undefined;
  const bytes = Buffer.from(value, encoding);
  const unpadded = (text: string): string => text.replace(/={1,2}$/, "");
  return unpadded(bytes.toString(encoding)) === unpadded(value) ? bytes.toString("base64") : undefined;
}
