import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { SettingsInput } from "../../../src/index.js";
import { openS3Store } from "../../../src/storage/stores/s3-store.js";
import { runCli } from "../../support/cli.js";
import { DataStreamServer } from "../../support/data-stream.js";
import { hasKafka, startKafka } from "../../support/kafka.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { hasRedis, REDIS_PASSWORD, RedisServer } from "../../support/redis.js";
import { hasS3, s3Environment } from "../../support/s3.js";
import { s3Place, useEnvironment } from "../../support/s3-in-tests.js";
import { isFull } from "../../support/size.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { TcpRelay } from "../../support/tcp-relay.js";
import { insert, jsonLines, until, WorkerLab } from "../../support/worker.js";
import { hasChromium, useBrowser } from "../monitor/browser.js";
import { LONG_POLL, notices } from "../monitor/support.js";
import { freshnessOf } from "./support.js";

/** A server that hangs takes ten seconds to tell from a slow one, so the short form freezes only Redis. */
const WAYS = isFull ? (["cut", "freeze"] as const) : (["cut"] as const);

interface Outage {
  title: string;
  /** The labels of its metric. */
  labels: string;
  begin(): unknown;
  end(): unknown;
  /** The table's state meanwhile. */
  state?: string;
  /** The stage is out of reach of `status` too. */
  hidesStage?: boolean;
  meanwhile?(): Promise<unknown>;
}

const labWith = (settings: SettingsInput) => new WorkerLab({ monitor: { port: 0, refresh: "500ms" }, ...settings });
const portOf = (url: string) => Number(/:(\d+)/.exec(url.replace(/^.*@/, ""))?.[1]);
const through = (relay: TcpRelay, url: string) => url.replace(`:${relay.target}`, `:${relay.port}`);

describe.runIf(hasChromium)("an outage of an idle worker's", () => {
  const visit = useBrowser();

  /** Starts a worker, and waits for its first merge. */
  async function watch(lab: WorkerLab) {
    const worker = lab.start();
    await lab.merged(1);
    const url = notices(lab).flatMap((notice) => /^Status page: (.*)/.exec(notice)?.[1] ?? [])[0] as string;
    const { page, headline } = await visit(url);
    const get = async (path: string) => {
      const reply = await fetch(url + path);
      return `${reply.status} ${await reply.text()}`;
    };
    const shown = async () => {
      await page.reload();
      return headline();
    };
    const reported = async () => (await lab.use((stagemerge) => stagemerge.health())).headline.text;
    const poll = <Value>(read: () => Promise<Value>) => expect.poll(read, { ...LONG_POLL, interval: 200 });

    async function expectWell(labels: string): Promise<void> {
      await poll(shown).toBe("All merged");
      await poll(() => get("readyz")).toBe("200 ok\n");
      await poll(() => get("metrics")).toContain(`stagemerge_part_up{${labels}} 1`);
      await poll(reported).toBe("All merged");
      await poll(() => freshnessOf(lab)).toMatchObject([{ state: "quiet", outage: null, outage_since: null }]);
    }

    async function suffer({ title, labels, begin, end, state = "stale", hidesStage, meanwhile }: Outage) {
      const down = `${title} is down`;
      await expectWell(labels);
      await begin();
      await poll(shown).toBe(down);
      await meanwhile?.();
      expect(await get("readyz")).toMatch(new RegExp(`^503 ${down}: .+\nFix: .+`));
      expect(await get("healthz")).toBe("200 ok\n");
      expect(await get("metrics")).toContain(`stagemerge_part_up{${labels}} 0`);
      await poll(() => get("metrics")).toContain(`state="${state}"} 1`);
      await poll(() => freshnessOf(lab)).toMatchObject([
        { state, outage: down, outage_since: expect.any(String), outage_fix: expect.any(String) },
      ]);
      if (!hidesStage) await poll(reported).toBe(down);
      const everything = [await page.content(), await get("readyz"), JSON.stringify(await freshnessOf(lab))];
      expect(everything.join()).not.toContain(REDIS_PASSWORD);

      await end();
      await expectWell(labels);
      expect((await page.locator(".recovered").allInnerTexts()).join()).toContain(title);
      expect(notices(lab)).toContain(`${title} is up again`);
    }

    return { suffer, get, stop: async () => expect(await worker.stop()).toEqual({ errors: [] }) };
  }

  test("folder, and of a stage that is moved away", async () => {
    const lab = labWith({});
    lab.drop("a.jsonl", insert(1));
    const { suffer, get, stop } = await watch(lab);
    const moving = (name: string) => {
      const [here, away] = [join(lab.folder, name), join(lab.folder, "away")];
      return { begin: () => renameSync(here, away), end: () => renameSync(away, here) };
    };
    const status = async () => (await runCli(lab.folder, ["status"])).stdout;
    await suffer({
      title: "The source folder",
      labels: 'kind="source",name="folder"',
      ...moving("in"),
      meanwhile: () =>
        expect.poll(status, LONG_POLL).toMatch(/^The source folder is down\n.*item +stale .*no such file.*\nFix: /s),
    });
    await suffer({
      title: "The stage",
      labels: 'kind="stage",name="stage"',
      ...moving(".stagemerge"),
      async meanwhile() {
        lab.drop("b.jsonl", insert(2));
        expect(await get("readyz")).toContain(".stagemerge is gone");
        expect(await status()).toMatch(/^The stage is down\n.*has fed bronze\.shop\.item\nFix: /s);
        expect(existsSync(join(lab.folder, ".stagemerge"))).toBe(false);
      },
    });
    await lab.merged(2);
    await stop();
    expect(await lab.ids()).toEqual([1, 2]);
    expect(notices(lab).join()).not.toContain("Another worker");
  });

  test.runIf(hasS3).each(WAYS)("bucket, by a %s", async (way) => {
    const { url, relay: bucket } = await s3Place();
    const relay = await TcpRelay.start(portOf(bucket.endpoint));
    useEnvironment(s3Environment(through(relay, bucket.endpoint)));
    const lab = labWith({ stage: { url } });
    lab.drop("a.jsonl", insert(1));
    const { suffer, stop } = await watch(lab);
    const outage = { begin: () => relay[way](), end: () => relay.mend() };
    await suffer({ title: "The stage", labels: 'kind="stage",name="stage"', hidesStage: true, ...outage });
    await stop();
  });

  test.runIf(hasS3).each(WAYS)("bucket of files, by a %s", async (way) => {
    const { url, relay: bucket } = await s3Place();
    await (await openS3Store(url)).put("a.jsonl", Buffer.from(jsonLines(insert(1))));
    const relay = await TcpRelay.start(portOf(bucket.endpoint));
    useEnvironment(s3Environment(through(relay, bucket.endpoint)));
    const { suffer, stop } = await watch(labWith({ source: { folder: url } }));
    const outage = { begin: () => relay[way](), end: () => relay.mend() };
    await suffer({ title: "The source folder", labels: 'kind="source",name="folder"', ...outage });
    await stop();
  });

  test.runIf(hasPostgres && isFull).each(WAYS)("captured database, by a %s", async (way) => {
    const server = await startPostgres({ logical: true });
    onTestFinished(() => server.stop());
    await server.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    const relay = await TcpRelay.start(portOf(server.url));
    const lab = labWith({ source: { database: { url: through(relay, server.url), capture: true } } });
    const { suffer, stop } = await watch(lab);
    const outage = { begin: () => relay[way](), end: () => relay.mend() };
    await suffer({ title: "The source database", labels: 'kind="source",name="capture"', ...outage });
    await stop();
  });

  test.runIf(hasRedis && isFull)("connection to Redis, which a firewall has forgotten", async () => {
    const redis = await RedisServer.start();
    const [queue, relay] = [redis.queue("changes"), await TcpRelay.start(portOf(redis.url))];
    await queue.add("records", jsonLines(insert(1)));
    const lab = labWith({ source: { queue: { name: "changes", url: through(relay, redis.url) } } });
    const { stop } = await watch(lab);
    relay.forget();
    await queue.add("records", jsonLines(insert(2)));
    await until(async () => (await lab.ids()).includes(2));
    await stop();
  });

  test.runIf(hasRedis)("Redis, which hangs and then stops", async () => {
    const redis = await RedisServer.start();
    await redis.queue("changes").add("records", jsonLines(insert(1)));
    const lab = labWith({ source: { queue: { name: "changes", url: redis.url } } });
    const { suffer, stop } = await watch(lab);
    const part = { title: "The source queue", labels: 'kind="source",name="queue"' };
    await suffer({ ...part, begin: () => redis.freeze(), end: () => redis.kill().then(() => redis.start()) });
    await suffer({ ...part, begin: () => redis.kill(), end: () => redis.start() });
    await stop();
  });

  test.each(WAYS)("Data Stream, by a %s", async (way) => {
    const stream = await DataStreamServer.start();
    stream.append([{ op_type: "INSERT", primary_keys: ["ID"], after: { ID: 1 } }]);
    const relay = await TcpRelay.start(portOf(stream.settings.url));
    const lab = labWith({ source: { dataStream: { ...stream.settings, url: through(relay, stream.settings.url) } } });
    const { suffer, stop } = await watch(lab);
    const outage = { begin: () => relay[way](), end: () => relay.mend() };
    await suffer({ title: "The Data Stream", labels: 'kind="source",name="dataStream"', ...outage });
    await stop();
  });

  test.runIf(hasKafka)("Kafka", { timeout: 600_000 }, async () => {
    const relay = await TcpRelay.start();
    const address = `127.0.0.1:${relay.port}`;
    const kafka = await startKafka({ "advertised.listeners": `PLAINTEXT://${address},SASL_SSL://127.0.0.1:1` });
    onTestFinished(() => kafka.stop());
    relay.target = portOf(kafka.broker);
    const topic = await kafka.createTopic();
    await kafka.send(topic, { value: JSON.stringify(insert(1)) });
    const { suffer, stop } = await watch(labWith({ source: { kafka: { brokers: address, topics: topic } } }));
    for (const way of WAYS) {
      const outage = { begin: () => relay[way](), end: () => relay.mend() };
      await suffer({ title: "The Kafka source", labels: 'kind="source",name="kafka"', ...outage });
    }
    await stop();
  });

  test.runIf(hasSpark)("Spark, while which the lag grows", { timeout: 900_000 }, async () => {
    const relay = await TcpRelay.start(portOf(await sparkUrl()));
    const schema = uniqueSchema();
    const lab = new WorkerLab({
      engine: { url: through(relay, await sparkUrl()) },
      map: [{ target: `${schema}.*` }],
      monitor: { port: 0, refresh: "500ms", freshness: `${schema}.freshness` },
    });
    lab.drop("a.jsonl", insert(1));
    const { suffer, get, stop } = await watch(lab);
    const lag = async () => Number(/^stagemerge_table_lag_seconds\S+ (\d+)/m.exec(await get("metrics"))?.[1]);
    for (const [index, way] of WAYS.entries()) {
      await suffer({
        title: "Spark",
        labels: 'kind="engine",name="spark"',
        state: "behind",
        begin: () => relay[way](),
        end: () => relay.mend(),
        async meanwhile() {
          lab.drop(`${way}.jsonl`, insert(2 + index));
          await until(async () => (await lag()) >= 2);
        },
      });
    }
    await stop();
  });
});
