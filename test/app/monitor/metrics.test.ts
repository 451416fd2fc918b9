import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { StagemergeError } from "../../../src/model/errors.js";
import { Lab, ogg } from "../../support/lab.js";
import { prerequisite } from "../../support/prerequisite.js";
import { driftIn, insert, keyless, QUICK, recordChecks, watched, which } from "./support.js";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

async function scrapeAfterALoad(): Promise<string> {
  const { load, get, context, untilMetric } = await watched(new Lab({ monitor: QUICK, onBadRecord: "discard" }));
  await recordChecks(context, "item", { equalAt: "2026-03-01T10:00:00.000Z", repairedRows: 3 });
  await recordChecks(context, "log", { drift: driftIn("log") });
  await load(
    insert("ITEM", 1),
    insert("ITEM", 1),
    ogg("U", 2, { after: { ID: 9 } }),
    '{"op_type":"X"}',
    keyless("LOG", 3),
  );
  context.listen({ type: "retrying", error: new StagemergeError("transient", "down") });
  await untilMetric('stagemerge_table_state{table="bronze.shop.log",state="held"} 1');
  await untilMetric('stagemerge_table_state{table="bronze.shop.item",state="quiet"} 1');
  return get("metrics");
}

test("counters follow the worker, and gauges the stage", async () => {
  const scrape = await scrapeAfterALoad();
  for (const line of [
    "staged_batches_total 1",
    "staged_changes_total 4",
    "retries_total 1",
    'merged_changes_total{table="bronze.shop.item",operation="insert"} 1',
    'merged_changes_total{table="bronze.shop.item",operation="update"} 1',
    'repeated_changes_total{table="bronze.shop.item"} 1',
    'missing_rows_total{table="bronze.shop.item"} 1',
    "merge_duration_seconds_count 1",
    'table_state{table="bronze.shop.item",state="held"} 0',
    'table_pending_changes{table="bronze.shop.log"} 1',
    `table_merged_up_to_timestamp_seconds{table="bronze.shop.item"} ${Date.UTC(2026, 2, 1, 9, 0, 2) / 1000}`,
    `table_equal_timestamp_seconds{table="bronze.shop.item"} ${Date.UTC(2026, 2, 1, 10) / 1000}`,
    'table_repaired_rows{table="bronze.shop.item"} 3',
    'table_drifted{table="bronze.shop.item"} 0',
    'table_drifted{table="bronze.shop.log"} 1',
    "discarded_records 1",
  ])
    expect(scrape).toContain(`\nstagemerge_${line}\n`);
  expect(scrape).not.toContain('merged_up_to_timestamp_seconds{table="bronze.shop.log"}');
});

test("the docs name every metric, and the alerts none that is missing", async () => {
  const served = (await scrapeAfterALoad()).match(/(?<=^# TYPE )stagemerge_\w+/gm) ?? [];
  expect(served).toEqual(
    expect.arrayContaining(read("../../../examples/alerts.yml").match(/stagemerge_\w+/g) ?? ["none"]),
  );
  for (const name of served) expect(read("../../../docs/how-to/monitoring.md")).toContain(name);
});

describe.runIf(prerequisite("promtool", which("promtool") !== ""))("promtool", () => {
  const promtool = (args: string[], input?: string) => {
    const { status, stdout, stderr } = spawnSync("promtool", args, {
      cwd: import.meta.dirname,
      input,
      encoding: "utf8",
    });
    expect(status, stdout + stderr).toBe(0);
  };

  test("finds no fault in a scrape", async () => promtool(["check", "metrics"], await scrapeAfterALoad()));

  test("sees each example alert fire, and only when it should", () => promtool(["test", "rules", "alerts.test.yml"]));
});
