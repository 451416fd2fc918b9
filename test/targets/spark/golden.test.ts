import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, it } from "vitest";
import { SparkCatalog } from "../../../src/targets/spark/register.js";
import { ID, NAME, put, remove, TestTable } from "../../support/engine-table.js";
import type { Gateway } from "../../support/gateway.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { throughGateway } from "./through-gateway.js";

const AT = "2026-03-01T09:15:02.000000Z";

/** Compares the statements that Spark ran for `work` with a golden file, apart from names that differ in each run. */
async function golden(gateway: Gateway, file: string, work: () => Promise<unknown>): Promise<void> {
  gateway.statements.length = 0;
  await work();
  const script = gateway.statements
    .map((statement) => `${statement};\n`)
    .join("\n")
    .replace(/test_[\da-f]{12}/g, "shop")
    .replace(/_stage_\d+_[\da-f]+/g, "_stage_TIME_ID")
    .replace(/file:.*?\/my stage/g, "file:///my stage")
    .replace(/[\da-f]{8}-[\da-f-]{27}/g, "ID")
    .replace(/interval \d{3,} days/g, "interval N days");
  await expect(script).toMatchFileSnapshot(`../../golden/spark/${file}.sql`);
}

describe.skipIf(!hasSpark)("the statements that Spark runs", () => {
  beforeAll(async () => void (await sparkUrl()));

  it("are those of the golden files", { timeout: 300_000 }, async () => {
    const { gateway, newTable } = await throughGateway();
    const { engine, store } = await newTable(undefined, { url: gateway.hiveUrl, format: "parquet" });
    const name = `${uniqueSchema()}.item` as const;
    const price = { name: "price", type: "decimal(12,2)" } as const;
    const added = [
      { name: "gone", type: "boolean" },
      { name: "until", type: "timestamp" },
    ] as const;
    const table = new TestTable(engine, store, name, [ID, NAME, price]);
    const keys = [
      { name: "id", hasNull: false, range: { low: "1", high: "2" } },
      { name: "name", hasNull: true, range: { low: "it's", high: "it's" } },
    ];
    const aidp = new TestTable((await newTable(undefined, { store })).engine, store, name, [ID]);
    await aidp.engine.describe(name);
    const rewritten = [
      { ...ID, name: "key", from: "id" },
      { ...price, type: "string", from: "price" },
      { ...NAME, fill: "new" },
    ];

    const steps: Record<string, () => Promise<unknown>> = {
      "connect-and-create": () => engine.create(name, table.columns),
      "add-columns": () => engine.addColumns(name, [ID, ...added]),
      describe: () => engine.describe(name),
      "adopt-and-check": async () => [
        await engine.isEmpty(name),
        await engine.history(name, 0),
        await engine.findLostFile(name),
      ],
      async landing() {
        await store.putIfAbsent("landing/item/_landing", Buffer.of());
        for (const format of ["avro", "parquet"] as const) {
          for (const columns of [[ID], [ID, NAME]])
            await engine.defineExternal(`${name}_${format}`, { folder: "landing/item", format, columns });
        }
      },
      merge: () => table.merge([put("1", "it's", undefined), remove("2", null)], { keys }),
      "describe-after-merge": () => engine.describe(name),
      "merge-on-aidp": () =>
        aidp.merge([put("3")], { fence: table.nextFence(), others: { action: "flag", column: "gone" } }),
      "truncate-history": () => table.merge([], { others: { action: "close", column: "until", at: AT } }),
      truncate: () => table.merge([], { others: { action: "delete" } }),
      "look-up": () => table.lookUp(2, [["1"]], [NAME, price]),
      rewrite: () => engine.rewrite(name, rewritten, table.nextFence()),
      "maintain-long-retention": () => engine.maintain(name, new Date("2020-01-01")),
      "maintain-on-aidp": () => aidp.engine.maintain(name, new Date("2020-01-02")),
      async compact() {
        await engine.query(
          `CREATE TABLE ${name}_vectors (id int) USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')`,
        );
        gateway.statements.length = 0;
        await engine.maintain(`${name}_vectors`, new Date("2200-01-01"), { purge: true });
      },
      async register() {
        const location = join(scratchFolder(), "my stage");
        await engine.query(`CREATE TABLE ${name}_files (id int) USING delta LOCATION '${location}'`);
        const id = (await engine.describe(`${name}_files`))?.id as string;
        gateway.statements.length = 0;
        const catalog = new SparkCatalog(engine);
        await catalog.entryOf(`${name}_named`);
        await catalog.add(`${name}_named`, { id, location: pathToFileURL(location).href });
      },
      async "merge-large"() {
        await engine.query(`CREATE TABLE ${name}_large USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
          AS SELECT id, sha2(string(id), 512) AS name FROM range(100000)`);
        gateway.statements.length = 0;
        await engine.describe(`${name}_large`);
        await new TestTable(engine, store, `${name}_large`, [ID, NAME]).merge([put("1", "new")]);
      },
      query: () => engine.query(`SELECT key, array(name) FROM ${name};`),
    };
    for (const [file, work] of Object.entries(steps)) await golden(gateway, file, work);
  });
});
