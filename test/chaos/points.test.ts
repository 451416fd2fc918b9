import { expect, test } from "vitest";
import { bankLab, consistentTime, Published } from "../app/points/support.js";
import { isFull } from "../support/size.js";
import { Bank } from "../support/transfers.js";
import { until, type WorkerProcess } from "../support/worker.js";
import { TIMEOUT_MS } from "./crew.js";
import { limit, seed } from "./faults.js";

const ROUNDS = isFull ? 40 : 3;

test.each(isFull ? (["txind", "xid", "debezium with metadata"] as const) : (["xid"] as const))(
  `every point is right while two workers are killed in turn: %s (seed ${seed})`,
  limit,
  async (dialect) => {
    const lab = bankLab({ stage: { rollInterval: "100ms", maxBytes: "3KB" }, merge: { maxBytes: "4KB" } });
    const [bank, published] = [new Bank(dialect, 1 + (seed % 2 ** 30)), new Published(lab)];
    const workers = [lab.spawn(), lab.spawn()];
    const all = [...workers];
    const collecting = setInterval(() => published.collect(), 20);
    let [rest, files] = [bank.open(), 0];
    const drop = (records: object[]) => lab.drop(`${String(++files).padStart(5, "0")}.jsonl`, ...records);

    try {
      for (let round = 0; round < ROUNDS; round++) {
        // A file ends anywhere in a transaction, and the next may begin with repeats.
        const records = [...rest, ...bank.transfers(10 + bank.below(30), 6)];
        const cut = records.length - 1 - bank.below(6);
        rest = records.slice(cut - (bank.below(3) === 0 ? 5 : 0));
        const event = bank.below(2) === 0 ? "staged" : "merged";
        const counts = workers.map((worker) => worker.events(event).length);
        const isAtWork = (worker: WorkerProcess, index: number) => worker.events(event).length > (counts[index] ?? 0);
        drop(records.slice(0, cut));
        await until(() => workers.some(isAtWork));
        const victim = workers.findIndex(isAtWork);
        await workers[victim]?.signal("SIGKILL").exited;
        workers[victim] = lab.spawn();
        all.push(workers[victim]);
      }
      drop([...rest, ...bank.transfer()]);
      const time = bank.timeOf();
      // Without marks, a batch is known to be whole when the next transaction begins.
      await until(async () => {
        const tables = await lab.use((stagemerge) => stagemerge.status());
        return tables.every(({ mergedUpTo }) => mergedUpTo === time);
      }, TIMEOUT_MS);
      drop(bank.transfer().slice(0, dialect === "debezium with metadata" ? 2 : 1));
      await until(async () => expect(await consistentTime(lab)).toBe(time));
    } finally {
      clearInterval(collecting);
    }
    const points = await published.expectRight(bank);
    console.log({ seed, dialect, kills: ROUNDS, transactions: bank.transactions, points });
    expect(points).toBeGreaterThanOrEqual(2);
    expect(all.flatMap((worker) => [...worker.events("failed"), ...worker.events("held")])).toEqual([]);
  },
);
