import { Lab } from "../../support/lab.js";
import { type Cluster, startCluster } from "../../support/worker-on-spark.js";

/** A lab whose stage is in a bucket, and whose Spark is reached as AIDP is. */
export async function aidpLab(): Promise<Cluster & { lab: Lab }> {
  const cluster = await startCluster();
  const { settings, bucket } = cluster;
  return { ...cluster, lab: new Lab({ ...settings, oci: bucket.settings, stage: { url: bucket.url } }) };
}
