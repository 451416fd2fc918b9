import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { DuckDBInstance } from "@duckdb/node-api";
import avsc from "avsc";
import parquetjs from "parquetjs-lite";
import { describe, expect, test } from "vitest";
import type { Cell, Column } from "../../../src/model/column.js";
import type { FormatName } from "../../../src/model/store.js";
import { TextColumn } from "../../../src/model/values/text-column.js";
import { fileFormat } from "../../../src/storage/files/file-format.js";
import { scratchFolder } from "../../support/scratch.js";

type FilledColumn = Column & { cells: Cell[] };

async function write(format: FormatName, columns: FilledColumn[]): Promise<Uint8Array> {
  const rows = columns[0].cells.map((_, row) => columns.map(({ cells }) => cells[row]));
  return (await fileFormat(format)).write(columns, rows);
}

const DECIMALS: FilledColumn[] = [
  { name: "whole", type: "decimal(38,0)", cells: ["9".repeat(38), `-${"9".repeat(38)}`, "9007199254740993", null] },
  { name: "money", type: "decimal(5,2)", cells: ["-999.99", "0.1", "128", null] },
  { name: "fine", type: "decimal(38,37)", cells: [`0.${"0".repeat(36)}1`, `-1.${"1".repeat(37)}`, "0", null] },
];

const UNSCALED = [
  [10n ** 38n - 1n, -99_999n, 1n],
  [1n - 10n ** 38n, 10n, -BigInt("1".repeat(38))],
  [9_007_199_254_740_993n, 12_800n, 0n],
  [null, null, null],
];

async function parquetFile(columns: FilledColumn[]): Promise<string> {
  const path = join(scratchFolder(), "rows.parquet");
  writeFileSync(path, await write("parquet", columns));
  return path;
}

describe("Parquet", () => {
  test("holds exact decimals, as DuckDB reads them", async () => {
    const instance = await DuckDBInstance.create();
    const connection = await instance.connect();
    const result = await connection.runAndReadAll("FROM read_parquet($1)", [await parquetFile(DECIMALS)]);
    connection.closeSync();
    instance.closeSync();
    expect(result.columnTypes().map((type) => String(type).toLowerCase())).toEqual(DECIMALS.map(({ type }) => type));
    expect(result.getRows().map((row) => row.map((cell) => cell && (cell as { value: bigint }).value))).toEqual(
      UNSCALED,
    );
  });

  test.each<[FilledColumn["type"], string, unknown]>([
    ["boolean", "true", true],
    ["tinyint", "-128", -128],
    ["int", "2147483647", 2_147_483_647],
    ["bigint", "9007199254740993", 9_007_199_254_740_993n],
    ["float", "0.1", Math.fround(0.1)],
    ["double", "-Infinity", -Infinity],
    ["string", "\ufeff😀 é", "\ufeff😀 é"],
    ["binary", "AP+A", Buffer.from([0, 255, 128])],
    ["date", "0001-01-01", new Date("0001-01-01")],
    ["timestamp", "1582-10-10T01:02:03.004000Z", new Date("1582-10-10T01:02:03.004Z")],
  ])("holds a %s, as parquetjs-lite reads it", async (type, cell, value) => {
    const reader = await parquetjs.ParquetReader.openFile(
      await parquetFile([{ name: "c", type, cells: [cell, null] }]),
    );
    const cursor = reader.getCursor();
    const records = [await cursor.next(), await cursor.next(), await cursor.next()];
    await reader.close();
    expect(records).toEqual([{ c: value }, {}, null]);
  });
});

test("Avro holds exact decimals, and says so in its schema", async () => {
  const decoder = new avsc.streams.BlockDecoder();
  let schema = "";
  decoder.on("metadata", (_type, _codec, header) => (schema = String(header.meta["avro.schema"])));
  const records = await Readable.from([await write("avro", DECIMALS)])
    .pipe(decoder)
    .toArray();
  const unscaled = (bytes: unknown): unknown =>
    bytes instanceof Buffer ? BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString("hex")}`)) : bytes;
  expect(records.map((record) => Object.values(record).map(unscaled))).toEqual(UNSCALED);
  expect(JSON.parse(schema).fields[1].type[1]).toEqual({
    type: "bytes",
    logicalType: "decimal",
    precision: 5,
    scale: 2,
  });
});

describe.each(["parquet", "avro"] as const)("%s gives text back", (name) => {
  test.each<[string, (string | null)[]]>([
    ["with no rows", []],
    ["that is all NULL", [null, null]],
    ["that is awkward", ["", null, "\ufeffmark", "\0", "😀", "x".repeat(3_000_000)]],
    ["that repeats", Array.from({ length: 100 }, (_, row) => ["\ufeffa", "a", null][row % 3] ?? null)],
    ["over several row groups", Array.from({ length: 100_010 }, (_, row) => (row % 7 ? String(row) : null))],
  ])("%s", async (_, cells) => {
    const format = await fileFormat(name);
    const column = new TextColumn();
    for (const cell of cells) column.append(cell ?? undefined);
    const bytes = await format.writeText(new Map([["c", column]]));
    const read = (await format.readText(Buffer.from(bytes))).get("c");
    expect(Array.from(read, (_, row) => read.text(row) ?? null)).toEqual(cells);
  });
});
