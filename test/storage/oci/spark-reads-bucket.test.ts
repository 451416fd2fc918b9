import { expect, onTestFinished, test } from "vitest";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { fileFormat } from "../../../src/storage/files/file-format.js";
import { openOciStore } from "../../../src/storage/stores/oci-store.js";
import { Session } from "../../../src/targets/spark/session.js";
import { hasSpark } from "../../support/spark.js";
import { startCluster } from "../../support/worker-on-spark.js";

const SPARK_MAY_BE_FETCHED_MS = 600_000;

test.skipIf(!hasSpark)(
  "Spark reads an object at the URL that the store gives",
  { timeout: SPARK_MAY_BE_FETCHED_MS },
  async () => {
    const { bucket, url } = await startCluster();
    const store = await openOciStore(`${bucket.url}/my cdc`, bucket.settings);
    const parquet = await fileFormat("parquet");
    await store.putIfAbsent("a/rows.parquet", await parquet.write([{ name: "id", type: "string" }], [["a"], ["b"]]));

    const session = new Session({
      endpoint: parseJdbcUrl(url),
      requestTimeoutMs: 60_000,
      statementTimeoutMs: 120_000,
    });
    onTestFinished(() => session.close());
    await session.open();
    expect(await session.rows(`SELECT id FROM parquet.\`${store.locate("a/rows.parquet")}\``)).toEqual([["a"], ["b"]]);
  },
);
