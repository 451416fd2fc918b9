import type { SchemaElement } from "hyparquet";
import { parquetWriteBuffer } from "hyparquet-writer";
import type { Action } from "../../../storage/delta/actions.js";

type Field = SchemaElement[];

const OPTIONAL = { repetition_type: "OPTIONAL" } as const;

const SCHEMA: SchemaElement[] = [
  { name: "checkpoint", num_children: 3 },
  ...struct("protocol", [plain("minReaderVersion", "INT32"), plain("minWriterVersion", "INT32")]),
  ...struct("metaData", [
    text("id"),
    struct("format", [text("provider"), textMap("options")]),
    text("schemaString"),
    textList("partitionColumns"),
    textMap("configuration"),
  ]),
  ...struct("add", [
    text("path"),
    textMap("partitionValues"),
    plain("size", "INT64"),
    plain("modificationTime", "INT64"),
    plain("dataChange", "BOOLEAN"),
  ]),
];

/** Encodes the log checkpoint of a table with one file. It needs no DuckDB, which a worker for Spark does not load. */
export function encodeLogCheckpoint({
  protocol,
  metaData,
  add,
}: Required<Pick<Action, "protocol" | "metaData" | "add">>): Uint8Array {
  const file = { ...add, size: BigInt(add.size), modificationTime: BigInt(add.modificationTime), dataChange: false };
  const columnData = [
    { name: "protocol", data: [protocol, null, null] },
    { name: "metaData", data: [null, metaData, null] },
    { name: "add", data: [null, null, file] },
  ];
  return new Uint8Array(parquetWriteBuffer({ schema: SCHEMA, columnData, statistics: false }));
}

function plain(name: string, type: SchemaElement["type"]): Field {
  return [{ name, type, ...OPTIONAL }];
}

function text(name: string, more: Partial<SchemaElement> = {}): Field {
  return [{ name, type: "BYTE_ARRAY", converted_type: "UTF8", ...OPTIONAL, ...more }];
}

function struct(name: string, fields: Field[], more: Partial<SchemaElement> = {}): Field {
  return [{ name, num_children: fields.length, ...OPTIONAL, ...more }, ...fields.flat()];
}

function textMap(name: string): Field {
  const entry = [text("key", { repetition_type: "REQUIRED" }), text("value")];
  return struct(name, [struct("key_value", entry, { repetition_type: "REPEATED" })], { converted_type: "MAP" });
}

function textList(name: string): Field {
  return struct(name, [struct("list", [text("element")], { repetition_type: "REPEATED" })], { converted_type: "LIST" });
}
