import { expect, test } from "vitest";
import { summarizeDiscards } from "../../../src/app/health/discard-summary.js";
import { StageRecords } from "../../../src/app/health/stage-records.js";
import { alter, insert } from "../../pipeline/records.js";
import { Lab, ogg } from "../../support/lab.js";

async function storeOf(lab: Lab) {
  return (await (await lab.open()).withEngine()).stage.store;
}

test("DDL needs a person until it is applied, skipped or acknowledged, unless it changes nothing", async () => {
  const lab = new Lab({ ddl: "report", truncates: "ignore" });
  const statements = ["a", "b", "c", "d"].map((name, at) => alter(2 + at, `add (${name} number)`));
  await lab.load(insert(1, { ID: 1 }), ...statements, alter(8, "add constraint c check (id > 0)"), ogg("T", 9));
  const records = new StageRecords(await storeOf(lab));
  const open = async () => (await records.read()).openDdl;
  const [d, c, b, a, ...others] = await open();
  expect([[a, b, c, d].map(({ position }) => position), others]).toEqual([["2", "3", "4", "5"], []]);

  await lab.use((stagemerge) => Promise.all([stagemerge.skipDdl(b.id), stagemerge.acknowledgeDdl([c.id])]));
  await lab.load(statements[1], statements[2]);
  lab.settings = {};
  await lab.load(statements[3]);
  expect(await open()).toEqual([a]);
});

test("a damaged file is shown, and hides no other", async () => {
  const lab = new Lab({ onBadRecord: "discard" });
  await lab.load(ogg("D", 1));
  const store = await storeOf(lab);
  for (const folder of ["discards", "ddl/reports"])
    for (const [name, text] of Object.entries({ cut: "{", empty: "{}", none: "null" }))
      await store.put(`${folder}/${name}.json`, Buffer.from(text));
  const records = new StageRecords(store);
  const causes = async () => (await records.read()).discards.map(({ causes }) => causes[0].cause).sort();
  expect(await causes()).toEqual([
    ...Array(3).fill("a file of discards is damaged"),
    expect.stringContaining("before"),
  ]);
  expect((await records.read()).openDdl.map(({ id }) => id).sort()).toEqual(["cut", "empty", "none"]);

  const restored = { id: "cut", discards: [{ place: "1.jsonl:1", cause: "restored" }] };
  await store.put("discards/cut.json", Buffer.from(JSON.stringify(restored)));
  expect(await causes()).toContain("restored");
});

test.each([
  ['{"table":"SHOP.ITEM","op_type":"I","after":{"ID":', "shop.item"],
  ['{"qual_table": "PDB.SHOP.A\\"B"}', 'pdb.shop.a"b'],
  ['{"schema":{},"payload":{"source":{"connector":"postgresql","db":"d","schema":"s","table":"t"}}}', "s.t"],
  ['{"source":{"connector":"mysql","db":"d","table":"t"}}', "d.t"],
  ["I|SHOP.ITEM|2026-03-01 09:00:00.000000|1", "shop.item"],
  ['{"after":{"HOST":"a.b"}}', undefined],
])("the discard %s is of %s", (record, table) => {
  const { at, causes } = summarizeDiscards({ id: "", discards: [{ place: "", cause: "", record }] }, 0);
  expect([at, causes[0].table]).toEqual(["1970-01-01T00:00:00.000Z", table]);
});
