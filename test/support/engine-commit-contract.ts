import { describe, expect, it, type TestOptions } from "vitest";
import { type EngineFactory, ID, NAME, NOTE, put, remove, tableMaker } from "./engine-table.js";

/** The part of `engineContract` about fences and rewrites. */
export function commitContract(open: EngineFactory, variants: TestOptions = {}): void {
  const newTable = tableMaker(open);

  describe("a fence", () => {
    const fence = (version: number, appId = "app") => ({ fence: { appId, version } });

    it("answers a repeat with its first commit, and refuses one that was passed over", async () => {
      const table = await newTable([ID, NAME]);
      const { engine, name } = table;
      const request = await table.request([put("1", "first")], fence(1));
      expect(await engine.committed(name, request.fence)).toBeUndefined();
      const first = await engine.merge(request);
      await table.merge([put("1", "third")], fence(3));
      await table.merge([put("2", "other")], fence(1, "another app"));

      expect(await engine.merge(request)).toEqual(first);
      expect(await engine.committed(name, request.fence)).toEqual(first);
      await expect(table.merge([put("1", "second")], fence(2))).rejects.toMatchObject({ kind: "conflict" });
      expect(await engine.committed(name, fence(2).fence)).toBeUndefined();
      await table.store.delete(request.files.paths[0] as string);
      expect(await engine.merge(request)).toEqual(first);
      expect(await table.rows()).toEqual([
        ["1", "third"],
        ["2", "other"],
      ]);
    });

    it("is committed by a merge that changes no row", variants, async () => {
      const table = await newTable([ID]);
      const commit = await table.merge([remove("1")], fence(1));
      expect(commit).toMatchObject({ version: 1, inserted: 0, updated: 0, deleted: 0 });
      expect(await table.merge([put("1")], fence(1))).toEqual(commit);
      expect(await table.merge([], fence(2))).toMatchObject({ version: 2, inserted: 0 });
      expect(await table.rows()).toEqual([]);
    });
  });

  describe("rewrite", () => {
    it("widens, converts to text, renames, fills and drops", async () => {
      const table = await newTable([ID, { name: "n", type: "decimal(20,10)" }, { name: "b", type: "boolean" }, NOTE]);
      await table.merge([
        put("1", "100", "true", "x"),
        put("2", "-0.0000000001", null, "y"),
        put("3", "0", "false", "z"),
      ]);
      const columns = [
        { name: "id", type: "decimal(38,2)", from: "id" },
        { name: "n", type: "string", from: "n" },
        { name: "flag", type: "string", from: "b" },
        { name: "text", type: "string", fill: "it's \\ ${x}" },
        { name: "bytes", type: "binary", fill: "//8A" },
        { name: "note", type: "date", fill: null },
      ] as const;
      const fence = table.nextFence();
      const commit = await table.engine.rewrite(table.name, [...columns], fence);
      expect(await table.engine.describe(table.name)).toEqual({
        id: commit.tableId,
        version: commit.version,
        fence,
        columns: columns.map(({ name, type }) => ({ name, type })),
      });
      const filled = ["it's \\ ${x}", "//8A", null];
      expect(await table.rows()).toEqual([
        ["1", "100", "true", ...filled],
        ["2", "-0.0000000001", null, ...filled],
        ["3", "0", "false", ...filled],
      ]);
    });

    it("is fenced, and keeps earlier fences and versions", variants, async () => {
      const table = await newTable([ID, NAME, NOTE]);
      const { engine, name } = table;
      const earlier = await table.request([put("1", "a", "x")]);
      await engine.merge(earlier);
      const swap = [
        { ...ID, from: "id" },
        { ...NAME, from: "note" },
        { ...NOTE, from: "name" },
      ];
      const fence = table.nextFence();
      const commit = await engine.rewrite(name, swap, fence);
      expect(await engine.rewrite(name, swap, fence)).toEqual(commit);
      await table.merge([put("2", "b", "y")]);
      expect(await engine.rewrite(name, swap, fence)).toEqual(commit);
      expect(await engine.merge(earlier)).toMatchObject({ version: 1, inserted: 1 });
      expect(await table.rows()).toEqual([
        ["1", "x", "a"],
        ["2", "b", "y"],
      ]);
      expect(await table.lookUp(1, [["1"]], [NAME])).toEqual([["a"]]);
    });

    it("answers a repeated rename, whose old column is gone, with its first commit", variants, async () => {
      const table = await newTable([ID]);
      const fence = table.nextFence();
      const rename = () => table.engine.rewrite(table.name, [{ name: "key", type: "bigint", from: "id" }], fence);
      const commit = await rename();
      expect(await rename()).toEqual(commit);
    });
  });
}
