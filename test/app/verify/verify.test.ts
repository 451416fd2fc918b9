import { expect, test } from "vitest";
import { compareRows } from "../../../src/app/verify/compare-rows.js";
import type { Cell } from "../../../src/model/column.js";
import { runCli } from "../../support/cli.js";
import { ogg } from "../../support/lab.js";
import { ITEM, LoadLab } from "../initial-load/support.js";

const item = (ID: number, NAME: string | null) => ogg("I", ID, { after: { ID, NAME, PRICE: 1.5 } });

test("finds every kind of difference, tells NULL from empty text, and exits with 1", async () => {
  const lab = new LoadLab();
  await lab.load(item(1, "same"), item(2, null), item(3, "extra"), item(4, "twice"));
  const exported = lab.file(
    "items.csv",
    'ID,NAME,PRICE\n1,same,1.50\n2,"",1.5\n4,twice,1.5\n4,twice,1.5\n5,missing,1\n',
  );
  const { code, stdout, stderr } = await runCli(lab.folder, ["verify", ITEM, exported, "--format", "jsonl"]);
  expect(
    stdout
      .trim()
      .split("\n")
      .sort()
      .map((line) => JSON.parse(line)),
  ).toEqual([
    { kind: "different", key: { ID: "2" }, column: "NAME", source: "", target: null },
    { kind: "duplicate", key: { ID: "4" }, source: "2", target: "1" },
    { kind: "extra", key: { ID: "3" } },
    { kind: "missing", key: { ID: "5" } },
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("differs in 4 rows")]);
});

test("says when batches wait, and which columns it could not compare", async () => {
  const lab = new LoadLab();
  await lab.load(item(1, "a"));
  await lab.tryLoad(ogg("U", 2, { after: { ID: 1, NAME: "b", PRICE: "no number" } }));
  expect(await lab.verify({ exports: [lab.file("items.csv", "ID,NAME\n1,b\n")] })).toMatchObject({
    differingRows: 1,
    waitingBatches: 1,
    notCompared: ["PRICE"],
  });
});

test("follows renamed and excluded columns", async () => {
  const lab = new LoadLab({ map: { renameColumns: { ID: "key", NAME: "label" }, excludeColumns: ["PRICE"] } });
  await lab.load(item(1, "a"));
  expect(await lab.differences({ exports: [lab.file("items.csv", "ID,NAME,PRICE\n1,b,secret\n")] })).toEqual([
    { kind: "different", key: { ID: "1" }, column: "NAME", source: "b", target: "a" },
  ]);
});

test("reads equal sides once, in any order, and compares sides that differ throughout by way of the disk", async () => {
  let reads = 0;
  const side = (value: (id: number) => string, order = 1) =>
    async function* (): AsyncIterable<Cell[]> {
      reads++;
      for (let at = 0, id = order > 0 ? 0 : 9999; at < 10_000; at++, id += order) yield [String(id), value(id)];
    };
  const keysOf = async (...sides: [ReturnType<typeof side>, ReturnType<typeof side>]) => {
    const keys: unknown[] = [];
    for await (const { key } of (await compareRows(...sides, 1)).mismatches) keys.push(key[0]);
    return keys;
  };
  expect([await keysOf(side(String), side(String, -1)), reads]).toEqual([[], 2]);

  const long = (letter: string) => side((id) => (id === 7 ? "same" : letter.repeat(1000)));
  const keys = await keysOf(long("a"), long("\n"));
  expect([keys.length, new Set(keys).size, keys.includes("7")]).toEqual([9999, 9999, false]);
});

test("repairs from an export only on the user's word, over the stream's values, and never from an empty one", async () => {
  const lab = new LoadLab();
  await lab.load(item(1, "stale"), item(2, "gone"));
  const exports = [lab.file("items.csv", "ID,NAME,PRICE\n1,fresh,1.5\n3,new,2.25\n")];
  await expect(lab.verify({ exports, repair: true })).rejects.toThrow("undoes the staged changes");
  const empty = [lab.file("none.csv", "ID,NAME,PRICE\n")];
  await expect(lab.verify({ exports: empty, repair: true, yes: true })).rejects.toThrow("no rows");
  expect(await lab.verify({ exports, repair: true, yes: true })).toMatchObject({ repairedRows: 3 });
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  expect((await lab.rows()).map(Object.values).join(" ")).toBe("1,fresh,1.5 3,new,2.25");
});
