import { describe, expect, it, type TestOptions } from "vitest";
import type { Column } from "../../src/model/column.js";
import { commitContract } from "./engine-commit-contract.js";
import { layoutContract } from "./engine-layout-contract.js";
import { type EngineFactory, ID, NAME, NOTE, put, remove, TestTable, tableMaker } from "./engine-table.js";
import { typeContract } from "./engine-type-contract.js";

/**
 * What `Engine` promises, as tests that every engine must pass. `open` is called once for each test.
 * `variants` are the options of the tests that a slow engine may leave to `npm run test:all`.
 */
export function engineContract(open: EngineFactory, variants: TestOptions = {}): void {
  const newTable = tableMaker(open);
  typeContract(open, variants);
  commitContract(open, variants);
  layoutContract(open, variants);

  describe("tables", () => {
    it("are created once, and gain only the columns that they lack", async () => {
      const table = await newTable();
      const { engine, name } = table;
      expect(await engine.describe(name)).toBeUndefined();
      await engine.create(name, [ID]);
      const created = await engine.describe(name);
      expect(created).toEqual({ id: expect.stringMatching(/.{8}/), version: 0, columns: [ID] });

      await engine.create(name, [NOTE]);
      await engine.addColumns(name, [ID, NAME]);
      await engine.addColumns(name, [NAME]);
      expect(await engine.describe(name)).toEqual({ id: created?.id, version: 1, columns: [ID, NAME] });
    });

    it("keep odd column names", async () => {
      const names = ["a.b", "tick`s", "$price#", "größe名", "select", "t", "s", "c1", "deleted", "absent", `it's"`];
      const columns = names.map((name): Column => ({ name, type: "string" }));
      const table = await newTable(columns);
      await table.merge([put(...names)]);
      await table.merge([put("a.b", undefined, ...names.slice(2).map(() => "new"))]);
      expect((await table.engine.describe(table.name))?.columns).toEqual(columns);
      expect(await table.rows()).toEqual([["a.b", "tick`s", ...names.slice(2).map(() => "new")]]);
    });
  });

  describe("merge", () => {
    it("inserts, updates, deletes and counts, keeping what is absent", async () => {
      const table = await newTable([ID, NAME, NOTE]);
      await table.merge([put("1", "a", "x"), put("2", "b", "y"), put("3", "c", "z"), put("4", "d", "w")]);
      const commit = await table.merge([
        put("1", undefined, null),
        put("2", "B", undefined),
        remove("3"),
        put("5", undefined, "v"),
        remove("6"),
      ]);
      const tableId = (await table.engine.describe(table.name))?.id;
      expect(commit).toEqual({ tableId, version: 2, inserted: 1, updated: 2, deleted: 1 });
      expect(await table.rows()).toEqual([
        ["1", "a", null],
        ["2", "B", "y"],
        ["4", "d", "w"],
        ["5", null, "v"],
      ]);
    });

    it("leaves alone the columns that the files lack, and reads every file", async () => {
      const table = await newTable([ID, NAME, NOTE]);
      await table.merge([put("1", "a", "x")]);
      await table.merge([put("X", "1"), put("Y", "2")], {
        columns: [NOTE, ID],
        keys: [{ name: "id", hasNull: false }],
        rowsPerFile: 1,
      });
      expect(await table.rows()).toEqual([
        ["1", "a", "X"],
        ["2", null, "Y"],
      ]);
    });

    it("finds a long key that begins as the range does, and has an emoji where file statistics are cut", async () => {
      const table = await newTable([NAME, NOTE]);
      const start = "k".repeat(31);
      await table.merge([put(`${start}😀😀`, "old")]);
      const keys = [{ name: "name", hasNull: false, range: { low: `${start}z`, high: `${start}😀😀` } }];
      const commit = await table.merge([put(`${start}z`, "new"), put(`${start}😀😀`, "new")], { keys });
      expect(commit).toMatchObject({ inserted: 1, updated: 1 });
    });

    it("matches NULL in a key, also beside a range", async () => {
      const table = await newTable([ID, NAME, NOTE]);
      const keys = [
        { name: "id", hasNull: true, range: { low: "1", high: "1" } },
        { name: "name", hasNull: true },
      ];
      await table.merge([put(null, null, "a"), put(null, "n", "b")], { keys });
      await table.merge([put(null, null, "A"), remove(null, "n"), put("1", null, "c")], { keys });
      expect(await table.rows()).toEqual([
        ["1", null, "c"],
        [null, null, "A"],
      ]);
    });

    it("deletes the other rows, outside the range too, and all rows when there are no files", async () => {
      const table = await newTable([ID, NAME]);
      await table.merge([put("1", "a"), put("2", "b"), put("9", "c")]);
      const keys = [{ name: "id", hasNull: false, range: { low: "2", high: "3" } }];
      const commit = await table.merge([put("2", "B"), put("3", "C")], { keys, others: { action: "delete" } });
      expect(commit).toMatchObject({ inserted: 1, updated: 1, deleted: 2 });
      expect(await table.rows()).toEqual([
        ["2", "B"],
        ["3", "C"],
      ]);
      expect(await table.merge([], { others: { action: "delete" } })).toMatchObject({ deleted: 2 });
      expect(await table.rows()).toEqual([]);
    });

    it("flags or closes the other rows that need it", async () => {
      const [early, at, late] = ["01", "02", "03"].map((day) => `2026-03-${day}T00:00:00.000001Z`) as [
        string,
        string,
        string,
      ];
      const table = await newTable([ID, { name: "gone", type: "boolean" }, { name: "until", type: "timestamp" }]);
      await table.merge([put("1", null, null), put("2", "false", late), put("3", "true", early)]);
      const flagged = await table.merge([put("4", "false", at)], { others: { action: "flag", column: "gone" } });
      const closed = await table.merge([], { others: { action: "close", column: "until", at } });
      const moved = await table.merge([], { others: { action: "close", column: "until", at, replaces: [late] } });
      expect([flagged.updated, closed.updated, moved.updated]).toEqual([2, 1, 1]);
      expect(await table.rows()).toEqual([
        ["1", "true", at],
        ["2", "true", at],
        ["3", "true", early],
        ["4", "false", at],
      ]);
    });

    it("changes nothing if a staged file is missing", async () => {
      const table = await newTable([ID]);
      const request = await table.request([put("1"), put("2")], { rowsPerFile: 1 });
      await table.store.delete(request.files.paths[0] as string);
      await expect(table.engine.merge(request)).rejects.toMatchObject({ name: "StagemergeError" });
      expect((await table.engine.describe(table.name))?.version).toBe(0);
    });

    it("keeps apart the fences of tables that merge at once", variants, async () => {
      const { engine, store, name } = await newTable();
      const tables = [1, 2, 3].map((n) => new TestTable(engine, store, `spark_catalog.${name.slice(-10)}.t${n}`, [ID]));
      const rows = tables.map(async (table, index) => {
        await engine.create(table.name, [ID]);
        await table.merge([put(String(index))], { fence: { appId: "app", version: 9 - index } });
        return table.rows();
      });
      expect(await Promise.all(rows)).toEqual([[["0"]], [["1"]], [["2"]]]);
    });
  });

  it("looks up rows as they were at a version, which maintenance keeps", async () => {
    const since = new Date(Date.now() - 60_000);
    const table = await newTable([ID, NAME, NOTE]);
    const keys = [
      { name: "id", hasNull: true },
      { name: "name", hasNull: false },
    ];
    const { version } = await table.merge(
      [put("1", "a", "x"), put("1", "b", "y"), put(null, "c", "z"), put("2", "d", "w")],
      { keys },
    );
    await table.merge([], { others: { action: "delete" } });
    await table.engine.maintain(table.name, since);
    const found = await table.lookUp(version, [["1"], [null], ["7"]], [NOTE, ID]);
    expect(found?.sort()).toEqual([
      ["x", "1"],
      ["y", "1"],
      ["z", null],
    ]);
    expect(await table.lookUp(version + 1, [["1"]], [NOTE])).toEqual([]);
    expect(await table.lookUp(version + 99, [["1"]], [NOTE])).toBeUndefined();
  });

  it("refuses faulty SQL, and goes on after it and after a result left half read", async () => {
    const table = await newTable([ID]);
    await table.merge([put("1"), put("2")]);
    await expect(table.engine.query(`SELECT nothing_so_named FROM ${table.name}`)).rejects.toMatchObject({
      kind: "engine",
      message: expect.stringContaining("nothing_so_named"),
    });
    for await (const _ of (await table.engine.query(`SELECT * FROM ${table.name};`)).rows) break;
    expect(await table.rows()).toEqual([["1"], ["2"]]);
  });
}
