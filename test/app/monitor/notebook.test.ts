import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { installSpark } from "../../../scripts/spark/install.mjs";
import { hasJava } from "../../../scripts/spark/server.mjs";
import { publishFreshness } from "../../../src/app/health/freshness/freshness.js";
import { Lab, ogg } from "../../support/lab.js";
import { prerequisite } from "../../support/prerequisite.js";

const PYTHON = process.env.STAGEMERGE_TEST_PYTHON ?? "python3";
const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

const canRun = prerequisite(
  "Java, or nbclient and PySpark (pip install -r test/requirements-notebook.txt),",
  hasJava() && spawnSync(PYTHON, ["-c", "import nbclient, ipykernel, pyspark"]).status === 0,
);

/** What a cluster gives a notebook: a session, with the tables in its catalog. */
const CLUSTER = `
import os
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
def attach(name):
    _, schema, short = name.split(".")
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    spark.sql(f"CREATE TABLE {schema}.{short} USING delta LOCATION '{os.getcwd()}/lake/spark_catalog/{schema}/{short}'")
    return f"spark_catalog.{schema}.{short}"
table, history_table, freshness_table, points_table = map(attach, [table, history_table, freshness_table, points_table])
as_of = "2026-03-01 09:00:05Z"
`;

/** Columns of what `show()` printed. */
function shown(output: string, ...columns: string[]) {
  const [header = [], ...rows] = (output.match(/^\|.*/gm) ?? []).map((line) => line.split("|").map((c) => c.trim()));
  return rows.map((row) => columns.map((name) => row[header.indexOf(name)]).join(" "));
}

test.runIf(canRun)("the example notebook runs on Spark", { timeout: 900_000 }, async () => {
  const lab = new Lab({
    catalog: "spark_catalog",
    map: [{ source: "SHOP.PRICE", mode: "history" }, { source: "*.*" }],
  });
  const price = (op: string, pos: number, AMOUNT: number, txind: string) =>
    ogg(op, pos, { table: "SHOP.PRICE", txind, after: { ID: 1, AMOUNT } });
  await lab.load(
    ogg("I", 1, { txind: "BEGIN", after: { ID: 1, NAME: "bolt" } }),
    ogg("I", 2, { txind: "MIDDLE", after: { ID: 2, NAME: "nut" } }),
    price("I", 3, 10, "MIDDLE"),
    ogg("I", 4, { table: "SHOP.STOCK", txind: "END", after: { ID: 1, NAME: "bolt" } }),
  );
  // This transaction has not ended.
  await lab.load(
    price("U", 5, 12, "BEGIN"),
    price("U", 7, 15, "MIDDLE"),
    ogg("U", 8, { txind: "MIDDLE", before: { ID: 1, NAME: "bolt" }, after: { ID: 1, NAME: "screw" } }),
    ogg("U", 9, {
      table: "SHOP.STOCK",
      txind: "MIDDLE",
      before: { ID: 1, NAME: "pin" },
      after: { ID: 1, NAME: "nut" },
    }),
  );
  await lab.use(({ context }) => publishFreshness(context));

  const spark = { SPARK_HOME: await installSpark(), SPARK_CONF_DIR: path("../../../scripts/spark") };
  const { stdout } = await promisify(execFile)(
    PYTHON,
    [path("run-notebook.py"), path("../../../examples/bronze-tables.ipynb"), CLUSTER],
    { cwd: lab.folder, env: { ...process.env, ...spark, SPARK_LOCAL_IP: "127.0.0.1" } },
  );
  const cells = JSON.parse(stdout);
  expect(shown(cells.freshness, "table_name", "state", "merged_up_to")).toEqual([
    "spark_catalog.shop.item no worker 2026-03-01 09:00:08",
    "spark_catalog.shop.price no worker 2026-03-01 09:00:07",
    "spark_catalog.shop.stock no worker 2026-03-01 09:00:09",
  ]);
  expect(shown(cells.drift, "drift")).toEqual([
    "NULL",
    "NULL",
    expect.stringContaining("differed from its row in NAME"),
  ]);
  expect(shown(cells.rows, "ID", "NAME")).toEqual(["1 screw", "2 nut"]);
  expect(shown(cells.consistent, "last_item_change", "last_price_change")).toEqual([
    "2026-03-01 09:00:02 2026-03-01 09:00:03",
  ]);
  expect(shown(cells.versions, "version", "operation")).toEqual(["2 MERGE", "1 MERGE", "0 CREATE TABLE"]);
  expect(shown(cells["time-travel"], "ID", "NAME")).toEqual(["1 bolt"]);
  expect(shown(cells.history, "AMOUNT")).toEqual(["15", "12", "10"]);
  expect(shown(cells["as-of"], "AMOUNT")).toEqual(["12"]);
});
