import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { hasPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
import { captureLabs } from "./support.js";

const open = captureLabs();

test.skipIf(!hasPostgres)("a worker goes on after another has begun the same initial load just before it", async () => {
  const lab = await open("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
  let announcements = 0;
  // Neither worker commits its announcement until both have prepared one.
  beforeEachWrite(async (path, bytes) => {
    if (!path.startsWith("manifests/") || !Buffer.from(bytes).includes('"snapshot":')) return;
    announcements++;
    await until(() => announcements >= 2);
  });

  const workers = [lab.start(), lab.start()];
  await lab.untilEqual("item");
  expect(lab.notices.join()).toContain("Another process is staging from snapshot too");
  expect(await Promise.all(workers.map(({ stop }) => stop()))).toEqual([{ errors: [] }, { errors: [] }]);
});

test.skipIf(!hasPostgres)(
  "a load ends although the stream commits faster than the load can write or merge a batch",
  async () => {
    const lab = await open("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item DEFAULT VALUES");
    beforeEachWrite(async (path) => {
      // The stream always has its next batch ready, and needs less time for it than the load.
      if (path.startsWith("batches/")) await sleep(path.includes(".rows-") ? 600 : 150);
      if (path.includes("/plans/")) await sleep(400);
    });

    lab.start();
    await until(async () => {
      await lab.sql("INSERT INTO item DEFAULT VALUES");
      expect(lab.notices.join()).toContain("all rows are read");
    });
    await lab.untilEqual("item");
  },
);

function beforeEachWrite(delay: (path: string, bytes: Uint8Array) => Promise<void>): void {
  const { putIfAbsent } = FolderStore.prototype;
  const spy = vi.spyOn(FolderStore.prototype, "putIfAbsent");
  onTestFinished(() => spy.mockRestore());
  spy.mockImplementation(async function (this: FolderStore, path, bytes) {
    await delay(path, bytes);
    return putIfAbsent.call(this, path, bytes);
  });
}
