// A log checkpoint is Delta's Parquet summary of a table's log up to one version.

import { gunzipSync } from "node:zlib";
import { decompress } from "fzstd";
import { parquetMetadata, parquetReadObjects, parquetSchema, type SchemaElement } from "hyparquet";
import { parquetWriteBuffer } from "hyparquet-writer";
import { uncompressSnappy } from "../files/snappy.js";
import type { Action } from "./actions.js";

type Type = "text" | "int" | "long" | "boolean" | "texts" | "map" | { [member: string]: Type };

const VECTOR: Type = {
  storageType: "text",
  pathOrInlineDv: "text",
  offset: "int",
  sizeInBytes: "int",
  cardinality: "long",
};

/** The actions, with the members that are kept of them. */
const ACTIONS = {
  protocol: { minReaderVersion: "int", minWriterVersion: "int", readerFeatures: "texts", writerFeatures: "texts" },
  metaData: {
    id: "text",
    name: "text",
    description: "text",
    format: { provider: "text", options: "map" },
    schemaString: "text",
    partitionColumns: "texts",
    configuration: "map",
    createdTime: "long",
  },
  txn: { appId: "text", version: "long", lastUpdated: "long" },
  add: {
    path: "text",
    partitionValues: "map",
    size: "long",
    modificationTime: "long",
    dataChange: "boolean",
    stats: "text",
    tags: "map",
    deletionVector: VECTOR,
    clusteringProvider: "text",
  },
  remove: { path: "text", deletionTimestamp: "long", dataChange: "boolean", deletionVector: VECTOR },
  domainMetadata: { domain: "text", configuration: "text", removed: "boolean" },
} satisfies Type;

const COMPRESSORS = {
  SNAPPY: (bytes: Uint8Array): Uint8Array => uncompressSnappy(bytes),
  GZIP: (bytes: Uint8Array): Uint8Array => gunzipSync(bytes),
  ZSTD: (bytes: Uint8Array): Uint8Array => decompress(bytes),
};

export async function decodeLogCheckpoint(bytes: Uint8Array): Promise<Action[]> {
  const file = new Uint8Array(bytes).buffer;
  const metadata = parquetMetadata(file);
  const columns = parquetSchema(metadata).children.flatMap(({ element: { name } }) => (name in ACTIONS ? name : []));
  const rows = await parquetReadObjects({ file, metadata, columns, compressors: COMPRESSORS });
  return rows.map((row) => converted(row, ACTIONS, Number) as Action);
}

export function encodeLogCheckpoint(actions: Action[]): Uint8Array {
  const rows = actions.map((action) => converted(action, ACTIONS, BigInt) as Action);
  const columnData = Object.keys(ACTIONS).map((name) => ({
    name,
    data: rows.map((row) => row[name as keyof Action] ?? null),
  }));
  const [root, ...schema] = elementsOf("checkpoint", ACTIONS);
  const { name, num_children } = root as SchemaElement;
  return new Uint8Array(
    parquetWriteBuffer({ schema: [{ name, num_children }, ...schema], columnData, statistics: false }),
  );
}

/** Keeps the members of `type` that are not NULL. Parquet's libraries have a `long` as a `bigint`, and JSON as a number. */
function converted(value: unknown, type: Type, long: (value: number) => unknown): unknown {
  if (typeof type === "string") return type === "long" ? long(value as number) : value;
  const result: Record<string, unknown> = {};
  for (const name in type) {
    const member = (value as Record<string, unknown>)[name];
    if (member !== null && member !== undefined) result[name] = converted(member, type[name] as Type, long);
  }
  return result;
}

function elementsOf(name: string, type: Type, more: Partial<SchemaElement> = {}): SchemaElement[] {
  const element = { name, repetition_type: "OPTIONAL", ...more } as const;
  const repeated = (group: string, members: SchemaElement[]): SchemaElement[] => [
    { name: group, num_children: members.length, repetition_type: "REPEATED" },
    ...members,
  ];
  switch (type) {
    case "text":
      return [{ ...element, type: "BYTE_ARRAY", converted_type: "UTF8" }];
    case "int":
      return [{ ...element, type: "INT32" }];
    case "long":
      return [{ ...element, type: "INT64" }];
    case "boolean":
      return [{ ...element, type: "BOOLEAN" }];
    case "texts":
      return [
        { ...element, num_children: 1, converted_type: "LIST" },
        ...repeated("list", elementsOf("element", "text")),
      ];
    case "map": {
      const entry = [...elementsOf("key", "text", { repetition_type: "REQUIRED" }), ...elementsOf("value", "text")];
      return [{ ...element, num_children: 1, converted_type: "MAP" }, ...repeated("key_value", entry)];
    }
    default: {
      const members = Object.entries(type);
      return [
        { ...element, num_children: members.length },
        ...members.flatMap(([member, inner]) => elementsOf(member, inner)),
      ];
    }
  }
}
