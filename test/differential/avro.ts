// Encodes a record of the JsonConverter as Confluent's AvroConverter would have, by the record's own Connect schema.
import { randomBytes } from "node:crypto";
import avsc from "avsc";

interface ConnectSchema {
  type: string;
  optional?: boolean;
  name?: string;
  field?: string;
  parameters?: Record<string, string>;
  fields?: ConnectSchema[];
  items?: ConnectSchema;
  values?: ConnectSchema;
}

/** A datum has each union's value under the name of its branch. */
export interface AvroRecord {
  schema: string;
  datum: unknown;
}

const PRIMITIVES: Record<string, string> = { int8: "int", int16: "int", int32: "int", int64: "long" };
const LOGICAL_TYPES: Record<string, string> = {
  "org.apache.kafka.connect.data.Decimal": "decimal",
  "org.apache.kafka.connect.data.Date": "date",
  "org.apache.kafka.connect.data.Time": "time-millis",
  "org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
};

const EXACT_LONG = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (long: bigint) => Buffer.from(BigInt64Array.of(long).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (long: unknown) => typeof long === "bigint",
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
});
const HEADER = avsc.Type.forSchema({ type: "map", values: "bytes" });
const LONG = avsc.Type.forSchema("long");

/** Undefined for a tombstone, or for the key of a table that has none. */
export function toAvro(envelope: string): AvroRecord | undefined {
  // JSON.parse would round a long, so it gets those as text.
  const quoteLong = (token: string): string => (/^-?\d{16,}$/.test(token) ? `"${token}"` : token);
  const record = JSON.parse(envelope.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, quoteLong));
  if (!record?.payload) return undefined;
  const schema = { ...record.schema, optional: false };
  return { schema: JSON.stringify(avroSchema(schema, new Set())), datum: datumOf(schema, record.payload) };
}

/** A container file of records that have one schema. */
export function avroContainer(records: AvroRecord[]): Buffer {
  const { schema } = records[0] as AvroRecord;
  // avsc finds a custom long only where a schema is the bare name.
  const typeHook = (part: unknown) => ((part as { type?: unknown }).type === "long" ? EXACT_LONG : undefined);
  const type = avsc.Type.forSchema(JSON.parse(schema), { wrapUnions: true, registry: { long: EXACT_LONG }, typeHook });
  const block = Buffer.concat(records.map(({ datum }) => type.toBuffer(datum)));
  const header = HEADER.toBuffer({ "avro.schema": Buffer.from(schema), "avro.codec": Buffer.from("null") });
  const sync = randomBytes(16);
  const sizes = [records.length, block.length].map((size) => LONG.toBuffer(size));
  return Buffer.concat([Buffer.from("Obj\x01"), header, sync, ...sizes, block, sync]);
}

/** Avro's JSON form, as Java prints it. */
export function avroJson(datum: unknown): string {
  if (Buffer.isBuffer(datum)) return JSON.stringify(datum.toString("latin1"));
  if (Array.isArray(datum)) return `[${datum.map(avroJson)}]`;
  if (typeof datum === "bigint") return String(datum);
  if (typeof datum === "number" && !Number.isFinite(datum)) return `"${datum}"`;
  if (typeof datum !== "object" || datum === null) return JSON.stringify(datum);
  return `{${Object.entries(datum).map(([name, value]) => `${JSON.stringify(name)}:${avroJson(value)}`)}}`;
}

function branchOf({ type, name = "ConnectDefault" }: ConnectSchema): string {
  return type === "struct" ? name.replace(/[^\w.]/g, "_") : (PRIMITIVES[type] ?? type);
}

function avroSchema(schema: ConnectSchema, defined: Set<string>): unknown {
  if (schema.optional) return ["null", avroSchema({ ...schema, optional: false }, defined)];
  const { type, name = "", parameters, fields, items, values } = schema;
  const branch = branchOf(schema);
  if (defined.has(branch)) return branch;
  if (fields) defined.add(branch);
  return {
    type: fields ? "record" : branch,
    name: fields && branch,
    fields: fields?.map((field) => ({ name: field.field, type: avroSchema(field, defined) })),
    items: items && avroSchema(items, defined),
    values: values && avroSchema(values, defined),
    logicalType: LOGICAL_TYPES[name],
    ...(LOGICAL_TYPES[name] === "decimal" && {
      scale: Number(parameters?.scale),
      precision: Number(parameters?.["connect.decimal.precision"] ?? 64),
    }),
    "connect.name": name || undefined,
    "connect.type": /^int(8|16)$/.test(type) ? type : undefined,
    "connect.parameters": parameters,
  };
}

function datumOf(schema: ConnectSchema, value: unknown): unknown {
  const { type, optional, fields, items, values } = schema;
  if (value === null || value === undefined) return null;
  if (optional) return { [branchOf(schema)]: datumOf({ ...schema, optional: false }, value) };
  const members = value as Record<string, unknown>;
  if (fields) return Object.fromEntries(fields.map((one) => [one.field, datumOf(one, members[one.field as string])]));
  if (items) return (value as unknown[]).map((item) => datumOf(items, item));
  if (values) return Object.fromEntries(Object.entries(members).map(([key, one]) => [key, datumOf(values, one)]));
  if (type === "bytes") return Buffer.from(value as string, "base64");
  if (type === "int64") return BigInt(value as string);
  return type === "float" || type === "double" ? Number(value) : value;
}
