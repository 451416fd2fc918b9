import { describe, expect, test } from "vitest";
import { hasKafka, uniqueTopic } from "../../support/kafka.js";
import { Lab } from "../../support/lab.js";
import { insert, until, WorkerLab } from "../../support/worker.js";
import { kafka, range, reading, run, useKafka } from "./support.js";

const idsIn = async (lab: Lab) => (await lab.rows()).map(({ ID }) => Number(ID));
const inserts = (...ids: number[]) => ids.map((id) => ({ value: insert(id) }));

/** Meets the loss, and then does as the message says. */
async function expectLossAndGoOn(lab: Lab, topic: string, cause: string, changes: number): Promise<void> {
  const [error] = (await run(lab, changes)).errors;
  expect(error).toMatchObject({ kind: "input", message: expect.stringContaining(cause) });
  lab.settings = reading(topic, { replayFrom: /replayFrom: (\S+)`/.exec(error?.fix ?? "")?.[1] });
  expect((await run(lab, changes)).errors).toEqual([]);
}

describe.runIf(hasKafka)("resuming Kafka", () => {
  useKafka();

  test("a run that ends inside a message goes on there, even without positions", async () => {
    const topic = await kafka.createTopic();
    const records = range(1, 5).map((id) => JSON.stringify(insert(id, { pos: undefined })));
    await kafka.send(topic, { value: records.join("") }, ...inserts(6));
    const lab = new Lab({ ...reading(topic), order: "arrival", map: { mode: "append" } });
    for (const changes of [2, 2, 2]) await run(lab, changes);
    expect(await idsIn(lab)).toEqual(range(1, 6));
  });

  test("a bad message stops the run at its offset, until it may be discarded", async () => {
    const topic = await kafka.createTopic();
    await kafka.send(
      topic,
      ...inserts(1),
      { value: "\0\0\0\0\x01avro" },
      { value: "\0x" },
      { value: "" },
      ...inserts(2),
    );
    const lab = new Lab(reading(topic));
    for (const _ of [1, 2])
      expect((await run(lab, 9)).errors[0]?.message).toContain(`${topic}[0]@1: the message is not JSON`);
    expect(await idsIn(lab)).toEqual([1]);
    lab.settings.onBadRecord = "discard";
    expect(await run(lab, 1)).toMatchObject({ discarded: 2, errors: [] });
    expect(await idsIn(lab)).toEqual([1, 2]);
  });

  test("an expired offset stops the run; going on passes over nothing that is left", async () => {
    const topic = await kafka.createTopic(2);
    const lab = new Lab(reading(topic));
    await kafka.send(topic, ...inserts(1));
    await run(lab, 1);
    const timestamp = Date.now() - 60_000;
    await kafka.send(topic, ...[2, 3].map((id) => ({ value: insert(id), timestamp })), {
      partition: 1,
      value: insert(4),
      timestamp,
    });
    await kafka.admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition: 0, offset: 2n }] }] });
    await expectLossAndGoOn(lab, topic, `${topic}[0] no longer has offset 1`, 2);
    expect(await idsIn(lab)).toEqual([1, 3, 4]);
  });

  test("a re-created topic stops the run, though it has the saved offset", async () => {
    const topic = await kafka.createTopic();
    const lab = new Lab(reading(topic));
    await kafka.send(topic, ...inserts(1));
    await run(lab, 1);
    await kafka.admin.deleteTopics({ topics: [topic] });
    await until(() => kafka.createTopic(1, { name: topic }));
    await kafka.send(topic, ...inserts(2, 3));
    await expectLossAndGoOn(lab, topic, "was deleted and created again", 2);
    expect(await idsIn(lab)).toEqual([1, 2, 3]);
  });

  test("replayFrom is applied once for each value, and read in timeZone", async () => {
    const topic = await kafka.createTopic();
    await kafka.send(
      topic,
      ...range(1, 4).map((hour) => ({ value: insert(hour), timestamp: Date.UTC(2026, 2, 1, hour) })),
    );
    const lab = new Lab({ ...reading(topic, { replayFrom: "2026-03-01T03:00:00Z" }) });
    await run(lab, 1);
    await run(lab, 1);
    expect(await idsIn(lab)).toEqual([3, 4]);
    lab.settings = { ...reading(topic, { replayFrom: "2026-03-01 04:00" }), timeZone: "+02:00" };
    expect((await run(lab, 3)).tables["bronze.shop.item"]).toMatchObject({ insert: 1, repeats: 2 });
    expect(await idsIn(lab)).toEqual([2, 3, 4]);
  });

  test("a worker finds new topics and partitions, commits to its group, and outlives the broker", async () => {
    const prefix = uniqueTopic();
    const lab = new WorkerLab(reading(`${prefix}.*`, { group: prefix }));
    const worker = lab.start();
    await until(() =>
      worker.events.some((event) => event.type === "notice" && event.message.includes("No topic matches")),
    );
    await kafka.send(await kafka.createTopic(1, { name: `${prefix}_other` }), ...inserts(99));
    const topic = await kafka.createTopic(1, { name: `${prefix}.item` });
    await kafka.send(topic, ...inserts(1, 2));
    await lab.merged(2);
    await kafka.growTopic(topic, 3);
    await kafka.send(topic, { partition: 2, value: insert(3) });
    await lab.merged(3);
    await kafka.crashAndRestart();
    await kafka.send(topic, { partition: 1, value: insert(4) });
    await until(() => lab.staged === 4, 90_000);
    await lab.merged(4);
    await until(async () => (await kafka.lagOf(prefix, [topic])) === 0);
    expect((await worker.stop()).errors).toEqual([]);
    expect(await lab.ids()).toEqual([1, 2, 3, 4]);
  }, 240_000);
});
