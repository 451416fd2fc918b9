import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import { captureCheckpoint } from "../../../src/model/capture.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { freePort } from "../../support/free-port.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
import { type CaptureLab, captureLabs } from "./support.js";

const ITEM = "CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 0), (2, 0);";

async function findingsOf(lab: CaptureLab): Promise<string[]> {
  const findings = await diagnose(() => checkSettings(lab.settings, lab.folder));
  return findings.filter(({ check }) => check === "capture").map(({ status, message }) => `${status}: ${message}`);
}

async function walEnd(lab: CaptureLab): Promise<bigint> {
  return BigInt((await lab.sql("SELECT pg_current_wal_flush_lsn() - '0/0' AS lsn"))[0]?.lsn as string);
}

describe.skipIf(!hasPostgres)("capture's slot", { timeout: 120_000 }, () => {
  const labWith = captureLabs();

  test("a position is confirmed only once its manifest is written", async () => {
    const lab = await labWith(ITEM, { stage: { rollInterval: "1h" }, map: [{ source: "*.*", verify: "off" }] });
    await lab.catchUp();
    const worker = lab.start();
    await until(async () => (await lab.slot())?.active);
    await lab.sql("INSERT INTO item VALUES (3, 0)");
    const end = await walEnd(lab);
    // The worker has had the change, and has reported twice since.
    const replies = new Set<unknown>();
    await until(async () => {
      const [row] = await lab.sql(`SELECT reply_time::text FROM pg_stat_replication WHERE sent_lsn - '0/0' >= ${end}`);
      return replies.add(row?.reply_time).size > 2;
    });
    const staged = async () => captureCheckpoint(await lab.use(({ context }) => context.stage.newest()))?.lsn;
    expect(BigInt((await lab.slot())?.confirmed ?? end)).toBeLessThan(end);
    await worker.stop();
    expect((await lab.slot())?.confirmed).toBe(await staged());
    expect(BigInt((await staged()) ?? 0)).toBeGreaterThanOrEqual(end);
  });

  test("an idle database lets go of the WAL of a busy one, and the retained WAL is shown", async () => {
    const [busy, port] = [await labWith(ITEM), await freePort()];
    const lab = await labWith(ITEM, { monitor: { port, refresh: "1s" } });
    await lab.catchUp();
    await busy.sql("INSERT INTO item SELECT n, n FROM generate_series(3, 30000) n");
    const idle = await lab.use((stagemerge) => stagemerge.slotStatus());
    expect(idle).toMatchObject({ state: "inactive", trouble: null });
    expect(idle?.retainedBytes).toBeGreaterThan(3e6);
    lab.start();
    await until(async () => {
      // A slot's start moves only to a record of the running transactions, which the server writes now and then.
      await busy.sql("CHECKPOINT");
      const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      const [, bytes] = /^stagemerge_capture_retained_wal_bytes\{slot="stagemerge_\w+"\} (\d+)$/m.exec(metrics) ?? [];
      return Number(bytes) < 1e6;
    });
  });

  test("of two workers one reads, and the other takes over", async () => {
    const lab = await labWith(`${ITEM} CREATE TABLE tally (n int); ALTER TABLE tally REPLICA IDENTITY FULL`);
    const workers = [lab.start(), lab.start()];
    await lab.untilEqual("item");
    await lab.sql("INSERT INTO tally VALUES (1), (1)");
    await lab.untilEqual("tally");
    const standsBy = ({ events }: (typeof workers)[number]) => /standing by/.test(JSON.stringify(events));
    await until(() => workers.some(standsBy));
    expect(await workers.find((worker) => !standsBy(worker))?.stop()).toEqual({ errors: [] });
    await lab.sql("INSERT INTO tally VALUES (1); UPDATE item SET n = 1");
    // A run beside a worker waits for that worker.
    await lab.catchUp();
    for (const table of ["item", "tally"]) await lab.expectEqual(table);
    expect(await workers.find(standsBy)?.stop()).toEqual({ errors: [] });
  });

  test.each([
    ["has been advanced", "SELECT pg_replication_slot_advance('@', pg_current_wal_lsn())"],
    ["has lost its publication", "DROP PUBLICATION @"],
  ])("a slot that %s stops the worker, and after drop-slot the tables are repaired", async (cause, statement) => {
    const lab = await labWith(ITEM);
    await lab.catchUp();
    await lab.sql("UPDATE item SET n = 5");
    await lab.catchUp();
    await lab.sql("UPDATE item SET id = 3 WHERE id = 1", statement.replace("@", (await lab.slot())?.slot_name ?? ""));
    const { errors } = await lab.start().result;
    expect(errors).toMatchObject([
      { message: expect.stringContaining(cause), fix: expect.stringContaining("drop-slot") },
    ]);
    expect(await lab.states()).toEqual({ item: "untrusted" });
    expect(await findingsOf(lab)).toContainEqual(expect.stringMatching(`^failed: .*${cause}`));

    await lab.use((stagemerge) => stagemerge.dropSlot());
    expect([await lab.slot(), await lab.sql("SELECT FROM pg_publication")]).toEqual([undefined, []]);
    expect(await lab.states()).toEqual({ item: "untrusted" });
    await lab.catchUp();
    await lab.expectEqual("item");
    await lab.sql("UPDATE item SET n = 6");
    await lab.catchUp();
    await lab.expectEqual("item");
    expect(await lab.states()).toEqual({ item: "merged" });
  });

  test("a slot that has outgrown its limit is lost, and an append table goes on once its gap is accepted", async () => {
    const lab = await labWith(ITEM, { map: [{ source: "*.*", mode: "append" }] });
    await lab.catchUp();
    await lab.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()", "DELETE FROM item");
    await until(async () => {
      await lab.sql("SELECT pg_switch_wal()", "CHECKPOINT");
      return (await lab.use((stagemerge) => stagemerge.slotStatus()))?.state === "lost";
    }).finally(() => lab.sql("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()"));
    expect(await lab.tryCatchUp()).toEqual([expect.stringContaining("has been invalidated")]);
    await lab.use((stagemerge) => stagemerge.dropSlot());
    const [held] = (await lab.start({ untilCaughtUp: true }).result).errors;
    await lab.use((stagemerge) => stagemerge.skipDdl(/stagemerge ddl skip (\w+)/.exec(held?.fix ?? "")?.[1] ?? ""));
    await lab.sql("INSERT INTO item VALUES (3, 0)");
    await lab.catchUp();
    expect((await lab.rows("bronze.public.item")).map(({ id }) => id)).toEqual(["1", "2", "3"]);
  });

  test("the tables go on from another server, whose positions are lower", async () => {
    const lab = await labWith(`${ITEM} SELECT pg_switch_wal()`);
    await lab.catchUp();
    await lab.sql("SELECT pg_switch_wal()", "UPDATE item SET n = 5");
    await lab.catchUp();
    const restored = await startPostgres({ logical: true });
    onTestFinished(() => restored.stop());
    const name = new URL(lab.url).pathname.slice(1);
    await restored.query(`CREATE DATABASE ${name}`);
    const url = restored.url.replace(/postgres$/, name);
    const sql = async (text: string) => {
      const client = new pg.Client(url);
      await client.connect();
      await client.query(text).finally(() => client.end());
    };
    await sql(ITEM);
    lab.settings.source = { database: { url, capture: true } };
    expect(await lab.tryCatchUp()).toEqual([expect.stringContaining("is gone")]);
    expect(await lab.use((stagemerge) => stagemerge.dropSlot())).toMatchObject({ existed: false });
    await lab.catchUp();
    await sql("UPDATE item SET n = 1 WHERE id = 1");
    await lab.catchUp();
    expect(await lab.rows("bronze.public.item")).toEqual([
      { id: "1", n: "1" },
      { id: "2", n: "0" },
    ]);
  });

  test("doctor names each right that a user lacks, and those rights are enough", async () => {
    const lab = await labWith(`${ITEM} CREATE ROLE shop; CREATE ROLE lake LOGIN; ALTER TABLE item OWNER TO shop`);
    lab.settings.source = { database: { url: lab.url.replace("postgres@", "lake@"), capture: true } };
    expect(await findingsOf(lab)).toEqual([
      "failed: The user lake may not replicate",
      "failed: The user lake may not create a publication",
      expect.stringMatching(/^failed: .*item is not captured, since only its owner may publish it/),
      expect.stringMatching(/^warning: .* until the source's disk is full/),
    ]);
    expect(await lab.tryCatchUp()).toEqual(["The user lake may not replicate"]);
    const database = new URL(lab.url).pathname.slice(1);
    await lab.sql(`ALTER ROLE lake REPLICATION; GRANT CREATE ON DATABASE ${database} TO lake; GRANT shop TO lake`);
    expect((await findingsOf(lab))[0]).toBe("ok: The first run makes a slot. Tables to capture: 1");
    expect(await lab.slot()).toBeUndefined();
    const worker = lab.start();
    await lab.untilEqual("item");
    await lab.sql("UPDATE item SET n = 1");
    await lab.untilEqual("item");
    await expect(lab.use((stagemerge) => stagemerge.dropSlot())).rejects.toThrow(/A worker is reading the slot/);
    await worker.stop();
    expect(await lab.use((stagemerge) => stagemerge.dropSlot())).toMatchObject({ existed: true });
  });
});
