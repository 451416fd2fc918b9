import { expect, onTestFinished, test } from "vitest";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { fileFormat } from "../../../src/storage/files/file-format.js";
import { Session } from "../../../src/targets/spark/session.js";
import { bucketSparkConf } from "../../support/oci-spark.js";
import { hasSpark, startPrivateSpark } from "../../support/spark.js";
import { bucketStore } from "../stores/support.js";

const SPARK_MAY_BE_FETCHED_MS = 600_000;

test.skipIf(!hasSpark)(
  "Spark reads an object at the URL that the store gives",
  { timeout: SPARK_MAY_BE_FETCHED_MS },
  async () => {
    const { server, store } = await bucketStore("my cdc");
    const parquet = await fileFormat("parquet");
    await store.putIfAbsent("a/rows.parquet", await parquet.write([{ name: "id", type: "string" }], [["a"], ["b"]]));

    const spark = await startPrivateSpark(bucketSparkConf(server));
    onTestFinished(() => spark.dispose());
    const session = new Session({
      endpoint: parseJdbcUrl(spark.url),
      requestTimeoutMs: 60_000,
      statementTimeoutMs: 120_000,
    });
    onTestFinished(() => session.close());
    await session.open();
    expect(await session.rows(`SELECT id FROM parquet.\`${store.locate("a/rows.parquet")}\``)).toEqual([["a"], ["b"]]);
  },
);
