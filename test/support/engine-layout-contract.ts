import { describe, expect, it, type TestOptions } from "vitest";
import type { Column } from "../../src/model/column.js";
import type { RewrittenColumn } from "../../src/model/engine.js";
import { CHANGE_FEED, COLUMN_MAPPING, type TableLayout } from "../../src/model/layout.js";
import { type EngineFactory, ID, NAME, NOTE, put, remove, TestTable, tableMaker } from "./engine-table.js";

const copy = (column: Column, from = column.name): RewrittenColumn => ({ ...column, from });

/** What `Engine` promises of partitions, clustering, properties and column mapping. */
export function layoutContract(open: EngineFactory, variants: TestOptions): void {
  const tableWith = async (columns: Column[], layout: TableLayout): Promise<TestTable> => {
    const { engine, store, name } = await tableMaker(open)();
    await engine.create(name, columns, layout);
    return new TestTable(engine, store, name, columns);
  };

  describe("a partitioned table", () => {
    it("moves a row to another partition, and refuses an empty text until it is partitioned otherwise", async () => {
      const table = await tableWith([ID, NAME, NOTE], { partitionBy: ["name"] });
      const { engine, name } = table;
      await table.merge([put("1", "a/b=%20 é", "x"), put("2", null, "y")]);
      await table.merge([put("1", "c", undefined), put("2", undefined, "z")]);
      await expect(table.merge([put("3", "", "")])).rejects.toMatchObject({
        kind: "engine",
        message: expect.stringContaining("the column name has an empty value"),
        fix: expect.stringContaining("partitionBy"),
      });
      expect(await engine.describe(name)).toMatchObject({ version: 2, partitionBy: ["name"] });

      await engine.rewrite(name, [copy(ID), copy(NAME), copy(NOTE)], table.nextFence(), ["note"]);
      await table.merge([put("3", "", "x")]);
      expect(await engine.describe(name)).toMatchObject({ partitionBy: ["note"] });
      expect(await table.rows()).toEqual([
        ["1", "c", "x"],
        ["2", null, "z"],
        ["3", "", "x"],
      ]);
    });

    it("follows its partition column through a rewrite, and does without it", variants, async () => {
      const table = await tableWith([ID, NAME, NOTE], { partitionBy: ["name"] });
      const { engine, name } = table;
      await table.merge([put("1", "a", "")]);
      const refused = engine.rewrite(name, [copy(ID), copy(NAME), copy(NOTE)], table.nextFence(), ["note"]);
      await expect(refused).rejects.toThrow("empty value");
      await engine.rewrite(name, [copy(ID), copy({ ...NAME, name: "title" }, "name"), copy(NOTE)], table.nextFence());
      expect(await engine.describe(name)).toMatchObject({ partitionBy: ["title"] });
      expect(await table.rows()).toEqual([["1", "a", ""]]);
      await engine.rewrite(name, [copy(ID), copy(NOTE)], table.nextFence());
      expect(await engine.describe(name)).not.toHaveProperty("partitionBy");
    });
  });

  describe("a table's layout", () => {
    it("changes once, however often that is asked", variants, async () => {
      const { engine, name } = await tableWith([ID, NAME], { clusterBy: ["id"], properties: { team: "it's" } });
      const change = { clusterBy: ["name", "id"], properties: { [CHANGE_FEED]: "true", [COLUMN_MAPPING]: "name" } };
      await engine.addColumns(name, [], change);
      const changed = await engine.describe(name);
      expect(changed).toMatchObject({ clusterBy: ["name", "id"], hasChangeFeed: true, mapsColumns: true });
      await engine.addColumns(name, [], change);
      expect(await engine.describe(name)).toEqual(changed);

      await engine.addColumns(name, [], { clusterBy: [], properties: { [CHANGE_FEED]: null } });
      expect(await engine.describe(name)).toMatchObject({ clusterBy: [], mapsColumns: true });
      expect(await engine.describe(name)).not.toHaveProperty("hasChangeFeed");
    });
  });

  describe("a table with column mapping and a change feed", () => {
    const properties = { [CHANGE_FEED]: "true", [COLUMN_MAPPING]: "name" };
    const TITLE: Column = { name: "ti.tle", type: "string" };

    it("renames a column and adds one of its old name once, and keeps the version before", async () => {
      const table = await tableWith([ID, NAME], { properties });
      const { engine, name } = table;
      const { version, tableId } = await table.merge([put("1", "a")]);
      const [columns, fence] = [[copy(ID), copy(TITLE, "name"), { ...NAME, fill: "new" }], table.nextFence()];
      const commit = await engine.rewrite(name, columns, fence);
      expect(commit.tableId).toBe(tableId);
      expect(await engine.rewrite(name, columns, fence)).toEqual(commit);
      expect(await engine.describe(name)).toMatchObject({ version: commit.version, fence, columns: [ID, TITLE, NAME] });
      expect(await table.rows()).toEqual([["1", "a", "new"]]);
      expect(await table.lookUp(version, [["1"]], [NAME])).toEqual([["a"]]);
    });

    it("takes a rename of an empty table, which a stale worker does not repeat", variants, async () => {
      const table = await tableWith([ID, NAME], { properties, clusterBy: ["name", "id"] });
      const { engine, name } = table;
      const [columns, fence] = [[copy(ID), copy(NOTE, "name")], table.nextFence()];
      const commit = await engine.rewrite(name, columns, fence);
      expect(await engine.describe(name)).toMatchObject({ clusterBy: ["note", "id"] });
      await engine.rewrite(name, [copy(ID), copy(NAME, "note"), { ...TITLE, fill: "x" }], table.nextFence());
      expect(await engine.rewrite(name, columns, fence)).toEqual(commit);
      expect((await engine.describe(name))?.columns).toEqual([ID, NAME, TITLE]);
    });

    it("keeps both when a column is widened or removed", variants, async () => {
      const table = await tableWith([ID, NAME, NOTE], { properties });
      const { engine, name } = table;
      await table.merge([put("1", "a", "x"), put("2", "b", "y")]);
      const columns: Column[] = [{ name: "id", type: "decimal(30,2)" }, NOTE];
      await engine.rewrite(name, [copy(columns[0] as Column), copy(NOTE)], table.nextFence());
      expect(await engine.describe(name)).toMatchObject({ columns, hasChangeFeed: true, mapsColumns: true });
      await table.merge([remove("2", null)], { columns });
      expect(await table.rows()).toEqual([["1", "x"]]);
    });
  });
}
