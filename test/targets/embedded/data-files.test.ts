import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Column } from "../../../src/model/column.js";
import type { Commit } from "../../../src/model/engine.js";
import { withSharedDatabase } from "../../../src/storage/duckdb/shared-database.js";
import { literal, parquetFiles, render } from "../../../src/storage/duckdb/sql-text.js";
import { UNCOMPRESSED_TAG } from "../../../src/targets/embedded/file-sizes.js";
import { EDGE_ROWS, EVERY_TYPE } from "./every-type.js";
import { ITEM, Lake, put, TABLE } from "./lake.js";

/** Merges a query's rows as a staged data file, and returns that file's bytes too. */
async function mergeDataFile(lake: Lake, columns: Column[], rows: string): Promise<Commit & { bytes: Buffer }> {
  const fence = lake.nextFence();
  const name = `${fence.version}.parquet`;
  const path = join(lake.root, name);
  const sql = render("write-data-file", { columns: "*", rows, path: literal(path) });
  const [written] = await withSharedDatabase((database) => database.run<{ count: bigint }>(sql));
  const bytes = readFileSync(path);
  const files = { ...(await lake.stage(bytes, columns, Number(written?.count))), areDataFiles: true };
  const keys = [{ name: "id", hasNull: false }];
  return { ...(await lake.engine.merge({ table: TABLE, fence, files, keys, partialColumns: [] })), bytes };
}

async function emptyLake(columns: Column[]): Promise<Lake> {
  const lake = await Lake.open();
  await lake.engine.create(TABLE, columns);
  return lake;
}

function added(lake: Lake, version: number) {
  return lake.actions(version).flatMap(({ add }) => add ?? []);
}

test("a data file with new keys joins the table as it is, with the statistics that writing it would give", async () => {
  const written = await Lake.with(
    EVERY_TYPE,
    EDGE_ROWS.map((row) => put(...row)),
  );
  const [original] = added(written, 1);
  const lake = await emptyLake(EVERY_TYPE);
  const { bytes, inserted } = await mergeDataFile(
    lake,
    EVERY_TYPE,
    `FROM ${parquetFiles(join(written.folder, original.path))}`,
  );
  const [copy] = added(lake, 1);
  expect([inserted, await lake.rows()]).toEqual([4, EDGE_ROWS]);
  expect(readFileSync(join(lake.folder, copy.path))).toEqual(bytes);
  expect([copy.stats, copy.size]).toEqual([original.stats, bytes.length]);
  expect(Number(copy.tags[UNCOMPRESSED_TAG])).toBeCloseTo(Number(original.tags[UNCOMPRESSED_TAG]), -2);
});

test("its bounds span all row groups, and are left out if one of those has a NaN", async () => {
  const columns: Column[] = [...ITEM, { name: "ratio", type: "double" }];
  const lake = await emptyLake(columns);
  const rows = `SELECT range + 9 AS id, if(range > 110000, range::VARCHAR, NULL) AS name,
    if(range = 7, 'nan', range::VARCHAR)::DOUBLE AS ratio FROM range(120000)`;
  await mergeDataFile(lake, columns, rows);
  expect(JSON.parse(added(lake, 1)[0].stats)).toEqual({
    numRecords: 120_000,
    minValues: { id: 9, name: "110001" },
    maxValues: { id: 120_008, name: "119999" },
    nullCount: { id: 0, name: 110_001, ratio: 0 },
  });
});

test("it is not taken as it is by a table with a constraint or other types", async () => {
  const lake = await emptyLake(ITEM);
  await mergeDataFile(lake, [{ name: "id", type: "int" }, ITEM[1]], "SELECT 1 AS id, 'a' AS name");
  const type = `SELECT typeof(id) AS type FROM ${parquetFiles(join(lake.folder, added(lake, 1)[0].path))}`;
  expect(await withSharedDatabase((database) => database.run(type))).toEqual([{ type: "BIGINT" }]);

  const { metaData } = lake.actions(0).find((action) => action.metaData);
  lake.writeCommit(2, [{ metaData: { ...metaData, schemaString: metaData.schemaString.replaceAll("true", "false") } }]);
  await expect(mergeDataFile(lake, ITEM, "SELECT 2::BIGINT AS id, NULL::VARCHAR AS name")).rejects.toThrow("NOT NULL");
});
