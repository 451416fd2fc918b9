import { rmSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { FollowingRowsWriter, noFollowingRows } from "../../../src/app/initial-load/following-rows.js";
import { refuseRepeatedKeys } from "../../../src/app/initial-load/repeated-keys.js";
import type { SettingsInput } from "../../../src/index.js";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import { ExactNumber } from "../../../src/model/values/value.js";
import { Fold } from "../../../src/pipeline/fold/fold.js";
import { BatchWriter } from "../../../src/pipeline/stage/batch-writer.js";
import { OpenBatch } from "../../../src/pipeline/stage/open-batch.js";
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

async function exportOf(lab: LoadLab, query: string): Promise<{ exports: string[] }> {
  const path = join(lab.folder, "SHOP.ITEM.parquet");
  await (await (await DuckDBInstance.create()).connect()).run(`COPY (${query}) TO '${path}'`);
  return { exports: [path] };
}

afterEach(() => vi.restoreAllMocks());

test.each<[string, SettingsInput]>([
  ["a mirror", {}],
  ["soft deletes", { map: { keys: ["ID"], mode: "soft-delete" } }],
  ["an append table", { map: { mode: "append" } }],
  ["Avro and a time zone", { stage: { format: "avro" }, timeZone: "Europe/Berlin" }],
  ["renamed and excluded columns", { map: { keys: ["ID"], renameColumns: { NAME: "TITLE" }, excludeColumns: ["OK"] } }],
])("rows that skip the fold equal the export, and what the fold makes of their batches: %s", async (_, settings) => {
  const skipping = vi.spyOn(Fold.prototype, "insertAll");
  const lab = labWith(settings);
  const source = await exportOf(lab, MIXED);
  expect(await lab.snapshot(source)).toMatchObject([{ state: "loaded", rows: ROWS }]);
  expect(skipping).toHaveBeenCalled();
  if (settings.map?.mode !== "append") expect(await lab.differences(source)).toEqual([]);
  const rows = await lab.rows(ITEM, OWN);
  expect(rows).toHaveLength(ROWS);

  skipping.mockClear();
  rmSync(join(lab.folder, "lake"), { recursive: true });
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  expect(skipping).not.toHaveBeenCalled();
  expect(await lab.rows(ITEM, OWN)).toEqual(rows);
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

test("following rows are spelled as any other image, across blocks", () => {
  const texts = fc.tuple(
    fc.string({ unit: fc.constantFrom(...'a"\\\n\x7fé😀', "\ud83d") }),
    fc.constantFrom(1, 9, 30_000),
  );
  const values = fc.oneof(
    texts.map(([text, times]) => text.repeat(times)),
    fc.constantFrom(null, true, -1.5, new ExactNumber("1.50")),
  );
  const writer = new FollowingRowsWriter([{ name: "A" }, { name: 'é"' }]);
  const property = fc.property(fc.array(fc.tuple(values, values)), (rows) => {
    const following = noFollowingRows();
    for (const [at, row] of rows.entries()) writer.add({ place: `é:${at}`, values: row }, following);
    const written = rows.map((_, at) => [following.places.text(at), following.images.text(at)]);
    expect(written).toEqual(rows.map(([a, b], at) => [`é:${at}`, stringifyExact({ A: a, 'é"': b })]));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
