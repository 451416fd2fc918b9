import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Freshness, publishFreshness } from "../../../src/app/health/freshness/freshness.js";
import { status } from "../../../src/app/operations/status.js";
import type { SettingsInput } from "../../../src/index.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { SessionPool } from "../../../src/targets/spark/session-pool.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { queryRows } from "../../support/engine-table.js";
import { startGateway } from "../../support/gateway.js";
import { Lab } from "../../support/lab.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { unpack } from "../../upgrade/archive.js";
import { driftIn, insert, keyless, LONG_POLL, notices, QUICK, recordChecks, watched } from "../monitor/support.js";

const FRESHNESS = "bronze.stagemerge.freshness";

/** The query of docs/how-to/monitoring.md, which is the same on both engines. */
const question = (table = FRESHNESS) => `
  SELECT table_name, CASE WHEN worker_until > current_timestamp THEN state ELSE 'no worker' END AS state,
         merged_up_to, merged_position, pending_changes
  FROM ${table} ORDER BY table_name`;

const ask = (lab: Lab, sql = question()) => lab.use(async (s) => queryRows((await s.withEngine()).engine, sql));
const publish = (lab: Lab) => lab.use(async (stagemerge) => publishFreshness(await stagemerge.withEngine()));
const folderOf = (lab: Lab) => join(lab.folder, "lake/bronze/stagemerge/freshness");
const filesIn = (folder: string) => readdirSync(folder, { recursive: true });

/** As a worker does over time, and enough of them that the oldest are removed. */
async function heartbeats(lab: Lab, count: number): Promise<void> {
  const { context } = await lab.open();
  const tables = await status(context);
  const until = Date.now() + 3_600_000;
  for (let beat = 0; beat < count; beat++) {
    const health = { services: [], tables, workerUntil: new Date(until + beat).toISOString() };
    await Freshness.of(context)?.publish(() => health, Date.now());
  }
}

/** Copies in the freshness table that version 0.1.0 made for another stage. */
function copyReleasedTable(to: string): void {
  const released = scratchFolder();
  unpack("goldengate", released);
  cpSync(join(released, "lake/bronze/stagemerge/freshness"), to, { recursive: true });
}

describe("on the embedded engine", () => {
  test("tells each state while a worker runs", async () => {
    const lab = new Lab({ monitor: QUICK });
    const { load, context } = await watched(lab);
    await load(insert("A", 1), keyless("B", 2), insert("C", 3), insert("D", 4));
    await new TableLog(context.stage.store, "bronze.shop.c").setPaused(true);
    vi.spyOn(context.engine, "merge").mockRejectedValue(new Error("down"));
    await expect(load(insert("D", 5))).rejects.toThrow("down");
    context.listen({ type: "staged", batch: 2, changes: 1, tables: [] });
    await expect
      .poll(() => ask(lab), LONG_POLL)
      .toEqual([
        ["bronze.shop.a", "quiet", "2026-03-01T09:00:01.000000Z", "1", "0"],
        ["bronze.shop.b", "held", null, null, "1"],
        ["bronze.shop.c", "paused", "2026-03-01T09:00:03.000000Z", "3", "0"],
        ["bronze.shop.d", "behind", "2026-03-01T09:00:04.000000Z", "4", "1"],
      ]);
    const waiting = await ask(lab, `SELECT table_name FROM ${FRESHNESS} WHERE waiting_since <= checked_at ORDER BY 1`);
    expect(waiting.flat()).toEqual(["bronze.shop.b", "bronze.shop.d"]);
  });

  test("tells that no worker is alive as soon as the last one has stopped", async () => {
    const lab = new Lab({ monitor: QUICK });
    await lab.load(insert("A", 1));
    const state = () => ask(lab, `SELECT state, worker_until > current_timestamp, outage FROM ${FRESHNESS}`);
    const [first, second] = [await watched(lab), await watched(lab)];
    await expect.poll(state, LONG_POLL).toEqual([["quiet", "true", null]]);
    await first.stop("stopped");
    await expect.poll(state, LONG_POLL).toEqual([["quiet", "true", null]]);
    await second.stop("stopped");
    expect(await state()).toEqual([["stale", "false", "The worker is stopped"]]);
    await (await watched(lab)).stop("finished");
    expect(await state()).toEqual([["quiet", "false", null]]);
  });

  test("a command makes no promise, keeps a worker's, and writes only what is new", async () => {
    const lab = new Lab();
    await lab.load(insert("A", 1));
    await publish(lab);
    expect((await ask(lab))[0]?.[1]).toBe("no worker");
    await heartbeats(lab, 1);
    await lab.load(insert("A", 2));
    await publish(lab);
    expect((await ask(lab))[0]?.slice(1, 3)).toEqual(["quiet", "2026-03-01T09:00:02.000000Z"]);
    const files = filesIn(folderOf(lab));
    await publish(lab);
    expect(filesIn(folderOf(lab))).toEqual(files);
  });

  test("stays small and readable under racing workers", async () => {
    const lab = new Lab();
    await lab.load(insert("A", 1));
    await Promise.all([heartbeats(lab, 40), heartbeats(lab, 40)]);
    await heartbeats(lab, 25);
    expect(notices(lab)).toEqual([]);
    expect(filesIn(folderOf(lab)).length).toBeLessThan(46);
    expect(await ask(lab)).toHaveLength(1);
    if (hasDeltaRs) {
      const python = "say(DeltaTable(folder).to_pyarrow_table()['state'].to_pylist())";
      expect(await deltaRs(folderOf(lab), python)).toEqual([["quiet"]]);
    }
  });

  test("two stages in one lake keep each other's rows", async () => {
    const first = new Lab();
    const second = new Lab({ lake: join(first.folder, "lake") });
    await first.load(insert("A", 1));
    await second.load(insert("B", 1));
    await publish(first);
    await publish(second);
    expect((await ask(first)).map(([table]) => table)).toEqual(["bronze.shop.a", "bronze.shop.b"]);
  });

  test("tells when a table was found equal, and its drift without the keys", async () => {
    const lab = new Lab();
    const { context } = await lab.open();
    await recordChecks(context, "a", { equalAt: "2026-03-01T10:00:00.000Z", repairedRows: 2, drift: driftIn("a") });
    await lab.load(insert("A", 1));
    const [row] = await lab.rows(FRESHNESS);
    expect(row).toMatchObject({
      state: "drifted",
      equal_at: "2026-03-01T10:00:00.000000Z",
      repaired_rows: "2",
      drift_found_at: "2026-03-01T11:00:00.000000Z",
      drift: "bronze.shop.a differs",
      drift_fix: expect.stringMatching(/--repair.*stagemerge status/),
    });
    const files = filesIn(folderOf(lab)).filter((file) => String(file).endsWith(".json"));
    for (const file of files) expect(readFileSync(join(folderOf(lab), String(file)), "utf8")).not.toContain("ID=4711");
  });

  test("a table of version 0.1.0 gets the new columns, and keeps its rows", async () => {
    const lab = new Lab();
    copyReleasedTable(folderOf(lab));
    const old = await lab.rows(FRESHNESS);
    expect(old[0]).not.toHaveProperty("repaired_rows");
    await lab.load(insert("A", 1));
    for (const beats of [0, 25]) {
      await heartbeats(lab, beats);
      const rows = await lab.rows(FRESHNESS);
      expect(rows).toMatchObject([{ table_name: "bronze.shop.a", repaired_rows: "0" }, ...old]);
      expect(rows[1].repaired_rows).toBeNull();
    }
  });

  test("never writes over another table", async () => {
    const lab = new Lab({ monitor: { freshness: "bronze.shop.item" } });
    await lab.load(insert("ITEM", 1));
    await publish(lab);
    expect(notices(lab).at(-1)).toMatch(/holds another table\n`monitor.freshness`/);
    expect(await lab.rows()).toEqual([{ ID: "1" }]);
  });

  test.each<[SettingsInput, string[]]>([
    [{ monitor: { freshness: "off" } }, []],
    [{ monitor: { freshness: "Ops.Cdc.Fresh" } }, ["ops/cdc/fresh"]],
    [{ map: [{ target: "raw.*.*" }] }, ["raw/stagemerge/freshness"]],
  ])("with %j it is at %j", async (settings, expected) => {
    const lab = new Lab(settings);
    await lab.load(insert("A", 1));
    await publish(lab);
    const places = ["bronze/stagemerge/freshness", "ops/cdc/fresh", "raw/stagemerge/freshness"];
    expect(places.filter((place) => existsSync(join(lab.folder, "lake", place)))).toEqual(expected);
  });
});

test.runIf(hasSpark)("on Spark it is written without the cluster", { timeout: 900_000 }, async () => {
  const gateway = await startGateway(await sparkUrl(), createOciIdentity(scratchFolder()));
  onTestFinished(() => gateway.close());
  const schema = uniqueSchema();
  const freshness = `${schema}_own.freshness`;
  const labOnSpark = () => {
    const lab = new Lab({
      map: [{ target: `${schema}.*` }],
      monitor: { ...QUICK, freshness },
      stage: { url: "my é stage" },
    });
    lab.settings.engine = { url: gateway.hiveUrl, ca: lab.write([gateway.ca], "ca.pem") };
    return lab;
  };
  const lab = labOnSpark();
  await lab.load(insert("A", 1));
  await publish(lab);
  const row = (state: string) => [`${schema}.a`, state, "2026-03-01T09:00:01.000000Z", "1", "0"];
  // One session for all questions, as in a notebook.
  const endpoint = parseJdbcUrl(await sparkUrl());
  const sessions = new SessionPool({ endpoint, requestTimeoutMs: 60_000, statementTimeoutMs: 600_000 });
  onTestFinished(() => sessions.close());
  const analyst = await sessions.openPrivate();
  expect(await analyst.rows(question(freshness))).toEqual([row("no worker")]);

  const calls = gateway.calls.length;
  await publish(lab);
  const { stop } = await watched(lab);
  const firstCommit = join(lab.folder, "my é stage/freshness/table/_delta_log", `${"0".repeat(20)}.json`);
  expect(existsSync(firstCommit)).toBe(true);
  await expect.poll(() => existsSync(firstCommit), LONG_POLL).toBe(false);
  await stop();
  expect(gateway.calls).toHaveLength(calls);
  await heartbeats(lab, 1);
  expect(await analyst.rows(question(freshness))).toEqual([row("quiet")]);

  const other = labOnSpark();
  await other.tryLoad(keyless("B", 1));
  await publish(other);
  await publish(other);
  expect(notices(other)).toEqual([expect.stringContaining("another table has that name")]);
});

test.runIf(hasSpark)(
  "on Spark an open session sees a table of version 0.1.0 get the new columns",
  { timeout: 900_000 },
  async () => {
    const schema = uniqueSchema();
    const freshness = `${schema}.freshness`;
    const lab = new Lab({
      map: [{ target: `${schema}.*` }],
      monitor: { freshness },
      engine: { url: await sparkUrl() },
    });
    const folder = join(lab.folder, ".stagemerge/freshness/table");
    copyReleasedTable(folder);
    const endpoint = parseJdbcUrl(await sparkUrl());
    const sessions = new SessionPool({ endpoint, requestTimeoutMs: 60_000, statementTimeoutMs: 600_000 });
    onTestFinished(() => sessions.close());
    const analyst = await sessions.openPrivate();
    await analyst.run(`CREATE SCHEMA ${schema}`);
    await analyst.run(`CREATE TABLE ${freshness} USING delta LOCATION '${folder}'`);
    const old = await analyst.rows(`SELECT table_name, CAST(NULL AS BIGINT) FROM ${freshness} ORDER BY 1`);

    await lab.tryLoad(keyless("A", 1));
    const rows = await analyst.rows(`SELECT table_name, repaired_rows FROM ${freshness} ORDER BY 1`);
    expect(rows).toEqual([...old, [`${schema}.a`, "0"]]);
    expect(notices(lab)).toEqual([]);
  },
);
