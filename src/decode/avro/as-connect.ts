import { MAX_PRECISION } from "../../core/column.js";
import { fromTwosComplement, withScale } from "../../core/decimal.js";
import { exactNumber } from "../../core/exact-json.js";
import type { Value, ValueObject } from "../../core/value.js";
import { OMITS_MISSING } from "../connect-schema.js";
import { instantText } from "../logical-types.js";

/** An Avro schema as its JSON has it. */
export type AvroSchema = string | AvroSchema[] | Definition;

interface Definition {
  type: AvroSchema;
  name?: string;
  fields?: { name: string; type: AvroSchema }[];
  items?: AvroSchema;
  values?: AvroSchema;
  logicalType?: string;
  precision?: number;
  scale?: number;
}

/** A Kafka Connect schema, and how a value that avsc has read is written under it. */
export interface Translation {
  schema: ValueObject;
  write(datum: never): Value;
}

const MISSING = "_isMissing";

const same = (datum: Value): Value => datum;
const base64 = (bytes: Buffer): Value => bytes.toString("base64");
const whole = (datum: bigint | number): Value => exactNumber(String(datum));
const real = (datum: number): Value => (Number.isFinite(datum) ? datum : String(datum));
const counted = (name: string): Translation => ({
  schema: { type: "int64", name: `io.debezium.time.${name}` },
  write: whole,
});
const instant = (digits: number): Translation => ({
  schema: { type: "string", name: "io.debezium.time.ZonedTimestamp" },
  write: (count: bigint) => `${instantText(count, digits)}Z`,
});

/** By logical type, else by type. */
const PLAIN = new Map<unknown, Translation>([
  ["null", { schema: { type: "string" }, write: same }],
  ["boolean", { schema: { type: "boolean" }, write: same }],
  ["int", { schema: { type: "int32" }, write: same }],
  ["long", { schema: { type: "int64" }, write: whole }],
  ["float", { schema: { type: "float32" }, write: real }],
  ["double", { schema: { type: "float64" }, write: real }],
  ["string", { schema: { type: "string" }, write: same }],
  ["enum", { schema: { type: "string" }, write: same }],
  ["bytes", { schema: { type: "bytes" }, write: base64 }],
  ["fixed", { schema: { type: "bytes" }, write: base64 }],
  ["date", counted("Date")],
  ["time-millis", counted("Time")],
  ["time-micros", counted("MicroTime")],
  ["local-timestamp-millis", counted("Timestamp")],
  ["local-timestamp-micros", counted("MicroTimestamp")],
  ["local-timestamp-nanos", counted("NanoTimestamp")],
  ["timestamp-millis", instant(3)],
  ["timestamp-micros", instant(6)],
  ["timestamp-nanos", instant(9)],
]);

/** Throws for what GoldenGate never writes: a union of several types, or a type that contains itself. */
export function asConnect(avro: AvroSchema, named = new Map<string, Translation>()): Translation {
  if (Array.isArray(avro)) return nullable(avro, named);
  if (typeof avro === "string") {
    const known = PLAIN.get(avro) ?? named.get(localName(avro));
    if (known) return known;
    throw new Error(`the type ${avro} contains itself`);
  }
  const translation = define(avro, named);
  if (avro.name) named.set(localName(avro.name), translation);
  return translation;
}

function define(avro: Definition, named: Map<string, Translation>): Translation {
  if (avro.logicalType === "decimal") return decimal(avro);
  if (avro.fields) return struct(avro.fields, named);
  if (avro.items) {
    const { schema, write } = asConnect(avro.items, named);
    return { schema: { type: "array", items: schema }, write: (items: never[]) => items.map(write) };
  }
  if (avro.values) {
    const { schema, write } = asConnect(avro.values, named);
    return {
      schema: { type: "map", values: schema },
      write: (map: Record<string, never>) =>
        Object.fromEntries(Object.entries(map).map(([key, one]) => [key, write(one)])),
    };
  }
  return PLAIN.get(avro.logicalType) ?? asConnect(avro.type, named);
}

function nullable(union: AvroSchema[], named: Map<string, Translation>): Translation {
  const [only = "null", ...others] = union.filter((branch) => branch !== "null");
  if (others.length > 0) throw new Error("a field has a union of several types");
  const { schema, write } = asConnect(only, named);
  return { schema, write: (datum) => (datum === null ? null : write(datum)) };
}

function decimal({ precision = MAX_PRECISION, scale = 0 }: Definition): Translation {
  // GoldenGate gives Oracle's bare NUMBER more digits than Delta has. Its values show how many it needs.
  if (precision > MAX_PRECISION) {
    return {
      schema: { type: "struct", name: "io.debezium.data.VariableScaleDecimal" },
      write: (bytes: Buffer) => ({ scale, value: base64(bytes) }),
    };
  }
  const parameters = { scale, "connect.decimal.precision": precision };
  return {
    schema: { type: "bytes", name: "org.apache.kafka.connect.data.Decimal", parameters },
    write: (bytes: Buffer) => exactNumber(withScale(fromTwosComplement(bytes), scale)),
  };
}

/** In the operation model each column `X` has a flag `X_isMissing`. A column whose flag is set is left out. */
function struct(fields: NonNullable<Definition["fields"]>, named: Map<string, Translation>): Translation {
  const names = new Set(fields.map(({ name }) => name));
  const isFlag = (name: string): boolean => name.endsWith(MISSING) && names.has(name.slice(0, -MISSING.length));
  const members = fields
    .filter(({ name }) => !isFlag(name))
    .map(({ name, type }) => ({ name, flag: name + MISSING, ...asConnect(type, named) }));
  const described = members.map(({ name, schema }) => ({ ...schema, field: name }));
  return {
    schema: { type: "struct", ...(members.length < fields.length && { name: OMITS_MISSING }), fields: described },
    write: (record: Record<string, never>) =>
      Object.fromEntries(
        members.filter(({ flag }) => !record[flag]).map(({ name, write }) => [name, write(record[name] as never)]),
      ),
  };
}

function localName(name: string): string {
  return name.slice(name.lastIndexOf(".") + 1);
}
