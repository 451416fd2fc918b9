import { pathToFileURL } from "node:url";
import { NAMESPACE } from "./object-storage.js";

/**
 * Spark settings under which `oci://bucket@namespace/path` is that path in the bucket's folder.
 * Hadoop mounts the folder under the scheme, so Oracle's connector is not used and Spark meets no injected faults.
 */
export function bucketSparkConf(...buckets: { bucket: string; folder: string }[]): string[] {
  const mounts = buckets.map(
    ({ bucket, folder }) => `fs.viewfs.mounttable.${bucket}@${NAMESPACE}.linkFallback=${pathToFileURL(folder).href}`,
  );
  return ["fs.oci.impl=org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme", ...mounts].map(
    (setting) => `spark.hadoop.${setting}`,
  );
}
