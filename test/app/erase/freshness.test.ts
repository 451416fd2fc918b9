import { expect, test } from "vitest";
import { insert, TABLE } from "../../pipeline/records.js";
import { Lab } from "../../support/lab.js";

test("an erasure that ends a hold shows in the freshness table", async () => {
  const lab = new Lab({ map: [{ types: { AGE: "int" } }] });
  const states = async () => (await lab.rows("bronze.stagemerge.freshness")).map(({ state }) => state);
  await lab.tryLoad(insert(1, { ID: 1, AGE: 3 }), insert(2, { ID: 2, AGE: "no number" }));
  expect(await states()).toEqual(["held"]);
  await lab.use((stagemerge) => stagemerge.erase(TABLE, { keys: [{ ID: "2" }] }));
  expect(await states()).toEqual(["quiet"]);
});
