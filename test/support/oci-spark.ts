import { pathToFileURL } from "node:url";
import type { ObjectStorageServer } from "./object-storage.js";

/**
 * Spark settings under which `oci://bucket@namespace/path` is that path in the test server's folder.
 * Hadoop mounts the folder under the scheme, so Oracle's connector is not used and Spark meets no injected faults.
 */
export function bucketSparkConf({ bucket, namespace, folder }: ObjectStorageServer): string[] {
  return [
    "fs.oci.impl=org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
    `fs.viewfs.mounttable.${bucket}@${namespace}.linkFallback=${pathToFileURL(folder).href}`,
  ].map((setting) => `spark.hadoop.${setting}`);
}
