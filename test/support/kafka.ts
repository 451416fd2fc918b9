import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Admin, Producer } from "@platformatic/kafka";
import { vi } from "vitest";
import { selfSignedCertificate } from "./gateway-certificate.js";
import { classPath, SMALL_JVM } from "./maven.js";
import { startJava } from "./maven-process.js";

export { hasMaven as hasKafka } from "./maven.js";

/** As OCI Streaming spells them. Both SASL mechanisms of the secure listener take this password. */
export const KAFKA_USER = { username: "tenancy/worker/ocid1.streampool.oc1..test", password: "s3cret-token" };
export const SCRAM_USER = "worker";

export interface Message {
  partition?: number;
  key?: object | string;
  value: object | string | null;
  timestamp?: number;
}

export type Kafka = Awaited<ReturnType<typeof startKafka>>;

/** One broker on loopback, with a plain listener at `broker` and one with TLS and SASL at `secureBroker`. */
export async function startKafka(overrides: Record<string, string | number> = {}) {
  const jars = await classPath("kafka");
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-kafka-"));
  const [broker, secureBroker, controller] = (await freeAddresses(3)) as [string, string, string];
  const { key, cert } = selfSignedCertificate();
  const ca = join(folder, "ca.pem");
  writeFileSync(ca, cert);
  writeFileSync(join(folder, "broker.pem"), key + cert);
  const config = join(folder, "server.properties");
  const security = "org.apache.kafka.common.security";
  writeProperties(config, {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.quorum.voters": `1@${controller}`,
    "controller.listener.names": "CONTROLLER",
    listeners: `PLAINTEXT://${broker},SASL_SSL://${secureBroker},CONTROLLER://${controller}`,
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
    "log.dirs": join(folder, "data"),
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.enable": "false",
    "log.retention.ms": -1,
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": join(folder, "broker.pem"),
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    "listener.name.sasl_ssl.plain.sasl.jaas.config": `${security}.plain.PlainLoginModule required "user_${KAFKA_USER.username}"="${KAFKA_USER.password}";`,
    "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": `${security}.scram.ScramLoginModule required;`,
    ...overrides,
  });
  const scram = `SCRAM-SHA-512=[name=${SCRAM_USER},password=${KAFKA_USER.password}]`;
  const format = ["kafka.tools.StorageTool", "format", "-t", "stagemergeTestCluster0", "-c", config, "-S", scram];
  await promisify(execFile)("java", [...SMALL_JVM, "-cp", jars, ...format]);
  const launch = () => startJava(jars, ["kafka.Kafka", config], "Kafka Server started");
  let server = await launch();

  const client = { clientId: "test", bootstrapBrokers: [broker], timeout: 30_000, retries: 60, retryDelay: 250 };
  const admin = new Admin(client);
  const producer = new Producer(client);

  const endsOf = async (name: string, count: number) => {
    const partitions = Array.from({ length: count }, (_, partitionIndex) => ({ partitionIndex, timestamp: -1n }));
    admin.clearMetadata();
    const [topic] = await admin.listOffsets({ topics: [{ name, partitions }] });
    return topic?.partitions.map(({ offset }) => offset) ?? [];
  };

  /** Leaders take up their partitions a moment after the controller has answered. */
  const partitionsLed = async (name: string, count: number) => {
    await vi.waitUntil(async () => (await endsOf(name, count).catch(() => [])).length === count, 60_000);
    producer.clearMetadata();
  };

  return {
    broker,
    secureBroker,
    ca,
    client,
    admin,
    async createTopic(
      partitions = 1,
      { name = uniqueTopic(), compression = "producer", settings = {} } = {},
    ): Promise<string> {
      const configs = Object.entries({ "compression.type": compression, ...settings }).map(([name, value]) => ({
        name,
        value,
      }));
      await admin.createTopics({ topics: [name], partitions, replicas: 1, configs });
      await partitionsLed(name, partitions);
      return name;
    },
    async growTopic(name: string, count: number): Promise<void> {
      await admin.createPartitions({ topics: [{ name, count, assignments: null }] });
      await partitionsLed(name, count);
    },
    async send(topic: string, ...messages: Message[]): Promise<void> {
      await producer.send({ messages: messages.map((message) => toProduce(topic, message)) });
    },
    /** How many messages a lag tool would show the group to be behind. */
    async lagOf(group: string, topics: string[]): Promise<number> {
      const [found] = await admin.listConsumerGroupOffsets({ groups: [group] });
      const committed = found?.topics.flatMap(({ partitions }) => partitions.map((one) => one.committedOffset)) ?? [];
      const metadata = await admin.metadata({ topics, forceUpdate: true });
      const ends = await Promise.all(
        topics.map((name) => endsOf(name, metadata.topics.get(name)?.partitionsCount ?? 0)),
      );
      const sum = (offsets: bigint[]) => offsets.reduce((total, offset) => total + Number(offset), 0);
      return sum(ends.flat()) - sum(committed);
    },
    async crashAndRestart(): Promise<void> {
      await server.stop();
      server = await launch();
    },
    async stop(): Promise<void> {
      await Promise.all([admin.close(), producer.close()]);
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export function uniqueTopic(): string {
  return `shop.${randomBytes(4).toString("hex")}`;
}

export function toProduce(topic: string, { partition = 0, key, value, timestamp = Date.now() }: Message) {
  const bytes = (part?: object | string | null) => {
    if (part === undefined || part === null || Buffer.isBuffer(part)) return part ?? undefined;
    return Buffer.from(typeof part === "string" ? part : JSON.stringify(part));
  };
  return { topic, partition, key: bytes(key), value: bytes(value), timestamp: BigInt(timestamp) };
}

export function writeProperties(file: string, properties: Record<string, string | number | boolean>): void {
  const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(file, lines.join(""));
}

async function freeAddresses(count: number): Promise<string[]> {
  const probes = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(probes.map((probe) => once(probe, "listening")));
  const addresses = probes.map((probe) => `127.0.0.1:${(probe.address() as AddressInfo).port}`);
  await Promise.all(probes.map((probe) => once(probe.close(), "close")));
  return addresses;
}
