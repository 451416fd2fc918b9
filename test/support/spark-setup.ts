import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { bucketSparkConf } from "./oci-spark.js";
import { offerS3 } from "./s3-setup.js";
import { type PrivateSpark, startPrivateSpark } from "./spark-server.js";

declare module "vitest" {
  interface ProvidedContext {
    sparkStarterPort: number;
    /** The buckets that the shared Spark reads, one for each worker. A test puts a link to its files at `folder`. */
    sparkBuckets: { bucket: string; folder: string }[];
  }
}

/** Suites run in other processes, so they ask on a port for the shared Spark. The first to ask starts it. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const links = mkdtempSync(join(tmpdir(), "stagemerge-buckets-"));
  const names = Array.from({ length: project.config.maxWorkers }, (_, index) => `stage-${index + 1}`);
  const buckets = names.map((bucket) => ({ bucket, folder: join(links, bucket) }));
  project.provide("sparkBuckets", buckets);

  const s3 = await offerS3(project);
  let spark: Promise<PrivateSpark> | undefined;
  const starter = createServer(async (socket) => {
    socket.on("error", () => {});
    spark ??= startPrivateSpark(bucketSparkConf(...buckets), s3.sparkEnv);
    socket.end(await spark.then(({ url }) => url, String));
  });
  await once(starter.listen(0, "127.0.0.1"), "listening");
  project.provide("sparkStarterPort", (starter.address() as AddressInfo).port);
  return async () => {
    starter.close();
    await (await spark?.catch(() => undefined))?.dispose();
    await s3.stop();
    rmSync(links, { recursive: true });
  };
}
