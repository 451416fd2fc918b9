import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasKafka, type Kafka, startKafka } from "../support/kafka.js";
import { type Fixture, KAFKA, KAFKA_DEBEZIUM, messagesOf } from "./fixtures.js";
import { between } from "./story.js";
import { Upgraded } from "./upgraded.js";

describe.runIf(hasKafka)("Kafka", () => {
  let kafka: Kafka;
  beforeAll(async () => {
    kafka = await startKafka();
  });
  afterAll(() => kafka?.stop());

  async function upgraded(fixture: Fixture): Promise<Upgraded> {
    const lab = new Upgraded(fixture);
    const topics = await kafka.createTopic(fixture.modes.length, { name: fixture.name });
    lab.settings.source = { kafka: { brokers: kafka.broker, topics } };
    return lab;
  }

  /** A broker draws each topic's id itself, so the checkpoint is given the id that the topic has here. */
  async function adoptTopic({ folder, fixture: { name } }: Upgraded): Promise<void> {
    const oldId = readFileSync(join(folder, "old/topic-id"), "utf8").trim();
    const newId = (await kafka.admin.metadata({ topics: [name] })).topics.get(name)?.id as string;
    const manifests = join(folder, ".stagemerge/manifests/999999999");
    for (const file of readdirSync(manifests).map((one) => join(manifests, one)))
      writeFileSync(file, readFileSync(file, "utf8").replaceAll(oldId, newId));
  }

  test("reading resumes in the middle of a message, where no position could tell a repeat", async () => {
    const lab = await upgraded(KAFKA);
    await adoptTopic(lab);
    await lab.expectRows("as the release left it");
    await kafka.send(KAFKA.name, ...messagesOf(KAFKA, between(undefined)));
    await lab.runThrough(between("update 8 twice"));
    await lab.expectRows("after new records");
    await lab.remerge({ drop: true });
    await lab.expectRows("after the tables were dropped and rebuilt");
  });

  test("partitions resume, take a late message and a replay, and a re-created topic is noticed", async () => {
    const { name, batches, late } = KAFKA_DEBEZIUM;
    const lab = await upgraded(KAFKA_DEBEZIUM);
    const [next, last] = [between("insert 9 new", "update 9 last"), between("update 9 last")];
    for (const steps of [...batches, late, next]) await kafka.send(name, ...messagesOf(KAFKA_DEBEZIUM, steps));

    const elsewhere = new Upgraded(KAFKA_DEBEZIUM);
    elsewhere.settings = lab.settings;
    const { errors } = await elsewhere.use((stagemerge) => stagemerge.run({ maxEvents: 1 }));
    expect(errors).toMatchObject([{ message: expect.stringContaining("created again") }]);

    await adoptTopic(lab);
    await lab.runThrough([...late, ...next]);
    await lab.expectRows("after late and new records");

    await kafka.send(name, ...messagesOf(KAFKA_DEBEZIUM, last));
    lab.settings.source = { kafka: { brokers: kafka.broker, topics: name, replayFrom: "2000-01-01T00:00:00Z" } };
    await lab.runThrough(last);
    await lab.expectRows("after a replay");
    await lab.remerge({ drop: true });
    await lab.expectRows("after the tables were dropped and rebuilt");
  });
});
