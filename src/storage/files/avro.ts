import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import avsc, { type Schema } from "avsc";
import { type Cell, type ColumnType, decimalOf } from "../../model/column.js";
import { cellOf } from "../../model/raw-cell.js";
import { toTwosComplement, toUnscaled } from "../../model/values/decimal.js";
import { TextColumn } from "../../model/values/text-column.js";
import { dateDays, timestampMicros } from "../../model/values/time.js";
import { type FileFormat, type FileRow, textColumnsOf } from "./file-format.js";

interface Encoding {
  schema: string | object;
  encode(cell: string): unknown;
}

const BLOCK_BYTES = 1 << 20;

/** An Avro `long` as a `bigint`. avsc's own is a JavaScript number, which rounds past 2^53. */
export const exactLong = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer): bigint => bytes.readBigInt64LE(),
  toBuffer: (value: bigint): Buffer => {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(value);
    return bytes;
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown): boolean => typeof value === "bigint",
  compare: (a: bigint, b: bigint): number => Number(a - b),
});

export const avro: FileFormat = {
  write(columns, rows) {
    const encodings = columns.map((column) => ({ ...column, ...encodingOf(column.type) }));
    const fields = encodings.map(({ name, schema }) => ({ name, type: ["null", schema] }));
    const schema = { type: "record", name: "row", fields } as Schema;
    const type = avsc.Type.forSchema(schema, {
      typeHook: (part) => (part === "long" || (part as { type?: unknown })?.type === "long" ? exactLong : undefined),
    });

    function* records(): Iterable<object> {
      for (const row of rows) {
        const record: Record<string, unknown> = {};
        for (const [index, { name, encode }] of encodings.entries()) {
          const cell = cellOf(row[index]);
          record[name] = typeof cell === "string" ? encode(cell) : null;
        }
        yield record;
      }
    }
    // avsc would write the schema of `type`, which has lost the logical types.
    const options = {
      blockSize: BLOCK_BYTES,
      writeHeader: true,
      metadata: { "avro.schema": Buffer.from(JSON.stringify(schema)) },
    };
    const encoder = new avsc.streams.BlockEncoder(type, options);
    return buffer(Readable.from(records()).pipe(encoder));
  },

  writeText(texts) {
    const columns = [...texts.values()];
    function* rows(): Iterable<FileRow> {
      for (let row = 0; row < (columns[0]?.length ?? 0); row++) yield columns.map((column) => column.text(row));
    }
    return avro.write(textColumnsOf(texts), rows());
  },

  async readText(bytes) {
    const columns = new Map<string, TextColumn>();
    const decoder = new avsc.streams.BlockDecoder();
    decoder.on("metadata", ({ fields }: avsc.types.RecordType) => {
      for (const { name } of fields) columns.set(name, new TextColumn());
    });
    decoder.on("data", (record: Record<string, Cell>) => {
      for (const [name, cells] of columns) cells.append(record[name] ?? undefined);
    });
    await new Promise((resolve, reject) => decoder.on("end", resolve).on("error", reject).end(bytes));
    return columns;
  },
};

function encodingOf(type: ColumnType): Encoding {
  const decimal = decimalOf(type);
  if (decimal) {
    return {
      schema: { type: "bytes", logicalType: "decimal", ...decimal },
      encode: (cell) => toTwosComplement(toUnscaled(cell, decimal.scale), 16),
    };
  }
  switch (type) {
    case "boolean":
      return { schema: type, encode: (cell) => cell === "true" };
    case "bigint":
      return { schema: "long", encode: BigInt };
    case "float":
    case "double":
      return { schema: type, encode: Number };
    case "string":
      return { schema: type, encode: (cell) => cell };
    case "binary":
      return { schema: "bytes", encode: (cell) => Buffer.from(cell, "base64") };
    case "date":
      return { schema: { type: "int", logicalType: "date" }, encode: dateDays };
    case "timestamp":
      return { schema: { type: "long", logicalType: "timestamp-micros" }, encode: timestampMicros };
    default:
      return { schema: "int", encode: Number };
  }
}
