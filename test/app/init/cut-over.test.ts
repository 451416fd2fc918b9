import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { previewInit } from "../../../src/app/init/init.js";
import { snapshot } from "../../../src/app/initial-load/snapshot.js";
import { type Difference, verify } from "../../../src/app/verify/verify.js";
import type { Stagemerge } from "../../../src/index.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { LoadLab, usePostgres } from "../initial-load/support.js";

describe.runIf(hasSpark && hasPostgres)("cutting over onto tables that plain Spark SQL has filled", () => {
  const postgres = usePostgres();
  let url: string;
  beforeAll(async () => {
    url = await sparkUrl();
  });

  async function rowsOf(stagemerge: Stagemerge, sql: string): Promise<unknown[][]> {
    const rows: unknown[][] = [];
    for await (const row of (await stagemerge.query(sql)).rows) rows.push(row);
    return rows;
  }

  test("reports conflicts first, takes a sound table over without rewriting it, and verifies it", {
    timeout: 600_000,
  }, async () => {
    const schema = uniqueSchema();
    const item = `${schema}.item`;
    const lab = new LoadLab({
      engine: { url },
      source: { database: { url: postgres.url } },
      map: { target: `${schema}.*` },
    });
    const stagemerge = await lab.open();
    const spark = (sql: string) => rowsOf(stagemerge, sql);
    await postgres.query(`SET search_path = "SHOP";
      CREATE TABLE "ITEM" ("ID" int PRIMARY KEY, "PRICE" numeric(7,2), "MADE" timestamp);
      INSERT INTO "ITEM" VALUES (1, 1.5, '2026-03-01 09:15:02.000001'), (2, 2, NULL);
      CREATE TABLE twice (id bigint PRIMARY KEY); CREATE TABLE unkeyed (id int PRIMARY KEY, n int)`);
    await spark(`CREATE SCHEMA ${schema}`);
    await spark(`CREATE TABLE ${item} USING delta AS SELECT id, CAST(price AS decimal(12,2)) AS price, made
      FROM VALUES (1, 1.5, TIMESTAMP '2026-03-01 09:15:02.000001Z'), (2, 2, NULL) AS t(id, price, made)`);
    await spark(`CREATE TABLE ${schema}.twice USING delta AS SELECT * FROM VALUES (7), (7) AS t(id)`);
    await spark(`CREATE TABLE ${schema}.unkeyed (n int) USING delta`);

    const previews = await previewInit({ inputs: [], config: join(lab.folder, "stagemerge.yaml") });
    expect(previews.map(({ conflicts }) => conflicts.map((conflict) => conflict.split(/[.,] [A-Zs]/)[0]))).toEqual([
      [],
      ["id is int, and bigint at the source", "2 rows have the key id = 7"],
      ["It lacks the key column id"],
    ]);
    expect(previews[0]?.ddl).toMatch(/^ALTER TABLE .*item.* ADD COLUMNS \(\s+`_cdc_op` string/);

    await postgres.query(
      `DROP TABLE twice, unkeyed; UPDATE "ITEM" SET "PRICE" = 3 WHERE "ID" = 2; INSERT INTO "ITEM" VALUES (3)`,
    );
    const context = await stagemerge.withEngine();
    expect(await snapshot(context)).toEqual({ tables: [{ table: item, state: "filled before" }], errors: [] });
    // The first change overlaps with what the other tool has applied.
    const changes = [
      ogg("I", 1, { after: { ID: 2, PRICE: 2, MADE: null } }),
      ogg("U", 2, { after: { ID: 2, PRICE: 3 } }),
      ogg("I", 3, { after: { ID: 3, PRICE: null, MADE: null } }),
    ];
    expect((await stagemerge.load([lab.write(changes)])).errors).toEqual([]);
    const operations = (await spark(`DESCRIBE HISTORY ${item}`)).map((row) => row[4]);
    expect(operations.filter((name) => name !== "SET TBLPROPERTIES")).toEqual([
      "MERGE",
      "ADD COLUMNS",
      "CREATE TABLE AS SELECT",
    ]);
    expect(await verify(context, item)).toMatchObject({ sourceRows: 3, differingRows: 0 });

    await spark(`UPDATE ${item} SET price = 1.51 WHERE id = 1`);
    const differences: Difference[] = [];
    await verify(context, item, { onDifference: (difference) => void differences.push(difference) });
    expect(differences).toEqual([
      { kind: "different", key: { ID: "1" }, column: "PRICE", source: "1.5", target: "1.51" },
    ]);
  });
});
