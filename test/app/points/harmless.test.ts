// Points are on by default, so they must cost little to those who never read them.

import { describe, expect, test } from "vitest";
import { mergeJob } from "../../../jobs/merge.js";
import type { SourceRecord } from "../../../src/model/source.js";
import { lastTransactionIn } from "../../../src/pipeline/stage/milestones/last-transaction.js";
import { createDecoder } from "../../../src/sources/decode/decoder.js";
import { stageRecords } from "../../exactness/delivery.js";
import { inMemory } from "../../exactness/in-memory.js";
import { Bank, type BankRecord } from "../../support/transfers.js";
import { bankLab, newestTime, Published } from "./support.js";

describe("a slow stream that has only transaction ids", () => {
  /** Each file is merged before the next one comes. */
  async function trickle(bank: Bank, files: BankRecord[][]) {
    const lab = bankLab({ stage: { rollInterval: "200ms" } });
    const worker = lab.start();
    let count = 0;
    for (const [index, records] of files.entries()) {
      lab.drop(`${index}.json`, ...records);
      count += records.length;
      await lab.merged(count);
    }
    expect(await worker.stop()).toEqual({ errors: [] });
    await new Published(lab).expectRight(bank);
    return lab;
  }

  test("has one batch for each file of whole transactions, once it has a point", async () => {
    const bank = new Bank("xid");
    const files = [[...bank.open(), ...bank.transfer()], bank.transfers(3), bank.transfers(3), bank.transfers(3)];
    const lab = await trickle(bank, files);
    expect(lab.events.filter((event) => event.type === "staged" && event.changes > 0)).toHaveLength(files.length + 1);
    expect(await newestTime(lab)).toBe(bank.timeOf(8));
  });

  test("keeps getting points if every file ends within a transaction", async () => {
    const bank = new Bank("xid");
    const records = [...bank.open(), ...bank.transfers(9)];
    const lab = await trickle(bank, [records.slice(0, 13), records.slice(13, 19), records.slice(19, 25)]);
    expect(await newestTime(lab)).toBe(bank.timeOf(8));
  });
});

describe("the last transaction of a file is not staged again from a copy", () => {
  /** The rows of one COPY have the same position, and may be equal. */
  function endingWithCopy(bank: Bank): BankRecord[] {
    const records = [...bank.open(), ...bank.transfers(2)];
    const [change] = bank.transfer() as [BankRecord];
    const row = { ...change, op: "c", source: { ...(change.source as object), table: "log" } };
    return [...records, row, row];
  }
  const map = [
    { source: "bank.log", mode: "append" as const },
    { source: "bank.*", keys: ["id"] },
  ];

  test("in one load", async () => {
    const [lab, records] = [bankLab({ map }), endingWithCopy(new Bank("debezium"))];
    const { staged } = await lab.use((stagemerge) => stagemerge.load([lab.write(records), lab.write(records)]));
    expect(await lab.rows("bronze.bank.log")).toHaveLength(2);
    expect(staged).toBe(records.length);
  });

  test("in a folder", async () => {
    const [lab, records] = [bankLab({ map }), endingWithCopy(new Bank("debezium"))];
    for (const name of ["a.json", "b.json"]) lab.drop(name, ...records);
    expect(await lab.start({ untilCaughtUp: true }).result).toEqual({ errors: [] });
    expect(await lab.rows("bronze.bank.log")).toHaveLength(2);
    expect(lab.staged).toBe(records.length);
  });
});

test("a long transaction is staged as it comes, whether or not its records have a text", async () => {
  const [lab, bank] = [bankLab(), new Bank()];
  await lab.use(async ({ context }) => {
    const decoder = createDecoder(context.settings);
    const decode = (record: BankRecord): SourceRecord => decoder.decode(JSON.stringify(record), "file:1");
    const [opening, long] = [bank.open().map(decode), bank.transfer(40_000).map(decode)];
    expect(lastTransactionIn([...opening, ...long.slice(0, 5)])).toBe(opening.length);
    expect(lastTransactionIn(long.slice(0, -1))).toBeUndefined();
    // As those of capture, whose size is not known.
    expect(lastTransactionIn(long.slice(0, -1).map((record) => ({ ...record, text: "" })))).toBeUndefined();
  });
});

test("a manifest stays small when a topic of a long transaction is not read", async () => {
  const [lab, bank] = [bankLab(), new Bank("debezium with metadata")];
  const everyOther = bank.open().concat(bank.transfer(8000).filter((_, index) => index % 2 === 0));
  await lab.use((stagemerge) => stagemerge.load([lab.write(everyOther)]));
  const { stream } = await lab.use(({ context }) => context.stage.newest());
  expect(JSON.stringify(stream).length).toBeLessThan(20_000);
  expect(await newestTime(lab)).not.toBe(bank.timeOf());
});

test("a late record ends a hold although a milestone lies between the two", async () => {
  const table = "bronze.bank.account";
  const context = await inMemory({ map: [{ source: "bank.*", keys: ["id"], where: "region = 'EU'" }] });
  const whole = (op_type: string, pos: number, after: object) =>
    JSON.stringify({ table: "bank.account", op_type, pos: String(pos), txind: "WHOLE", after });
  const first = [whole("I", 1, { id: 1, region: "EU", name: "Ada" }), whole("U", 3, { id: 2, region: "EU" })];
  await stageRecords(context, first);
  expect((await mergeJob(context, table))?.message).toContain("lacks its name");
  await stageRecords(context, [whole("I", 2, { id: 2, region: "EU", name: "Bo" })]);
  expect(context.stage.known.stream?.milestones[0]?.batch).toBe(1);
  expect(await mergeJob(context, table)).toBeUndefined();
  const { columns, rows } = await context.engine.query(`SELECT * FROM ${table}`);
  const names = [];
  for await (const row of rows) names.push(row[columns.findIndex(({ name }) => name === "name")]);
  expect(names.sort()).toEqual(["Ada", "Bo"]);
});
