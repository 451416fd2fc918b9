import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import type { SettingsInput } from "../../src/settings/settings.js";
import { type Gateway, startGateway } from "./gateway.js";
import type { ObjectStorageServer } from "./object-storage.js";
import { bucketSparkConf } from "./oci-spark.js";
import { scratchFolder } from "./scratch.js";
import { type PrivateSpark, sparkUrl, startPrivateSpark } from "./spark.js";
import { startBucket } from "./worker.js";

export interface Cluster {
  bucket: ObjectStorageServer;
  /** Spark's own address. */
  url: string;
  /** Only a Spark of the test's own may be stopped. */
  ownSpark?: PrivateSpark;
  gateway: Gateway;
  settings: SettingsInput;
}

/** A bucket and a Spark that reads it, behind a gateway that checks the bucket's key. */
export async function startCluster({ hasOwnSpark = false } = {}): Promise<Cluster> {
  // A server that was started by hand knows no bucket.
  const pair = await (hasOwnSpark || process.env.STAGEMERGE_TEST_SPARK ? withOwnSpark() : withSharedSpark());
  const gateway = await startGateway(pair.url, pair.bucket.identity);
  onTestFinished(() => gateway.close());
  const ca = join(scratchFolder(), "ca.pem");
  writeFileSync(ca, gateway.ca);
  return { ...pair, gateway, settings: { catalog: "spark_catalog", engine: { url: gateway.url, ca } } };
}

async function withOwnSpark() {
  const bucket = await startBucket();
  const ownSpark = await startPrivateSpark(bucketSparkConf(bucket));
  onTestFinished(() => ownSpark.dispose());
  return { bucket, url: ownSpark.url, ownSpark };
}

async function withSharedSpark() {
  const { bucket: name, folder: link } = inject("sparkBuckets")[Number(process.env.VITEST_POOL_ID) - 1];
  const bucket = await startBucket(name);
  symlinkSync(bucket.folder, link);
  onTestFinished(() => rmSync(link));
  return { bucket, url: await sparkUrl() };
}
