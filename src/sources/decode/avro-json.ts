import { isValueObject, type Value, type ValueObject } from "../../model/values/value.js";
import { badRecord } from "./fields.js";

const PRIMITIVES = new Set(["string", "int", "long", "float", "double", "boolean"]);

/** Text of single bytes, one of which is a control character other than a tab or a line end. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what gives bytes away
const [CONTROL, BEYOND_A_BYTE] = [/[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/, /[^\x00-\xff]/];

/**
 * Whether a Debezium record is in Avro's JSON form, as Avro console consumers and kcat print it. There a value that
 * may be null stands in an object, under the name of its type. Every kind of record has such a field among these.
 */
export function isAvroJson({ source, ts_ms, __op }: ValueObject): boolean {
  if (__op !== undefined) return isValueObject(__op);
  return (
    isValueObject(source) && (isValueObject(ts_ms) || isValueObject(source.snapshot) || isValueObject(source.table))
  );
}

/** The record as the JsonConverter would have written it without a schema: no wrappers, and bytes in Base64. */
export function fromAvroJson(record: ValueObject): ValueObject {
  if (record.__op !== undefined) return row(record);
  return mapMembers(record, (value, name) => {
    if (name === "source" && isValueObject(value)) return mapMembers(value, plain);
    const image = (name === "before" || name === "after") && isValueObject(value) && Object.values(value)[0];
    return isValueObject(image) ? row(image) : plain(value);
  });
}

/** A NOT NULL column has no wrapper, so nothing says whether its string is text or bytes. */
function row(columns: ValueObject): ValueObject {
  return mapMembers(columns, (value, name) => {
    if (typeof value !== "string" || !CONTROL.test(value) || BEYOND_A_BYTE.test(value)) return plain(value);
    throw badRecord(
      `column ${JSON.stringify(name)} seems to hold the bytes of a decimal or a binary value, which Avro's JSON form does not tell from text in a NOT NULL column`,
      "Save the topic with its schemas: as Avro container files, or as the JsonConverter writes it.",
    );
  });
}

function plain(value: Value): Value {
  if (Array.isArray(value)) return value.map(plain);
  if (!isValueObject(value)) return value;
  const members = Object.entries(value);
  const [type = "", inner = null] = members.length === 1 ? (members[0] ?? []) : [];
  if (PRIMITIVES.has(type) && typeof inner !== "object") return inner;
  if (type === "bytes" && typeof inner === "string") return base64(inner);
  if (type === "map" && isValueObject(inner)) return mapMembers(inner, plain);
  // What is left is an exact number, an array, or a record under its name.
  if (typeof inner === "object" && inner !== null) return plain(inner);
  const struct = mapMembers(value, plain);
  // The bytes of a variable-scale decimal and of a geometry are never null, so they have no wrapper.
  const bytes = members.length === 2 && "scale" in value ? "value" : "srid" in value ? "wkb" : "";
  return typeof value[bytes] === "string" ? { ...struct, [bytes]: base64(value[bytes]) } : struct;
}

function base64(bytes: string): string {
  if (!BEYOND_A_BYTE.test(bytes)) return Buffer.from(bytes, "latin1").toString("base64");
  throw badRecord(
    "a value of bytes in Avro's JSON form has a character above U+00FF, so it was damaged when it was printed",
    "Save the topic again, in UTF-8 or as Avro container files.",
  );
}

function mapMembers(object: ValueObject, map: (value: Value, name: string) => Value): ValueObject {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value, name)]));
}
