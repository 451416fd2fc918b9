import { expect, test } from "vitest";
import { ogg } from "../../support/lab.js";
import { hasRedis, RedisServer } from "../../support/redis.js";
import { hasSpark, uniqueSchema } from "../../support/spark.js";
import { jsonLines, WorkerLab } from "../../support/worker.js";
import { startCluster } from "../../support/worker-on-spark.js";

test.skipIf(!hasRedis || !hasSpark)(
  "a job goes through a batch in the bucket and the signed gateway into a table on Spark",
  { timeout: 900_000 },
  async () => {
    const redis = await RedisServer.start();
    const { bucket, gateway, settings } = await startCluster();
    const schema = uniqueSchema();
    const lab = new WorkerLab({
      ...settings,
      stage: { url: `${bucket.url}/cdc`, format: "avro" },
      map: [{ target: `${schema}.*` }],
      oci: bucket.settings,
      queue: { url: redis.url },
      source: { queue: { name: "changes" } },
    });
    const changes = redis.queue("changes");
    const inserts = [1, 2, 3].map((ID) => ogg("I", ID, { after: { ID, NAME: `n${ID}`, STOCK: 0 } }));
    await changes.add("inserts", jsonLines(...inserts).replace('"STOCK":0', '"STOCK":9007199254740993'));
    expect(await lab.spawn("--max-events", "3").exited).toBe(0);

    await changes.add("key change", ogg("U", 4, { before: { ID: 1 }, after: { ID: 4, NAME: "it's Zoë" } }));
    await changes.add("delete", ogg("D", 5, { before: { ID: 2 } }));
    expect(await lab.spawn("--max-events", "2").exited).toBe(0);

    expect(await lab.rows(`${schema}.item`)).toEqual([
      { ID: "3", NAME: "n3", STOCK: "0" },
      { ID: "4", NAME: "it's Zoë", STOCK: "9007199254740993" },
    ]);
    expect(await changes.getCompletedCount()).toBe(3);
    expect(gateway.statements).toContainEqual(expect.stringMatching(/^MERGE INTO/m));
    expect(gateway.statements).toContainEqual(expect.stringContaining(`${bucket.url}/cdc/tables/`));
  },
);
