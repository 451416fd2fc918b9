import { expect, test } from "vitest";
import { hadoopPath, hadoopUrl } from "../../../src/targets/spark/hadoop-url.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasS3 } from "../../support/s3.js";
import { s3Place } from "../../support/s3-in-tests.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";

const SPARK_MAY_BE_FETCHED_MS = 600_000;

test("a place has the name by which the cluster knows it", () => {
  expect(hadoopUrl("s3://b/s3:%20[1]")).toBe("s3a://b/s3:%20[1]");
  expect(hadoopUrl("s3://b/a", "s3")).toBe("s3://b/a");
  expect(hadoopUrl("oci://b@n/a%20b")).toBe("oci://b@n/a%20b");
  expect(hadoopPath("file:///a%20b/[1]")).toBe("file:///a b/\\[1\\]");
});

test.skipIf(!hasSpark || !hasS3)(
  "Spark merges from a stage on S3, and a scheme that it does not know is explained",
  { timeout: SPARK_MAY_BE_FETCHED_MS },
  async () => {
    const [{ url: place }, url] = await Promise.all([s3Place(), sparkUrl()]);
    const target = `${uniqueSchema()}.item`;
    const settings = { stage: { url: `${place}/my cdc` }, map: [{ source: "SHOP.ITEM", target }] };
    const lab = new Lab({ ...settings, engine: { url, s3Scheme: "s3" } });
    const { errors } = await lab.tryLoad(
      ogg("I", 1, { after: { ID: 1, NAME: "old" } }),
      ogg("U", 2, { before: { ID: 1 }, after: { ID: 1, NAME: "new" } }),
    );
    expect(errors).toMatchObject([{ fix: expect.stringContaining("`engine.s3Scheme`") }]);

    lab.settings = { ...settings, engine: { url } };
    await lab.load();
    expect(await lab.rows(target)).toEqual([{ ID: "1", NAME: "new" }]);
  },
);
