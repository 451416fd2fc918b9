import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { scratchFolder } from "../../support/scratch.js";

test("the first write removes the drafts that a crash has left, and not another writer's", async () => {
  const root = scratchFolder();
  const drafts = join(root, ".unfinished");
  mkdirSync(drafts);
  for (const name of ["old", "new"]) writeFileSync(join(drafts, name), "rows");
  utimesSync(join(drafts, "old"), 0, 0);
  await new FolderStore(root).put("a", Buffer.from("a"));
  expect(readdirSync(drafts)).toEqual(["new"]);
});
