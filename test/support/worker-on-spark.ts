import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { SettingsInput } from "../../src/settings/settings.js";
import { type Gateway, startGateway } from "./gateway.js";
import type { ObjectStorageServer } from "./object-storage.js";
import { bucketSparkConf } from "./oci-spark.js";
import { scratchFolder } from "./scratch.js";
import { type PrivateSpark, startPrivateSpark } from "./spark.js";

export interface Cluster {
  spark: PrivateSpark;
  gateway: Gateway;
  settings: SettingsInput;
}

/** A Spark of the test's own that reads the bucket, behind a gateway that checks the bucket's key. */
export async function startCluster(bucket: ObjectStorageServer): Promise<Cluster> {
  const spark = await startPrivateSpark(bucketSparkConf(bucket));
  onTestFinished(() => spark.dispose());
  const gateway = await startGateway(spark.url, bucket.identity);
  onTestFinished(() => gateway.close());
  const ca = join(scratchFolder(), "ca.pem");
  writeFileSync(ca, gateway.ca);
  return { spark, gateway, settings: { catalog: "spark_catalog", engine: { url: gateway.url, ca } } };
}
