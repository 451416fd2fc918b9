import { expect, test } from "vitest";
import { insert, until, WorkerLab } from "../../support/worker.js";

test("`run` serves its metrics, and leaves freshness up to date when it stops", async () => {
  const lab = new WorkerLab({ monitor: {} });
  const worker = lab.spawn();
  const url = () => worker.log.map(({ msg }) => /^Status page: (.*)/.exec(msg)?.[1]).find(Boolean);
  await until(() => expect(url(), JSON.stringify(worker.log)).toBeDefined());
  lab.drop("a.jsonl", insert(1), insert(2));
  const merged = 'stagemerge_merged_changes_total{table="bronze.shop.item",operation="insert"} 2';
  await until(async () => (await (await fetch(`${url()}metrics`)).text()).includes(merged));
  expect(await worker.signal("SIGTERM").exited).toBe(0);
  expect(await lab.rows("bronze.stagemerge.freshness")).toMatchObject([
    { state: "stale", outage: "The worker is stopped", merged_position: "2" },
  ]);
});
