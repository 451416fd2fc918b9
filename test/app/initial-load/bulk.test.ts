import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterEach, expect, type MockInstance, test, vi } from "vitest";
import { refuseRepeatedKeys } from "../../../src/app/initial-load/repeated-keys.js";
import { listChanges } from "../../../src/app/operations/batches.js";
import type { SettingsInput } from "../../../src/index.js";
import { LoadedMerge } from "../../../src/pipeline/commit/loaded-merge.js";
import { removeOldBatches } from "../../../src/pipeline/commit/retention/retention.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { BatchWriter } from "../../../src/pipeline/stage/batch-writer.js";
import { OpenBatch } from "../../../src/pipeline/stage/open-batch.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { ogg } from "../../support/lab.js";
import { ITEM, LoadLab } from "./support.js";

const ROWS = 3000;
const OWN = ["_cdc_op", "_cdc_position", "_cdc_time", "_cdc_deleted", "_cdc_change_id"];

/** The keys are not in order, and BIG outgrows a bigint late. */
const MIXED = `SELECT (n * 7919) % ${ROWS} AS ID, nullif('é"\\' || chr(10) || n, 'é"\\' || chr(10) || '5') AS NAME,
  (n / 8)::DECIMAL(12,3) AS PRICE, n / 7 AS RATIO, n % 2 = 0 AS OK, DATE '1969-12-25' + n::INT AS DAY,
  TIMESTAMP '2026-03-01 09:15:02.5' + to_seconds(n) AS MADE, n::VARCHAR::BLOB AS RAW,
  if(n = ${ROWS - 5}, 18446744073709551615, n)::UBIGINT AS BIG FROM range(${ROWS}) AS numbers(n)`;

/** Several batches, and more than one merge. */
function labWith(settings: SettingsInput = {}): LoadLab {
  const stage = { maxBytes: "150KB", ...settings.stage };
  return new LoadLab({ merge: { maxBytes: "400KB" }, map: { keys: ["ID"] }, ...settings, stage });
}

async function exportOf(lab: LoadLab, query: string, name = "SHOP.ITEM"): Promise<{ exports: string[] }> {
  const path = join(lab.folder, `${name}.parquet`);
  await (await (await DuckDBInstance.create()).connect()).run(`COPY (${query}) TO '${path}'`);
  return { exports: [path] };
}

function rowsFiles(lab: LoadLab): string[] {
  const batches = join(lab.folder, ".stagemerge", "batches");
  const paths = readdirSync(batches, { recursive: true, encoding: "utf8" });
  return paths.filter((path) => path.includes(".rows-")).map((path) => join(batches, path));
}

/** How many rows have skipped the fold. */
function rowsWritten({ mock }: MockInstance<LoadedMerge["writeInto"]>): number {
  return mock.settledResults.reduce((sum, { type, value }) => sum + (type === "fulfilled" ? value.rowCount : 0), 0);
}

afterEach(() => vi.restoreAllMocks());

test.each<[string, SettingsInput]>([
  ["a mirror", {}],
  ["soft deletes", { map: { keys: ["ID"], mode: "soft-delete" } }],
  ["an append table", { map: { mode: "append" } }],
  ["partitions and a feed", { map: { keys: ["ID"], partitionBy: ["OK"], changeFeed: true } }],
  ["column mapping", { map: { keys: ["ID"], tableProperties: { "delta.columnMapping.mode": "name" } } }],
  ["a time zone", { timeZone: "Europe/Berlin" }],
  ["renamed and excluded columns", { map: { keys: ["ID"], renameColumns: { NAME: "TITLE" }, excludeColumns: ["OK"] } }],
])("rows that skip the fold equal the export, and what the fold makes of their batches: %s", async (_, settings) => {
  const skipping = vi.spyOn(LoadedMerge.prototype, "writeInto");
  const lab = labWith(settings);
  const source = await exportOf(lab, MIXED);
  expect(await lab.snapshot(source)).toMatchObject([{ state: "loaded", rows: ROWS }]);
  expect(rowsWritten(skipping)).toBe(ROWS);
  if (settings.map?.mode !== "append") expect(await lab.differences(source)).toEqual([]);
  const rows = await lab.rows(ITEM, OWN);
  expect(rows).toHaveLength(ROWS);

  skipping.mockClear();
  rmSync(join(lab.folder, "lake"), { recursive: true });
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  expect(skipping).not.toHaveBeenCalled();
  expect(await lab.rows(ITEM, OWN)).toEqual(rows);
});

test.each<[string, SettingsInput, string]>([
  ["batch files in Avro", { stage: { format: "avro" } }, MIXED],
  ["a history", { map: { keys: ["ID"], mode: "history" } }, MIXED],
  ["a type without a cast", { map: { keys: ["ID"], types: { PRICE: "string" } } }, MIXED],
  ["nested values", {}, `SELECT range AS ID, [range, NULL] AS LIST, {'a': 1.50} AS PAIR FROM range(${ROWS})`],
  [
    "a column with the name of DuckDB's row numbers",
    {},
    `SELECT range AS ID, 7 AS file_row_number FROM range(${ROWS})`,
  ],
  [
    "columns with the staged names",
    {},
    `SELECT 1 AS c1, range AS ID, 'x' AS c0, 2 AS line_offset, 3 AS "7" FROM range(${ROWS})`,
  ],
])("the table equals its export: %s", async (_, settings, query) => {
  const lab = labWith(settings);
  const source = await exportOf(lab, query);
  await lab.snapshot(source);
  expect(await lab.verify(source)).toMatchObject({ targetRows: ROWS, differences: [] });
});

test("a CSV export skips the fold, and a message names a row's own line", async () => {
  const skipping = vi.spyOn(LoadedMerge.prototype, "writeInto");
  const lab = labWith({ map: { keys: ["ID"], types: { ID: "bigint", PRICE: "decimal(6,2)", MADE: "timestamp" } } });
  const lines = Array.from({ length: ROWS }, (_, id) => `${id};"two\nlines";${id},50;01-MAR-2026 09.15.02.000 PM`);
  const path = lab.file("SHOP.ITEM.csv", ["ID;NAME;PRICE;MADE", ...lines, "-1;x;0,125;"].join("\n"));
  const { errors } = await lab.trySnapshot({ exports: [path] });
  expect(errors[0]?.message).toContain(`0.125 at ${path}:${2 * ROWS + 2} has 3 digits after the point`);
  const rows = await lab.rows();
  expect(rowsWritten(skipping)).toBe(rows.length);
  expect(rows[1500]).toEqual({ ID: "1500", NAME: "two\nlines", PRICE: "1500.5", MADE: "2026-03-01T21:15:02.000000Z" });
});

test("the batches list each row of many small files with its own place and image, and without excluded columns", async () => {
  const lab = labWith({ map: { keys: ["ID"], excludeColumns: ["PIN"], renameColumns: { NAME: "TITLE" } } });
  mkdirSync(join(lab.folder, "SHOP.ITEM"));
  const expected: object[] = [];
  for (const part of [0, 1, 2]) {
    const query = `SELECT ${part * 1000} + range AS ID, 'secret' AS PIN, '"' || range AS NAME, 'nan'::DOUBLE AS RATIO,
      TIMESTAMP '2026-03-01 09:15:02.5' AS MADE FROM range(400)`;
    const [path] = (await exportOf(lab, query, `SHOP.ITEM/part-${part}`)).exports;
    for (let row = 0; row < 400; row++) {
      const after = JSON.stringify({
        ID: part * 1000 + row,
        TITLE: `"${row}`,
        RATIO: "NaN",
        MADE: "2026-03-01 09:15:02.5",
      });
      expected.push({ place: `${path}, row ${row + 1}`, after });
    }
  }
  await lab.snapshot({ exports: [join(lab.folder, "SHOP.ITEM")] });
  const listed: object[] = [];
  await lab.use(async ({ context }) => {
    for await (const { operation, place, after } of listChanges(context.stage, { table: ITEM }))
      if (operation === "insert") listed.push({ place, after });
  });
  expect(listed).toEqual(expected);
  expect(rowsFiles(lab).length).toBeGreaterThan(1);
  for (const path of rowsFiles(lab)) expect(readFileSync(path).includes("secret")).toBe(false);
});

test.each(["manifests/", "/plans/", "/done/"])(
  "a load that crashes before it writes to %s appends each row once",
  async (folder) => {
    const lab = labWith({ map: { mode: "append" } });
    const source = await exportOf(lab, `SELECT range AS ID FROM range(${ROWS})`);
    const { putIfAbsent } = FolderStore.prototype;
    let writes = 0;
    vi.spyOn(FolderStore.prototype, "putIfAbsent").mockImplementation(async function (path, bytes) {
      if (path.includes(folder) && ++writes >= 3) throw new Error("crash");
      return putIfAbsent.call(this, path, bytes);
    });
    await expect(lab.snapshot(source)).rejects.toThrow("crash");
    vi.restoreAllMocks();
    await lab.snapshot(source);
    expect((await lab.rows()).map(({ ID }) => Number(ID))).toEqual([...Array(ROWS).keys()]);
  },
);

test("a damaged file of rows holds its table, and retention removes such files", async () => {
  const lab = labWith();
  const source = await exportOf(lab, MIXED);
  await lab.snapshotPart(1, source);
  await lab.use((stagemerge) => stagemerge.pause(ITEM));
  await lab.snapshot(source);
  const path = rowsFiles(lab).sort().at(-1) as string;
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.subarray(1));
  await lab.use((stagemerge) => stagemerge.resume(ITEM));
  expect((await lab.trySnapshot(source)).errors[0]?.message).toContain("its checksum does not match");

  writeFileSync(path, bytes);
  await lab.snapshot(source);
  expect(await lab.verify(source)).toMatchObject({ targetRows: ROWS, differences: [] });
  await lab.use(({ context: { stage } }) =>
    removeOldBatches(stage, new TableLog(stage.store, ITEM), new Date(Date.now() + 1000)),
  );
  expect(rowsFiles(lab)).toEqual([]);
});

test.each(["parquet", "csv"])("a large array far down in a %s export is remembered", async (format) => {
  const lab = labWith({ map: { keys: ["ID"], types: { ID: "bigint", TAGS: "string", NOTE: "string" } } });
  const path = join(lab.folder, `SHOP.ITEM.${format}`);
  const query = `SELECT range AS ID, if(range = 2222, range(32)::VARCHAR, '[]') AS TAGS, '[' || repeat('a,', 40) AS NOTE FROM range(${ROWS})`;
  await (await (await DuckDBInstance.create()).connect()).run(`COPY (${query}) TO '${path}'`);
  await lab.snapshot({ exports: [path] });
  const { heads } = await lab.use(({ context }) => context.stage.newest());
  expect(heads[ITEM]).toMatchObject({ counts: { insert: ROWS } });
  expect(heads[ITEM]?.traits).toEqual({ TAGS: "large arrays" });
});

test.each([
  ["that rise until then", "range"],
  ["in no order", `(range * 7919) % ${ROWS}`],
  ["that are NULL", "nullif(range, 17)"],
])("a repeat is refused among keys %s", async (kind, id) => {
  const lab = labWith({ map: { keys: ["PART", "ID"] } });
  const again = kind === "that are NULL" ? "NULL" : "17";
  const source = await exportOf(lab, `SELECT 1 AS PART, ${id} AS ID FROM range(${ROWS}) UNION ALL SELECT 1, ${again}`);
  await expect(lab.snapshot(source)).rejects.toThrow(`row ${ROWS + 1}: a second row has the key PART, ID = 1,`);
});

test("a load that is stopped goes on with the next row", async () => {
  const lab = labWith({ map: { mode: "append" } });
  const source = await exportOf(lab, `SELECT range AS ID FROM range(${ROWS})`);
  const [part] = await lab.snapshotPart(1, source);
  expect([part.state, (await lab.rows()).length]).toEqual(["unfinished", part.rows]);
  await lab.snapshot(source);
  expect((await lab.rows()).map(({ ID }) => Number(ID))).toEqual([...Array(ROWS).keys()]);
});

test("a batch of loaded rows is ranked again, whole, when another writer commits first", async () => {
  const lab = labWith();
  const source = await exportOf(lab, MIXED);
  const { commit } = BatchWriter.prototype;
  vi.spyOn(BatchWriter.prototype, "commit").mockImplementation(async function (...parts) {
    await this.stage.amend(() => {});
    return commit.apply(this, parts);
  });
  const rebases = vi.spyOn(OpenBatch.prototype, "rebase");
  await lab.snapshot(source);
  expect(rebases).toHaveBeenCalled();
  expect(await lab.verify(source)).toMatchObject({ targetRows: ROWS, differences: [] });
});

test("changes that were merged before an export, and after it, stand over its rows", async () => {
  const lab = labWith();
  await lab.load(ogg("U", 2, { after: { ID: 2500, QTY: -1 } }), ogg("D", 3, { before: { ID: 9 } }));
  await lab.snapshot(await exportOf(lab, `SELECT range AS ID, 'old' AS NAME, 1 AS QTY FROM range(${ROWS})`));
  await lab.load(ogg("U", 1, { before: { ID: 7 }, after: { ID: -7 } }));
  const rows = await lab.rows();
  expect(rows).toHaveLength(ROWS - 1);
  expect(rows.filter(({ ID }) => ["-7", "7", "9", "2500"].includes(ID))).toEqual([
    { ID: "-7", NAME: "old", QTY: "1" },
    { ID: "2500", NAME: "old", QTY: "-1" },
  ]);
});

test("two rows whose keys become equal in their column's type make one row", async () => {
  const lab = labWith({ map: { keys: ["ID"], types: { ID: "bigint" } } });
  await lab.snapshot(await exportOf(lab, "FROM (VALUES ('1', 'a'), ('2', 'b'), ('2.0', 'c')) AS rows(ID, NAME)"));
  expect(await lab.rows()).toEqual([
    { ID: "1", NAME: "a" },
    { ID: "2", NAME: "c" },
  ]);
});

test("a value that does not fit is named by its row, and `release` sets only that row aside", async () => {
  const lab = labWith({ map: { keys: ["ID"], types: { QTY: "int" } } });
  const query = `SELECT range AS ID, if(range = 1234, 'many', '1') AS QTY FROM range(${ROWS})`;
  const source = await exportOf(lab, query);
  const { errors } = await lab.trySnapshot(source);
  expect(errors[0]?.message).toContain(`"many" at ${source.exports[0]}, row 1235 `);
  await lab.use((stagemerge) => stagemerge.release(ITEM));
  await lab.load();
  expect(await lab.rows()).toHaveLength(ROWS - 1);
});

test("a repeated key is found among more rows than stay in memory", async () => {
  const source = (lastKey: number) => ({
    columns: [{ name: "ID" }],
    async *read() {
      for (let first = 0; first < 1_100_000; first += 10_000)
        yield Array.from({ length: 10_000 }, (_, at) => ({ place: "early", values: [first + at] }));
      yield [{ place: "the end", values: [lastKey] }];
    },
  });
  const { signal } = new AbortController();
  await expect(refuseRepeatedKeys(source(-1), ["ID"], signal)).resolves.toBeUndefined();
  await expect(refuseRepeatedKeys(source(17), ["ID"], signal)).rejects.toThrow(
    "the end: a second row has the key ID = 17",
  );
});
