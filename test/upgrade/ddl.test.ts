import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Lab } from "../support/lab.js";
import { unpack } from "./archive.js";
import { DDL_BATCHES, DDL_FIXTURES, DDL_LATE, DDL_NEXT, DDL_SETTINGS } from "./ddl-story.js";

test.for(DDL_FIXTURES)("$name: the release's truncate and DDL keep their places", async ({ name, recordOf }) => {
  const lab = new Lab(DDL_SETTINGS);
  unpack(name, lab.folder);
  const repeats = DDL_BATCHES.flat().slice(1);
  for (const events of [repeats, DDL_NEXT, DDL_LATE]) await lab.load(...events.map(recordOf));
  const rows = [
    { ID: "3", TITLE: "renamed", QTY: "5" },
    { ID: "4", TITLE: "late", QTY: "5" },
    { ID: "5", TITLE: "new", QTY: "50" },
  ];
  expect(await lab.rows()).toEqual(rows);
  expect(await lab.use((stagemerge) => stagemerge.ddlReports())).toHaveLength(3);

  rmSync(join(lab.folder, "lake"), { recursive: true });
  await lab.use((stagemerge) => stagemerge.remerge("bronze.shop.item"));
  expect(await lab.rows()).toEqual(rows);
});
