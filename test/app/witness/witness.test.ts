import { spawnSync } from "node:child_process";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mergeJob } from "../../../jobs/merge.js";
import type { Progress } from "../../../jobs/witness.js";
import { contradicts } from "../../../src/app/witness/same-value.js";
import { Witness } from "../../../src/app/witness/witness.js";
import type { ColumnType } from "../../../src/model/column.js";
import { CheckLog, type CheckRecord } from "../../../src/pipeline/commit/check-log.js";
import { NumberedLog } from "../../../src/storage/stores/numbered-log.js";
import { stageRecords } from "../../exactness/delivery.js";
import { inMemory } from "../../exactness/in-memory.js";
import { alter, exactly, insert, labWith, TABLE, takenOver, update } from "../../pipeline/records.js";
import { CLI } from "../../support/cli.js";
import { Lab, ogg } from "../../support/lab.js";
import { until, WorkerLab } from "../../support/worker.js";
import { notices } from "../monitor/support.js";

const row = (ID: number, NAME: string) => ({ ID, NAME });
const renamed = (pos: number, id: number, from: string, to: string) => update(pos, row(id, to), row(id, from));
const driftOf = (lab: Lab) => lab.use(async (stagemerge) => (await stagemerge.status())[0].drift);
const keysOf = async (lab: Lab) => (await driftOf(lab))?.keys ?? [];
const setChecks = (lab: Lab, record: CheckRecord) =>
  lab.use(({ context }) => new CheckLog(context.stage.store, TABLE).update(() => record));

/** Loads each list of records by itself, and returns the keys that have drifted. */
async function keysAfter(lab: Lab, ...loads: (object | string)[][]) {
  for (const records of loads) await lab.load(...records);
  expect(notices(lab).join()).not.toContain("put off");
  return keysOf(lab);
}

/** The source has renamed row 1 from `bolt` to `nut`, and has not sent that. */
async function drifted(lab = new Lab()) {
  expect(await keysAfter(lab, [insert(1, row(1, "bolt"))], [renamed(5, 1, "nut", "pin")])).toEqual(["ID=1"]);
  return lab;
}

/** A Debezium record, committed and sent at the second `at`. */
function debezium(connector: string, op: string, at: number, images: object, more: object = {}) {
  const ts_ms = Date.UTC(2026, 2, 1, 9, 0, at);
  const place =
    connector === "mysql"
      ? { file: "b.000001", pos: at, row: 0 }
      : { schema: "shop", lsn: at, sequence: `["${at}","${at}"]` };
  return { op, ts_ms, source: { connector, db: "shop", table: "item", ts_ms, ...place, ...more }, ...images };
}

describe("it finds", () => {
  test.each(["mirror", "soft-delete", "history"])("a hidden change in a %s table, and says so once", async (mode) => {
    const lab = await drifted(labWith({ mode }));
    await lab.load(renamed(6, 1, "pin", "peg"));
    expect(await driftOf(lab)).toMatchObject({
      foundBy: "stream",
      message: `${TABLE} has missed changes of its source: a before image differed from its row in NAME`,
      keys: ["ID=1"],
    });
    expect(notices(lab).filter((notice) => notice.includes("missed changes"))).toHaveLength(1);
  });

  test("a dropped record within one load, through compressed images and by a delete", async () => {
    const records = [
      insert(1, { ID: 1, A: "a", B: "b" }),
      insert(2, { ID: 2, A: "a", B: "b" }),
      update(3, { ID: 1, A: "c" }, { ID: 1, A: "a" }),
      update(4, { ID: 2, A: "c" }, { ID: 2, A: "a" }),
      ogg("D", 6, { before: { ID: 1, A: "c", B: "d" } }),
      ogg("D", 7, { before: { ID: 2, A: "c", B: "b" } }),
    ];
    expect(await keysAfter(new Lab(), records)).toEqual(["ID=1"]);
  });

  test("an update without a row, but only where the table was loaded in full", async () => {
    const read = (id: number, snapshot: string) => debezium("mysql", "r", 1, { after: row(id, "bolt") }, { snapshot });
    const lost = debezium("mysql", "u", 5, { before: row(3, "nut"), after: row(3, "pin") });
    const whole = [read(1, "first"), read(2, "last")];
    const lab = labWith({ keys: ["ID"] });
    expect(await keysAfter(lab, whole, [lost])).toEqual(["ID=3"]);
    expect((await driftOf(lab)).message).toContain("an update found no row");
    expect(await keysAfter(labWith({ keys: ["ID"], truncates: "ignore" }), whole, [lost])).toEqual([]);
    expect(await keysAfter(new Lab(), [insert(1, row(1, "bolt"))], [renamed(5, 3, "nut", "pin")])).toEqual([]);
  });

  test("MySQL's cascade to NULL, and does not take PostgreSQL's placeholders for one", async () => {
    const loads = (connector: string) => [
      [debezium(connector, "c", 1, { after: { ID: 1, OWNER: 7, N: 3 } })],
      [debezium(connector, "u", 2, { before: { ID: 1, OWNER: null, N: 0 }, after: { ID: 1, OWNER: 8, N: 3 } })],
    ];
    expect(await keysAfter(labWith({ keys: ["ID"] }), ...loads("mysql"))).toEqual(["ID=1"]);
    expect(await keysAfter(labWith({ keys: ["ID"] }), ...loads("postgresql"))).toEqual([]);
  });

  test("a change after an export's SCN, and none that the export may have had", async () => {
    const keysAt = async (csn: number) => {
      const lab = labWith({ keys: ["ID"], types: { ID: "int", NAME: "string" } });
      const exports = [lab.write(["ID,NAME", "1,bolt"], "SHOP.ITEM.csv")];
      expect((await lab.use((stagemerge) => stagemerge.snapshot({ exports, asOf: "100" }))).errors).toEqual([]);
      return keysAfter(lab, [{ ...renamed(5, 1, "nut", "pin"), csn: String(csn) }]);
    };
    expect([await keysAt(101), await keysAt(100)]).toEqual([["ID=1"], []]);
  });
});

describe("it raises no alarm for", () => {
  test("a connector's snapshot row that is newer than the change", async () => {
    const read = (at: number) => ({
      ...debezium("mysql", "r", 1, { after: row(1, "pin") }, { snapshot: "true" }),
      ts_ms: Date.UTC(2026, 2, 1, 9, 0, at),
    });
    const change = debezium("mysql", "u", 5, { before: row(1, "nut"), after: row(1, "pin") });
    expect(await keysAfter(labWith({ keys: ["ID"] }), [read(9)], [change])).toEqual([]);
    expect(await keysAfter(labWith({ keys: ["ID"] }), [read(9), change])).toEqual([]);
    expect(await keysAfter(labWith({ keys: ["ID"] }), [read(2)], [change])).toEqual(["ID=1"]);
  });

  test("a table that was taken over, until its changes are newer than that", async () => {
    const first = new Lab();
    await first.load(insert(1, row(1, "bolt")), insert(2, row(2, "bolt")));
    const lab = await takenOver(first, {});
    expect(await keysAfter(lab, [insert(4, row(3, "peg"))], [renamed(5, 1, "nut", "pin")])).toEqual([]);
    const tomorrow = new Date(Date.now() + 20 * 3_600_000).toISOString();
    expect(await keysAfter(lab, [{ ...renamed(6, 2, "nut", "pin"), op_ts: tomorrow }])).toEqual(["ID=2"]);
  });

  test("a stub row, a column that was renamed, added or excluded, or a before image that does not fit", async () => {
    const loads = [
      [insert(1, { ID: 1, A: "a", N: "#1.50", PIN: "x" }), update(2, { ID: 2, A: "a" })].map(exactly),
      [alter(3, "rename column A to B"), alter(4, "add (C varchar2(9) default 'c')")],
      [
        update(5, { ID: 1, B: "b" }, { ID: 1, B: "a   ", C: "c", N: "#1.5", PIN: "y" }),
        update(6, { ID: 2, B: "b" }, { ID: 2, B: "a", N: 4 }),
        update(7, { ID: 1, B: "c" }, { ID: 1, B: "z", N: "many" }),
      ].map(exactly),
    ];
    const rule = { excludeColumns: ["PIN"], types: { N: "decimal(5,2)" } };
    expect(await keysAfter(labWith(rule), ...loads)).toEqual([]);
  });

  test("rows that are sent again after a new default", async () => {
    const loads = (NAME: string) => [
      [insert(1, row(1, "a"))],
      [update(2, { ID: 1, NAME, N: 7 }, { ID: 1, NAME: "a", N: 7 })],
    ];
    expect(await keysAfter(new Lab(), ...loads("a"))).toEqual([]);
    expect(await keysAfter(new Lab(), ...loads("b"))).toEqual(["ID=1"]);
  });

  test("records without positions, which may be sent twice", async () => {
    const [first, second] = [insert(1, row(1, "a")), renamed(2, 1, "a", "b")].map((one) => ({
      ...one,
      pos: undefined,
    }));
    expect(await keysAfter(new Lab(), [first, second], [second, second])).toEqual([]);
  });

  test.each<[string, string, ColumnType, boolean]>([
    ["1.50", "1.5", "string", false],
    ["2026-03-01:09:00:00.000", "2026-03-01 09:00:00", "string", false],
    ["2026-03-01T09:00:00.123456Z", "2026-03-01T09:00:00.123000Z", "timestamp", false],
    ["0.1", "0.10000000149011612", "double", false],
    ["", "a LOB", "string", false],
    ["01-MAR-26", "2026-03-01 00:00:00", "string", true],
    ['{"a": true, "b": "x"}', '{"b":"x","a":true}', "string", false],
    ["{a,b}", '["A","B"]', "string", true],
  ])("the spellings %j and %j of a %s", (before, cell, type, hasForeignRows) => {
    const spelling = { log: "goldengate", hasForeignRows } as const;
    expect(contradicts(before, cell, type, spelling)).toBe(false);
    expect(contradicts(type === "string" ? "other" : "7", cell, type, spelling)).toBe(true);
  });
});

describe("a drift", () => {
  test("is withdrawn by its own late record, and not by another key's or by a repeat", async () => {
    const lab = await drifted();
    expect(await keysAfter(lab, [insert(2, row(2, "peg")), insert(1, row(1, "bolt"))])).toEqual(["ID=1"]);
    await lab.use((stagemerge) => stagemerge.remerge(TABLE));
    expect(await keysAfter(lab, [])).toEqual(["ID=1"]);
    expect(await keysAfter(lab, [renamed(3, 1, "bolt", "nut")])).toEqual([]);
  });

  test("is withdrawn by a late record of the key that its row had before", async () => {
    const lab = new Lab();
    const moved = [insert(1, row(1, "bolt")), update(3, { ID: 2 }, { ID: 1 })];
    expect(await keysAfter(lab, moved, [renamed(4, 2, "nut", "pin")])).toEqual(["ID=2"]);
    expect(await keysAfter(lab, [renamed(2, 1, "bolt", "nut")])).toEqual([]);
  });

  test("ends with a truncate, with `verify: off`, and once the table is found equal", async () => {
    expect(await keysAfter(await drifted(), [ogg("T", 9)])).toEqual([]);
    const [off, equal] = [await drifted(), await drifted()];
    off.settings = { map: [{ verify: "off" }] };
    expect(await keysAfter(off, [renamed(7, 1, "x", "y")])).toEqual([]);
    await setChecks(equal, { equalAt: new Date().toISOString() });
    expect(await keysAfter(equal, [renamed(7, 1, "pin", "peg")])).toEqual([]);
    expect(await keysAfter(equal, [renamed(9, 1, "x", "y")])).toEqual(["ID=1"]);
  });

  test("ends with an incremental snapshot that was taken after it", async () => {
    const lab = labWith({ keys: ["ID"] });
    const read = (at: number, id: number) =>
      debezium("mysql", "r", at, { after: row(id, "pin") }, { snapshot: "incremental" });
    const change = debezium("mysql", "u", 5, { before: row(1, "nut"), after: row(1, "pin") });
    expect(
      await keysAfter(lab, [debezium("mysql", "c", 1, { after: row(1, "bolt") })], [change], [read(3, 2)]),
    ).toEqual(["ID=1"]);
    expect(await keysAfter(lab, [read(8, 1)])).toEqual([]);
  });

  test("ends when the table is loaded again as its fix says", async () => {
    const lab = await drifted();
    expect((await driftOf(lab)).fix).toContain(`\`stagemerge verify ${TABLE} EXPORT --repair --yes\``);
    const exports = [lab.write(["ID,NAME", "1,pin"], "export.csv")];
    expect(
      (await lab.use((stagemerge) => stagemerge.snapshot({ exports, table: "SHOP.ITEM", replace: [TABLE] }))).errors,
    ).toEqual([]);
    expect(await keysAfter(lab, [])).toEqual([]);
  });

  test("that the database has found is neither replaced nor withdrawn", async () => {
    const lab = await drifted();
    await setChecks(lab, { drift: { at: "", foundBy: "database", message: "", keys: ["ID=9"], fix: "" } });
    expect(await keysAfter(lab, [renamed(7, 1, "x", "y")], [ogg("T", 9)])).toEqual(["ID=9"]);
  });
});

describe("its cost", () => {
  /** Merges that take 5 seconds and look-ups that take 2, by a clock of the test's own. */
  async function onSlowCluster() {
    const context = await inMemory({});
    const spent = { merging: 0, lookingUp: 0 };
    const clock = vi.spyOn(performance, "now").mockImplementation(() => spent.merging + spent.lookingUp);
    onTestFinished(() => clock.mockRestore());
    const { merge, lookUp } = context.engine;
    context.engine.merge = (request) => merge(request).finally(() => (spent.merging += 5000));
    context.engine.lookUp = (request) => lookUp(request).finally(() => (spent.lookingUp += 2000));
    const mergeNext = async (witness: Witness, pos: number) => {
      await stageRecords(context, [JSON.stringify(renamed(pos, 1, `n${pos - 1}`, `n${pos}`))]);
      await mergeJob(witness.hearing, TABLE);
    };
    return { context, spent, mergeNext };
  }

  test("stays a small share of the merges' time, from one command to the next", async () => {
    const { context, spent, mergeNext } = await onSlowCluster();
    for (let pos = 1; pos <= 100; pos++) {
      const witness = new Witness(context);
      await mergeNext(witness, pos);
      await witness.checkNow([TABLE]);
    }
    expect(spent.lookingUp / spent.merging).toBeGreaterThan(0.02);
    expect(spent.lookingUp / spent.merging).toBeLessThan(0.05);
  });

  test("is nothing to a cluster that may have gone idle", async () => {
    const { context, spent, mergeNext } = await onSlowCluster();
    const witness = new Witness(context);
    for (const pos of [1, 2]) await mergeNext(witness, pos);
    spent.merging += 60_000;
    await witness.run(AbortSignal.timeout(50));
    expect(spent.lookingUp).toBe(0);
    await mergeNext(witness, 3);
    await witness.run(AbortSignal.timeout(50));
    expect(spent.lookingUp).toBe(2000);
  });

  test("is never a failed load", async () => {
    const lab = new Lab();
    await lab.load(insert(1, row(1, "bolt")));
    const stagemerge = await lab.open();
    vi.spyOn((await stagemerge.withEngine()).engine, "lookUp").mockRejectedValue(new Error("no cluster"));
    expect((await stagemerge.load([lab.write([renamed(2, 1, "nut", "pin")])])).errors).toEqual([]);
    expect(notices(lab)).toEqual([expect.stringMatching(/put off: no cluster/)]);
  });
});

test("a worker lets a suspicion wait for late records, also across a restart", async () => {
  const lab = new WorkerLab();
  const { context } = await lab.open();
  const worker = lab.start();
  lab.drop("1.jsonl", insert(1, row(1, "bolt")));
  await lab.merged(1);
  lab.drop("2.jsonl", renamed(5, 1, "nut", "pin"));
  const progress = new NumberedLog<Progress>(context.stage.store, `tables/${TABLE}/witness`);
  await until(async () => (await progress.newest())?.suspicions.length === 1);
  await worker.stop();
  expect(await keysOf(lab)).toEqual([]);

  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(Date.now() + 31_000);
  lab.start();
  await until(async () => (await keysOf(lab)).length === 1);
});

test("`load` exits with 0 at a drift, and `status` prints its keys as text", async () => {
  const lab = new Lab();
  const image = (NAME: string) => ({ ID: "a\u001b\n", NAME });
  const file = lab.write([insert(1, image("bolt")), update(5, image("pin"), image("nut"))]);
  await setChecks(lab, { equalAt: "2026-03-01T10:00:00.000Z", repairedRows: 2 });
  const run = (...args: string[]) => spawnSync(process.execPath, [CLI, ...args], { cwd: lab.folder, encoding: "utf8" });
  expect(run("load", file)).toMatchObject({ status: 0, stderr: expect.stringContaining("has missed changes") });
  const { stdout } = run("status");
  expect(stdout).toMatch(/ drifted .* 2026-03-01T10:00:00Z\n.*have repaired 2 rows of/s);
  expect(stdout).toContain("in NAME\nExample keys: ID=a\\u001b\\n\nFix: If records are only late");
});
