import { beforeAll, describe } from "vitest";
import type { Engine } from "../../../src/model/engine.js";
import { openSparkEngine } from "../../../src/targets/spark/spark-engine.js";
import { engineContract } from "../../support/engine-contract.js";
import { typeContract } from "../../support/engine-type-contract.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";

const LONG = { tags: ["long"] };

/** As in the worker. The engine then knows that a table is tiny; otherwise it generates code and writes deletion vectors. */
function describingFirst(engine: Engine): Engine {
  const merge = engine.merge.bind(engine);
  engine.merge = (request) => engine.describe(request.table).then(() => merge(request));
  return engine;
}

describe.skipIf(!hasSpark)("Spark", () => {
  let url: string;
  beforeAll(async () => {
    url = await sparkUrl();
  });

  describe("reading Parquet", () =>
    engineContract(({ store }) => describingFirst(openSparkEngine({ url, format: "parquet", store })), LONG));
  describe("reading Avro", () => typeContract(({ store }) => openSparkEngine({ url, format: "avro", store }), LONG));
});
