import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { runCli } from "../../support/cli.js";
import type { Lab } from "../../support/lab.js";
import { Bank, CHECKING, numberOf, SAVINGS, TOTAL, totalSql } from "../../support/transfers.js";
import { until } from "../../support/worker.js";
import { bankLab, consistentTime, latestTotal, Published, pointsOf } from "./support.js";

const DAY_MS = 86_400_000;

afterEach(() => void vi.useRealTimers());

function wait(days: number): void {
  const now = Date.now() + days * DAY_MS;
  vi.useFakeTimers({ toFake: ["Date"], now, shouldAdvanceTime: true });
  vi.setSystemTime(now);
}

function maintain(lab: Lab, isIdle = false): Promise<void> {
  return lab.use(async (stagemerge) => {
    for (const table of [CHECKING, SAVINGS]) await maintainJob(await stagemerge.withEngine(), table, { isIdle });
  });
}

async function opened(settings = {}) {
  const [lab, bank] = [bankLab(settings), new Bank()];
  await lab.load(...bank.open());
  wait(0.2);
  await lab.load(...bank.transfers(2));
  wait(0.2);
  return { lab, bank };
}

const rowsOfPoints = async (lab: Lab) =>
  (await lab.rows("bronze.stagemerge.points")).map(({ table_name, version }) => `${table_name} ${version}`);

const readAt = (lab: Lab, table: string, version: number) =>
  lab.use(async (stagemerge) =>
    numberOf(await stagemerge.query(`SELECT count(*) FROM ${table} AT (VERSION => ${version})`)),
  );

test("with one table held, the others go on, and the last point with both outlasts every vacuum", async () => {
  const { lab, bank } = await opened({ stage: { retention: "1d" } });
  const published = new Published(lab);
  const [debit, credit] = bank.transfer();
  await lab.tryLoad(debit as object, { ...credit, after: { ...(credit?.after as object), balance: "much" } });
  for (let day = 0; day < 4; day++) {
    wait(1.5);
    await lab.tryLoad(...bank.transfer());
    await maintain(lab);
    published.collect();
  }
  expect(await latestTotal(lab)).not.toBe(TOTAL);
  expect(await consistentTime(lab)).toBe(bank.timeOf(3));
  const alone = await lab.use((stagemerge) => stagemerge.query(`FROM ${CHECKING} LIMIT 0`, { consistent: true }));
  expect(alone.point).toMatchObject({ time: bank.timeOf(), leftOut: { [SAVINGS]: "it is held" } });
  await expect(readAt(lab, CHECKING, 1)).rejects.toThrow("no longer has it");
  await bank.expectRight(await lab.open(), alone.point as NonNullable<typeof alone.point>);

  const status = await runCli(lab.folder, ["status"]);
  expect(status.stdout).toContain(
    `It leaves out ${SAVINGS}, as it is held. The last point with that table is 2, as of ${bank.timeOf(3)}.`,
  );
  const query = await runCli(lab.folder, ["query", "--consistent", totalSql(), "--format", "jsonl"]);
  expect(query).toEqual({
    code: 0,
    stdout: expect.stringMatching(`^{"total":"?${TOTAL}"?}\n$`),
    stderr: `Reading at the consistent point 2, as of ${bank.timeOf(3)}.\n`,
  });
});

test("a paused table joins the newest point when it has caught up, and the old point is let go", async () => {
  const { lab, bank } = await opened();
  await lab.use((stagemerge) => stagemerge.pause(SAVINGS));
  await lab.tryLoad(...bank.transfer());
  await lab.tryLoad(...bank.transfer());
  expect(await consistentTime(lab)).toBe(bank.timeOf(3));
  await lab.use((stagemerge) => stagemerge.resume(SAVINGS));
  await lab.load();
  expect(await consistentTime(lab)).toBe(bank.timeOf());
  expect(await rowsOfPoints(lab)).toEqual([`${CHECKING} 4`, `${SAVINGS} 3`]);
  expect(await new Published(lab).expectRight(bank)).toBeGreaterThanOrEqual(4);
});

test("a quiet table's point moves to the compacted version, so that deleted rows still leave the disk", async () => {
  const { lab, bank } = await opened({ stage: { retention: "1d" }, engine: { deletionVectors: true } });
  const before = (await pointsOf(lab)).points[0]?.versions[CHECKING] as number;
  for (let turn = 0; turn < 4; turn++) {
    await maintain(lab, turn > 0);
    expect(await consistentTime(lab)).toBe(bank.timeOf());
    wait(0.7);
  }
  expect((await pointsOf(lab)).points[0]?.versions[CHECKING]).toBeGreaterThan(before);
  await expect(readAt(lab, CHECKING, before)).rejects.toThrow();
});

test("a point is given up when the stream has gone on without one for a whole retention", async () => {
  const { lab, bank } = await opened({ stage: { retention: "1d" } });
  for (let day = 0; day < 2; day++) {
    wait(0.6);
    await lab.load(...bank.transfer().map(({ txind: _, ...record }) => record));
    await maintain(lab);
    expect(await rowsOfPoints(lab)).toHaveLength(day === 0 ? 2 : 0);
  }
  await expect(consistentTime(lab)).rejects.toThrow("the records do not show where a transaction ends");
});

test.each([
  ["txind", "stays, as its last transaction is known to be open"],
  ["xid", "is given up, so that deleted rows leave the disk"],
] as const)("the point of a stream by %s that has gone quiet %s", async (dialect, _) => {
  const [lab, bank] = [bankLab({ stage: { retention: "1d" } }), new Bank(dialect)];
  await lab.load(...bank.open(), ...bank.transfer().slice(0, 1));
  for (let turn = 0; turn < 3; turn++) {
    await maintain(lab, turn > 0);
    wait(1.1);
  }
  expect(await rowsOfPoints(lab)).toHaveLength(dialect === "txind" ? 2 : 0);
  if (dialect === "txind") expect(await consistentTime(lab)).toBe(bank.timeOf(1));
  else await expect(readAt(lab, CHECKING, 1)).rejects.toThrow("no longer has it");
});

test.each(["txind", "xid"] as const)("a load whose batches are all full ends with a point, by %s", async (dialect) => {
  const [lab, bank] = [bankLab({ stage: { maxBytes: "1B" } }), new Bank(dialect)];
  await lab.load(...bank.open(), ...bank.transfer(), ...bank.transfer().slice(0, 1));
  expect(await consistentTime(lab)).toBe(bank.timeOf(2));
});

test("a worker whose last batch was full has a point when the stream has gone quiet", async () => {
  const [lab, bank] = [bankLab({ stage: { maxBytes: "1B", rollInterval: "300ms" } }), new Bank()];
  lab.drop("1.jsonl", ...bank.open(), ...bank.transfer());
  const { events } = lab.start();
  await until(() => events.some((event) => event.type === "point" && event.time === bank.timeOf()));
  expect(await consistentTime(lab)).toBe(bank.timeOf());
});

test("an erasure withdraws its table from a point that keeps old files, and leaves none of them", async () => {
  const [lab, bank] = [bankLab(), new Bank()];
  const secret = (record: Record<string, unknown>) => {
    const after = record.after as { id: number };
    return {
      ...record,
      after: { ...after, owner: record.table === "bank.checking" && after.id === 1 ? "Zaphod" : "x" },
    };
  };
  await lab.load(...bank.open().map(secret));
  await lab.use((stagemerge) => stagemerge.pause(SAVINGS));
  await lab.tryLoad(...bank.transfer());
  await lab.use((stagemerge) => stagemerge.erase(CHECKING, { keys: [{ id: "1" }] }));

  await expect(consistentTime(lab)).rejects.toThrow(`No consistent point has all of ${CHECKING}, ${SAVINGS}`);
  const { points } = await pointsOf(lab);
  expect(await readAt(lab, CHECKING, points[0]?.versions[CHECKING] as number)).toBe(4);
  expect(await rowsOfPoints(lab)).toHaveLength(2);
  const files = readdirSync(lab.folder, { recursive: true, withFileTypes: true }).filter((one) => one.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name)).filter((path) => !path.endsWith(".jsonl"));
  expect(paths.filter((path) => readFileSync(path).includes("Zaphod"))).toEqual([]);
});

test("a drop withdraws its table, which is in a point again when it has been built again", async () => {
  const { lab, bank } = await opened();
  await lab.use((stagemerge) => stagemerge.drop(SAVINGS));
  expect(await rowsOfPoints(lab)).toEqual([`${CHECKING} 2`]);
  await expect(consistentTime(lab)).rejects.toThrow(`${SAVINGS} is in no consistent point, as it has been dropped`);
  await lab.use((stagemerge) => stagemerge.remerge(SAVINGS));
  expect(await consistentTime(lab)).toBe(bank.timeOf());
  expect(await rowsOfPoints(lab)).toEqual([`${CHECKING} 2`, `${SAVINGS} 1`]);
});

test("a table that is put back from a backup is not read at a version number that has come again", async () => {
  const [lab, bank] = [bankLab(), new Bank()];
  const [folder, backup] = [join(lab.folder, "lake/bronze/bank/savings"), join(lab.folder, "backup")];
  await lab.load(...bank.open());
  cpSync(folder, backup, { recursive: true });
  await lab.load(...bank.transfer());
  rmSync(folder, { recursive: true });
  cpSync(backup, folder, { recursive: true });
  await expect(consistentTime(lab)).rejects.toThrow("it has been dropped, replaced or restored");
  await lab.load(...bank.transfer(), ...bank.transfer().slice(0, 1));
  expect(await consistentTime(lab)).toBe(bank.timeOf(3));
});

test("a reload withdraws its table", async () => {
  const { lab } = await opened();
  const exports = [lab.write(["id,balance", "1,5"], "bank.savings.csv")];
  await lab.use((stagemerge) => stagemerge.drop(SAVINGS));
  const { errors } = await lab.use((stagemerge) => stagemerge.snapshot({ exports, replace: [SAVINGS] }));
  expect(errors).toEqual([]);
  expect(await rowsOfPoints(lab)).toEqual([`${CHECKING} 2`]);
});

test("the points follow a stage and a lake that are moved", async () => {
  const { lab, bank } = await opened();
  await lab.load(...bank.transfer().slice(0, 1));
  await lab.use((stagemerge) => stagemerge.move({ stage: "stage2", lake: "lake2" }));
  Object.assign(lab.settings, { lake: "lake2", stage: { url: "stage2" } });
  expect(await consistentTime(lab)).toBe(bank.timeOf(3));
  expect(await rowsOfPoints(lab)).toEqual([`${CHECKING} 2`, `${SAVINGS} 2`]);
});

test("a consistent query reads no table as it is now", async () => {
  const { lab, bank } = await opened();
  await lab.load(...bank.transfer().slice(0, 1));
  const spelled = totalSql('"BRONZE" . bank./* the first */ "Checking"', `(WITH one AS (FROM ${SAVINGS}) FROM one)`);
  expect(await consistentTime(lab, spelled)).toBe(bank.timeOf(3));
  await expect(consistentTime(lab, "FROM bronze.stagemerge.freshness")).rejects.toThrow("is in no consistent point");
  await expect(consistentTime(lab, `FROM ${SAVINGS} AT (VERSION => 1)`)).rejects.toThrow("has a version of its own");
});
