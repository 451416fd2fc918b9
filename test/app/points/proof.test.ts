import { describe, expect, test, vi } from "vitest";
import { Bank, type BankRecord, CHECKING, SAVINGS, TOTAL, totalSql } from "../../support/transfers.js";
import { bankLab, consistentTime, latestTotal, newestTime, Published, pointsOf } from "./support.js";

const tableOf = (record: BankRecord) => String(record.table ?? (record.source as BankRecord | undefined)?.table);
const of = (table: string, records: BankRecord[]) => records.filter((record) => tableOf(record).endsWith(table));

async function after<Result>(minutes: number, work: () => Promise<Result>): Promise<Result> {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + minutes * 60_000, shouldAdvanceTime: true });
  return work().finally(() => vi.useRealTimers());
}

describe.each(["txind", "debezium with metadata"] as const)("a stream that marks its ends by %s", (dialect) => {
  test("has a point after a load, which stays while half a transaction is merged", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    await lab.load(...bank.open(), ...bank.transfers(5));
    expect(await consistentTime(lab)).toBe(bank.timeOf(6));

    const records = bank.transfer(3);
    await lab.load(...records.slice(0, 2));
    expect(await latestTotal(lab)).not.toBe(TOTAL);
    expect(await consistentTime(lab)).toBe(bank.timeOf(6));

    await lab.load(...records.slice(2));
    expect(await consistentTime(lab)).toBe(bank.timeOf(7));
    expect(await new Published(lab).expectRight(bank)).toBe(2);
  });

  test("has a point before the unfinished transaction with which a load ends", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    await lab.load(...bank.open(), ...bank.transfers(5), ...bank.transfer(3).slice(0, 2));
    expect(await latestTotal(lab)).not.toBe(TOTAL);
    expect(await consistentTime(lab)).toBe(bank.timeOf(6));
  });

  test("goes on having points after a part of the stream has come again", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    const [opening, middle] = [bank.open(), bank.transfers(3)];
    await lab.load(...opening, ...middle, ...bank.transfers(2));
    await lab.load(...middle);
    await lab.load(...bank.transfer());
    expect(await consistentTime(lab)).toBe(bank.timeOf());
  });

  test("takes no repeat of an earlier end for the end of the open transaction", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    const [opening, earlier, last] = [bank.open(), bank.transfers(3), bank.transfer(3)];
    await lab.load(...opening, ...earlier);
    await lab.load(...last.slice(0, 2));
    await lab.load(...earlier);
    expect(await consistentTime(lab)).toBe(bank.timeOf(4));
    await lab.load(...last);
    expect(await consistentTime(lab)).toBe(bank.timeOf(5));
  });
});

describe.each(["xid", "debezium"] as const)("a stream that has only transaction ids, as %s", (dialect) => {
  test("has a point before its last transaction, and after it once the next one begins", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    await lab.load(...bank.open());
    await expect(consistentTime(lab)).rejects.toThrow("There is no consistent point: no batch is known to end");
    await lab.load(...bank.transfers(2));
    expect(await consistentTime(lab)).toBe(bank.timeOf(2));
    const records = bank.transfer(2);
    await lab.load(...records.slice(0, 1));
    expect(await consistentTime(lab)).toBe(bank.timeOf(3));
    await lab.load(...records.slice(1));
    expect(await consistentTime(lab)).toBe(bank.timeOf(3));
    await lab.load(...bank.transfer());
    expect(await consistentTime(lab)).toBe(bank.timeOf(4));
  });

  test("takes no repeat for the next transaction", async () => {
    const [lab, bank] = [bankLab(), new Bank(dialect)];
    const [first, last] = [[...bank.open(), ...bank.transfers(2)], bank.transfer(2)];
    await lab.load(...first, ...last.slice(0, 1));
    await lab.load(...first.slice(3));
    await lab.load(...last);
    expect(await consistentTime(lab)).toBe(bank.timeOf(3));
    await lab.load(...bank.transfer());
    expect(await consistentTime(lab)).toBe(bank.timeOf(4));
  });
});

test.each(["txind", "xid", "debezium with metadata"] as const)(
  "points keep coming in a backlog of %s whose batches end within transactions, for few more merges",
  async (dialect) => {
    const merges: number[] = [];
    for (const points of [undefined, "off" as const]) {
      const lab = bankLab({ stage: { maxBytes: "4KB" }, merge: { maxBytes: "6KB" }, points });
      const [bank, published] = [new Bank(dialect), new Published(lab)];
      await lab.load(...bank.open(), ...bank.transfers(110, 7));
      merges.push(lab.events.filter(({ type }) => type === "merged").length);
      if (!points) expect(await published.expectRight(bank)).toBeGreaterThanOrEqual(2);
    }
    expect(merges[0]).toBeLessThan((merges[1] as number) * 1.3);
  },
);

test("a backlog that is slow to stage has a point for each `stage.rollInterval` too", async () => {
  const [lab, bank] = [bankLab({ stage: { maxBytes: "4KB", rollInterval: "1ms" } }), new Bank()];
  const published = new Published(lab);
  const records = [...bank.open(), ...Array.from({ length: 4 }, () => bank.transfer(40)).flat()];
  await lab.load(...records);
  const milestones = await lab.use(async ({ context: { stage } }) => {
    const numbers = Array.from({ length: (await stage.newest()).number }, (_, index) => index + 1);
    const manifests = await Promise.all(numbers.map((number) => stage.manifests.get(number)));
    return new Set(manifests.flatMap((one) => one?.stream?.milestones.map(({ batch }) => batch) ?? []));
  });
  expect(milestones.size).toBeGreaterThan(1);
  expect(await published.expectRight(bank)).toBeGreaterThan(0);
});

test("a connector's snapshot is a point when it has ended, and is no end of the transaction that it interrupts", async () => {
  const [lab, bank] = [bankLab(), new Bank("debezium")];
  const marks = [
    "first",
    "true",
    "true",
    "true",
    "last_in_data_collection",
    "first_in_data_collection",
    "true",
    "true",
    "true",
    "last",
  ];
  const snapshotOf = (records: BankRecord[], lsn: number) =>
    [...of("checking", records), ...of("savings", records)].map((record, index) => {
      const source = { ...(record.source as BankRecord), snapshot: marks[index], lsn, sequence: `[null,"${lsn}"]` };
      return { ...record, op: "r", source };
    });
  const opening = bank.open();
  await lab.load(...snapshotOf(opening, 50).slice(0, 7));
  expect(await newestTime(lab)).toBeUndefined();
  await lab.load(...snapshotOf(opening, 50).slice(7));
  expect(await consistentTime(lab)).toBe(bank.timeOf(1));
  await lab.load(...bank.transfer().slice(0, 1));
  const later = snapshotOf(opening, 5000).map((row) => ({ ...row, source: { ...row.source, ts_ms: Date.now() } }));
  await lab.load(...later.slice(0, 2));
  expect(await consistentTime(lab)).toBe(bank.timeOf(1));
});

describe("there is no point", () => {
  test("of records that do not show their transactions", async () => {
    const [lab, bank] = [bankLab(), new Bank("plain")];
    await lab.load(...bank.open());
    await lab.load(...bank.transfers(2));
    await expect(consistentTime(lab)).rejects.toThrow("the records do not show where a transaction ends");
  });

  test.each(["txind", "xid", "debezium"] as const)(
    "with both tables, if each has files of its own: %s",
    async (dialect) => {
      const [lab, bank] = [bankLab(), new Bank(dialect)];
      for (const records of [bank.open(), bank.transfers(3), bank.transfers(3)])
        for (const table of ["checking", "savings"]) await lab.load(...of(table, records));
      expect(new Published(lab).collect().filter(({ versions }) => versions[SAVINGS] !== undefined)).toEqual([]);
      await expect(consistentTime(lab)).rejects.toThrow("There is no consistent point");
    },
  );

  test("after a file that came late, which also withdraws the last one, until the stream has been in order for an hour", async () => {
    const [lab, bank] = [bankLab(), new Bank()];
    await lab.load(...bank.open());
    const [late, early] = [bank.transfers(2), bank.transfers(2)];
    await lab.load(...early);
    await lab.load(...late);
    await expect(consistentTime(lab)).rejects.toThrow("has come after later ones");
    await lab.load(...bank.transfer());
    expect(await newestTime(lab)).toBeUndefined();
    await after(61, () => lab.load(...bank.transfer()));
    expect(await consistentTime(lab)).toBe(bank.timeOf());
  });

  test("after a transaction whose middle file is missing", async () => {
    const [lab, bank] = [bankLab(), new Bank()];
    await lab.load(...bank.open());
    const records = [...bank.transfer(2), ...bank.transfer(2)];
    await lab.load(...records.slice(0, 1));
    await lab.load(...records.slice(3));
    expect((await pointsOf(lab)).obstacle?.message).toBe("a transaction has come without its first or its last change");
    expect(await consistentTime(lab)).toBe(bank.timeOf(1));
  });

  test("while records are discarded", async () => {
    const [lab, bank] = [bankLab({ onBadRecord: "discard" }), new Bank()];
    await lab.load(...bank.open());
    const [first, second, third] = bank.transfer(2) as [BankRecord, BankRecord, BankRecord];
    await lab.load(first, { ...second, after: undefined }, third);
    await lab.load(...bank.transfer());
    expect((await pointsOf(lab)).obstacle?.message).toContain("records have been discarded");
    expect(await consistentTime(lab)).toBe(bank.timeOf(1));
  });

  test.each(["skipped", "applied"])("after a DDL has aborted a run, until it is %s", async (way) => {
    const [lab, bank] = [bankLab({ ddl: [{ action: "abort" }] }), new Bank()];
    const ddl = { table: "bank.savings", op_type: "DDL", ddl: "ALTER TABLE bank.savings ADD (note VARCHAR2(9))" };
    const records = [...bank.open(), { ...ddl, pos: "111" }, ...bank.transfer()];
    await lab.tryLoad(...records);
    expect((await pointsOf(lab)).obstacle?.message).toContain("records have been discarded");
    if (way === "applied") lab.settings.ddl = [];
    else await lab.use(async (stagemerge) => stagemerge.skipDdl((await stagemerge.ddlReports())[0]?.id as string));
    await lab.load(...records);
    expect(await consistentTime(lab)).toBe(bank.timeOf(2));
  });

  test("of repeats that a stage has from before it followed transactions", async () => {
    const [lab, bank] = [bankLab({ points: "off" }), new Bank()];
    const [whole, last] = [[...bank.open(), ...bank.transfers(2)], bank.transfer(2)];
    await lab.load(...whole, ...last.slice(0, 1));
    await expect(consistentTime(lab)).rejects.toThrow("the setting `points` is off");
    lab.settings.points = undefined;
    await lab.load(...whole.slice(2));
    expect(await newestTime(lab)).toBeUndefined();
    await lab.load(...last.slice(1));
    await lab.load(...bank.transfer());
    expect(await consistentTime(lab)).toBe(bank.timeOf());
  });
});

describe("Debezium's END records", () => {
  test("prove a point across files that each have one topic", async () => {
    const [lab, bank] = [bankLab(), new Bank("debezium with metadata")];
    for (const records of [bank.open(), bank.transfers(4, 3), bank.transfers(4, 3)]) {
      const time = await newestTime(lab);
      for (const topic of ["undefined", "savings", "checking"]) {
        expect(await newestTime(lab)).toBe(time);
        await lab.load(...of(topic, records));
      }
      expect(await consistentTime(lab)).toBe(records.length === 12 ? bank.timeOf(1) : await newestTime(lab));
    }
    expect(await newestTime(lab)).toBe(bank.timeOf());
    await new Published(lab).expectRight(bank);
  });

  test("give no point while a transaction lacks a change, unless it has been open for long at both ends", async () => {
    const [lab, bank] = [bankLab(), new Bank("debezium with metadata")];
    await lab.load(...bank.open().slice(1));
    await lab.load(...bank.transfer(2).filter((_, index) => index !== 1), ...bank.transfers(2));
    await after(20, () => lab.load(...bank.transfer()));
    expect(await pointsOf(lab)).toMatchObject({
      points: [{ time: bank.timeOf(1) }],
      obstacle: { message: expect.stringContaining("a transaction lacks its END record, or changes") },
    });
    bank.transactions += 1000;
    await after(20, () => lab.load(...bank.transfer()));
    expect(await newestTime(lab)).toBe(bank.timeOf());
  });
});

test("an export is in a point only once the stream has passed it", async () => {
  const [lab, bank] = [bankLab(), new Bank()];
  await lab.load(...bank.open());
  const exports = [lab.write(["id,balance", "1,5"], "bank.loans.csv")];
  expect((await lab.use((stagemerge) => stagemerge.snapshot({ exports }))).errors).toEqual([]);
  await lab.load(...bank.transfer());
  const loans = "SELECT * FROM bronze.bank.loans";
  await expect(consistentTime(lab, loans)).rejects.toThrow(
    "bronze.bank.loans is in no consistent point, as it has rows that were read from the source later than the stream has come",
  );
  expect(await consistentTime(lab, totalSql())).toBe(bank.timeOf());
  bank.transactions = Math.ceil((Date.now() - Date.parse(bank.timeOf(0))) / 1000) + 120;
  await lab.load(...bank.transfer());
  await expect(consistentTime(lab, loans)).rejects.toThrow("is in no consistent point");
  // Without a stated zone, the source's times may be hours ahead.
  lab.settings.timeZone = "+00:00";
  await lab.load();
  expect(Object.keys((await pointsOf(lab)).points[0]?.versions ?? {})).toEqual([
    CHECKING,
    "bronze.bank.loans",
    SAVINGS,
  ]);
});

test.each([1, 2])("points go on when a transaction is sent again after %d of its changes", async (sent) => {
  const [lab, bank] = [bankLab(), new Bank()];
  const [first, second] = [bank.open(), bank.transfer(2)];
  await lab.load(...first, ...second.slice(0, sent));
  await lab.load(...second);
  expect(await consistentTime(lab)).toBe(bank.timeOf());
});
