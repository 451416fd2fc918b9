import { Producer } from "@platformatic/kafka";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Cluster } from "../../../src/sources/kafka/cluster.js";
import { consistentTime, latestTotal, Published } from "../../app/points/support.js";
import { catchUp, SlowLab } from "../../support/catch-up.js";
import { hasKafka, toProduce, uniqueTopic } from "../../support/kafka.js";
import { BANK_MAP, Bank, type BankRecord, TOTAL } from "../../support/transfers.js";
import { insert, until } from "../../support/worker.js";
import { kafka, range, reading, recordsUpTo, useKafka } from "./support.js";

/** Runs `work` before each fetch, and so after the ends were found. */
function beforeEachFetch(work: () => Promise<unknown>): void {
  const { fetch } = Cluster.prototype;
  const fetches = vi.spyOn(Cluster.prototype, "fetch").mockImplementation(async function (this: Cluster, ...request) {
    await work();
    return fetch.apply(this, request);
  });
  onTestFinished(() => fetches.mockRestore());
}

async function begin(topic: string, id: number) {
  const producer = new Producer({ ...kafka.client, idempotent: true, transactionalId: `${topic}-${id}` });
  onTestFinished(() => producer.close());
  const transaction = await producer.beginTransaction();
  await transaction.send({ messages: [toProduce(topic, { value: insert(id) })] });
  return transaction;
}

describe.runIf(hasKafka)("catching up with Kafka", () => {
  useKafka({ "log.cleaner.enable": "true", "log.cleaner.backoff.ms": 100, "log.cleaner.dedupe.buffer.size": 2 ** 21 });

  test("stops where each partition of a pattern ended, although more keeps coming", async () => {
    const prefix = uniqueTopic();
    const [busy, quiet] = [`${prefix}.busy`, `${prefix}.quiet`];
    const lab = new SlowLab(reading(`${prefix}.*`, { group: prefix }));
    expect(await catchUp(lab)).toEqual([]);
    await Promise.all([kafka.createTopic(3, { name: busy }), kafka.createTopic(1, { name: quiet })]);
    // These take several fetches.
    for (const id of range(1, 8)) await kafka.send(busy, { value: insert(id, { filler: "x".repeat(400_000) }) });
    await kafka.send(busy, { partition: 1, value: insert(9) }, { partition: 1, key: "k", value: null });
    let last = 9;
    beforeEachFetch(() => kafka.send(busy, ...[0, 1, 2].map((partition) => ({ partition, value: insert(++last) }))));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], range(1, 9)]);
    const before = range(1, last);
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], before]);
  });

  test("gets past markers and aborted messages, and waits for what an open transaction holds back", async () => {
    const topic = await kafka.createTopic();
    const lab = new SlowLab(reading(topic));
    await (await begin(topic, 1)).commit();
    await (await begin(topic, 2)).abort();
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1]]);

    const [first, last] = [await begin(topic, 3), await begin(topic, 5)];
    await kafka.send(topic, { value: insert(4) });
    await last.abort();
    const run = catchUp(lab);
    await until(() => lab.events.some((event) => event.type === "notice" && /open transaction/.test(event.message)));
    await first.abort();
    expect([await run, await lab.ids()]).toEqual([[], [1, 4]]);
  });

  test("reads a compacted topic, and one whose messages have all expired", async () => {
    const [compacted, expired] = [uniqueTopic(), await kafka.createTopic()];
    const settings = { "cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0" };
    await kafka.createTopic(1, { name: compacted, settings });
    for (const [at, id] of [1, 2, 1, 2, 3].entries())
      await kafka.send(compacted, { key: `${id}`, value: insert(id), timestamp: Date.now() - 10_000 + at * 1000 });
    const firstOffset = async () => (await recordsUpTo(reading(compacted), () => true))[0]?.next.offset;
    await until(async () => (await firstOffset()) === 3n);
    await kafka.send(expired, { value: insert(9) });
    await kafka.admin.deleteRecords({ topics: [{ name: expired, partitions: [{ partition: 0, offset: 1n }] }] });
    const lab = new SlowLab(reading(`${compacted}, ${expired}`, { group: compacted }));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1, 2, 3]]);
  });

  test("does not succeed if a topic is deleted before it is read", async () => {
    const topic = await kafka.createTopic();
    await kafka.send(topic, { value: insert(1) });
    let deleting: Promise<unknown> | undefined;
    const isGone = async () => !(await kafka.admin.listTopics()).includes(topic);
    beforeEachFetch(() => (deleting ??= kafka.admin.deleteTopics({ topics: [topic] }).then(() => until(isGone))));
    const { events, stop } = new SlowLab(reading(topic)).start({ untilCaughtUp: true });
    await until(() => events.some((event) => event.type === "retrying" && /went away/.test(event.error.message)));
    expect((await stop()).errors).toHaveLength(1);
  });

  /** A topic of two partitions for each table, as Debezium has them, and one for its BEGINs and ENDs. */
  async function bankTopics(bank: Bank, markerPartitions: number) {
    const prefix = uniqueTopic();
    const partitions = { checking: 2, savings: 2, transaction: markerPartitions };
    for (const [name, count] of Object.entries(partitions))
      await kafka.createTopic(count, { name: `${prefix}.${name}` });
    const stage = { maxBytes: "3KB" };
    const lab = new SlowLab({ ...reading(`${prefix}.*`, { group: prefix }), map: BANK_MAP, stage, merge: stage });
    let sent = 0;
    /** Many records have one timestamp, as in a busy stream. */
    const stamp = (records: BankRecord[]) =>
      records.map((value) => ({ value, timestamp: Date.UTC(2026, 2, 1) + Math.floor(sent++ / 20) }));
    const send = async (messages: ReturnType<typeof stamp>, names = Object.keys(partitions)) => {
      for (const name of names) {
        const own = messages.filter(({ value }) => ((value.source as BankRecord)?.table ?? "transaction") === name);
        const partitionOf = ({ after }: BankRecord) => (after ? (after as { id: number }).id % 2 : 0);
        await kafka.send(`${prefix}.${name}`, ...own.map((one) => ({ ...one, partition: partitionOf(one.value) })));
      }
    };
    await send(stamp(bank.open()));
    return { lab, stamp, send };
  }

  test("has consistent points where Debezium's ENDs prove them, in a backlog and with a topic that lags", async () => {
    const bank = new Bank("debezium with metadata");
    const { lab, stamp, send } = await bankTopics(bank, 1);
    await send(stamp(bank.transfers(100, 3)));
    expect(await catchUp(lab)).toEqual([]);
    const messages = stamp(bank.transfers(3));
    await send(messages, ["transaction", "checking"]);
    expect(await catchUp(lab)).toEqual([]);
    expect(await latestTotal(lab)).not.toBe(TOTAL);
    expect(await consistentTime(lab)).toBe(bank.timeOf(101));
    await send(messages, ["savings"]);
    expect(await catchUp(lab)).toEqual([]);
    expect(await consistentTime(lab)).toBe(bank.timeOf());
    expect(await new Published(lab).expectRight(bank)).toBeGreaterThanOrEqual(2);
    const milestones = await lab.use(async ({ context }) => {
      const numbers = range(1, (await context.stage.newest()).number);
      const manifests = await Promise.all(numbers.map((number) => context.stage.manifests.get(number)));
      return manifests.filter((one) => one?.stream?.milestones.at(-1)?.batch === one?.number).length;
    });
    expect(milestones).toBeGreaterThan(3);
  });

  test("has no consistent point if the ENDs come from several partitions", async () => {
    const { lab } = await bankTopics(new Bank("debezium with metadata"), 2);
    expect(await catchUp(lab)).toEqual([]);
    await expect(consistentTime(lab)).rejects.toThrow("the changes come from several partitions");
  });
});
