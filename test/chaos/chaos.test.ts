import { expect, test } from "vitest";
import { hasRedis } from "../support/redis.js";
import { hasS3 } from "../support/s3.js";
import { sharedS3, useEnvironment } from "../support/s3-in-tests.js";
import { isFull } from "../support/size.js";
import { hasSpark } from "../support/spark.js";
import { startBucket } from "../support/worker.js";
import { startCluster } from "../support/worker-on-spark.js";
import { Arena } from "./arena.js";
import { embeddedFaults, limit, seed, unleash } from "./faults.js";
import { lakeFaults } from "./lake-faults.js";
import { sparkFaults } from "./spark-faults.js";

function conclude(arena: Arena, faults: Record<string, number>): void {
  const [batches, merges] = [arena.events("staged").length, arena.events("merged").length];
  console.log({ seed, faults, changes: arena.producer.changes, batches, merges });
  expect(arena.events("held").filter(({ msg }) => !/MD5|checksum/.test(msg))).toEqual([]);
}

test.skipIf(!hasRedis)(
  `tables equal the source after faults, on the embedded engine (seed ${seed})`,
  limit,
  async () => {
    const arena = await Arena.open(seed, await startBucket());
    conclude(arena, await unleash(arena, seed, isFull ? 7 : 1, (dice) => embeddedFaults(arena, dice)));
  },
);

test.skipIf(!hasRedis || !hasS3)(
  `tables equal the source after faults, in a lake on S3 (seed ${seed})`,
  limit,
  async () => {
    const s3 = await sharedS3();
    useEnvironment(s3.env);
    const arena = await Arena.open(seed, await startBucket(), { lake: s3.newUrl() }, s3);
    conclude(arena, await unleash(arena, seed, isFull ? 7 : 1, (dice) => lakeFaults(arena, dice)));
  },
);

test.skipIf(!hasRedis || !hasSpark)(
  `tables equal the source after faults, on Spark (seed ${seed})`,
  limit,
  async () => {
    const cluster = await startCluster({ hasOwnSpark: isFull });
    const arena = await Arena.open(seed, cluster.bucket, cluster.settings);
    conclude(arena, await unleash(arena, seed, 1, () => sparkFaults(arena, cluster)));
  },
);

// The full form has this fault among the others. Spark's two cold starts take longer than all of those.
test.skipIf(!hasRedis || !hasSpark || isFull)(
  `tables equal the source after Spark is killed during a MERGE (seed ${seed})`,
  { ...limit, tags: ["longest"] },
  async () => {
    const cluster = await startCluster({ hasOwnSpark: true });
    const arena = await Arena.open(seed, cluster.bucket, cluster.settings);
    const restarts = () => sparkFaults(arena, cluster).filter(({ kind }) => kind === "Spark restarted");
    const faults = await unleash(arena, seed, 1, restarts);
    expect(faults).toEqual({ "Spark restarted": 1 });
    conclude(arena, faults);
  },
);
