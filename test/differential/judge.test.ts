import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.js";
import type { Capture, CapturedTable } from "./capture.js";
import { filesWithSecrets, SECRET } from "./leaks.js";
import { CaptureLoad } from "./load-capture.js";
import { roundOf } from "./round.js";

/** Loads one insert of `after`, and compares the table with a source that has the row (1, "a"). */
async function judge(after: object, table: Partial<CapturedTable> = {}) {
  const columns = [
    { name: "id", sql: "integer", family: "number" as const },
    { name: "note", sql: "text", family: "text" as const },
  ];
  const source = { connector: "postgresql", schema: "shop", table: "item", lsn: 1 };
  const item = { name: "item", mode: "mirror" as const, keys: ["id"], rows: [{ id: "1", note: "a" }], writes: 1 };
  const capture: Capture = {
    seed: 0,
    round: roundOf(0),
    variant: { form: "values", typesFrom: "settings", exclusion: "from the start" },
    schema: "shop",
    tables: [{ ...item, columns, everyColumn: columns, retiredRows: [], doubtfulClauses: [], ...table }],
    alterations: [],
    records: [{ key: "null", value: JSON.stringify({ op: "c", source, after }), unwrapped: "" }],
    script: [],
  };
  const folder = scratchFolder();
  const load = new CaptureLoad(capture, folder);
  await load.run();
  return { differences: await load.differences(), staged: await filesWithSecrets(join(folder, ".stagemerge")) };
}

test("wrong rows beside a green status fail, also in a doubtful table", async () => {
  const { differences } = await judge({ id: 1, note: "b" }, { isDoubtful: true });
  expect(differences).toEqual([expect.stringContaining('is "b" for "a"')]);
});

test("a value that should have been excluded is found in the table and in the stage", async () => {
  const { differences, staged } = await judge({ id: 1, note: "a", card: SECRET.repeat(50) });
  expect(differences).toContain("item (mirror): it has an excluded value");
  expect(staged).toContainEqual(expect.stringMatching(/\.parquet$/));
});
