import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { FileCache, removeAbandonedCaches } from "../../src/storage/lake/file-cache.js";
import { FolderStore } from "../../src/storage/stores/folder-store.js";
import { scratchFolder } from "../support/scratch.js";

test("the caches of processes that have ended are removed, and no other folder is", async () => {
  const [temp, store] = [scratchFolder(), new FolderStore(scratchFolder())];
  vi.stubEnv("TMPDIR", temp);
  onTestFinished(() => void vi.unstubAllEnvs());
  await new FileCache(100).write(store, "a.parquet", async (file) => writeFileSync(file, "rows") ?? true);
  mkdirSync(join(temp, `stagemerge-cache-${process.ppid}-1-a`));
  mkdirSync(join(temp, "stagemerge-other"));
  const kept = readdirSync(temp);
  for (const pid of [spawnSync("true").pid, process.pid]) mkdirSync(join(temp, `stagemerge-cache-${pid}-1-a`));
  await removeAbandonedCaches();
  expect([kept.length, readdirSync(temp)]).toEqual([3, kept]);
});
