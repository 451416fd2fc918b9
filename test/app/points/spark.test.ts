import { expect, test } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { withVersions } from "../../../src/targets/spark/at-versions.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { BANK_MAP, Bank, numberOf, TOTAL, totalSql } from "../../support/transfers.js";
import { bankLab } from "./support.js";

test("a version is written after each table, and nowhere else", () => {
  const text = `SELECT 'a.b.c', "a.b.c", r'\\', a.b.c.d /* a.b.c */ FROM A . \`b\`./**/c x, a.b.c -- a.b.c`;
  expect(withVersions(text, () => 7)).toBe(
    `SELECT 'a.b.c', "a.b.c", r'\\', a.b.c.d /* a.b.c */ FROM A . \`b\`./**/c VERSION AS OF 7 x, a.b.c VERSION AS OF 7 -- a.b.c`,
  );
});

test.runIf(hasSpark)(
  "Spark reads at a point after maintenance, and reads nothing else",
  { timeout: 600_000 },
  async () => {
    const schema = uniqueSchema();
    const [checking, savings] = [`${schema}.checking`, `${schema}.savings`] as const;
    const lab = bankLab({
      engine: { url: await sparkUrl() },
      stage: { retention: "1ms" },
      monitor: { freshness: "off" },
      points: `${schema}.points`,
      map: BANK_MAP.map((rule) => ({ ...rule, target: `${schema}.*` })),
    });
    const [bank, stagemerge] = [new Bank(), await lab.open()];
    const file = lab.write([...bank.open(), ...bank.transfers(2), ...bank.transfer().slice(0, 1)]);
    expect((await stagemerge.load([file])).errors).toEqual([]);
    await maintainJob(await stagemerge.withEngine(), checking);
    const consistent = (sql: string) => stagemerge.query(sql, { consistent: true });

    expect(await numberOf(await stagemerge.query(totalSql(checking, savings)))).not.toBe(TOTAL);
    const result = await consistent(`WITH Own AS (SELECT * FROM ${checking}) ${totalSql("own", savings)};`);
    expect([await numberOf(result), result.point?.time]).toEqual([TOTAL, bank.timeOf(3)]);
    const listed = `SELECT version FROM ${schema}.points WHERE table_name = '${checking}'`;
    expect(await numberOf(await stagemerge.query(listed))).toBe(result.point?.versions[checking]);

    const shortName = checking.replace("spark_catalog.", "");
    await expect(consistent(totalSql(shortName, savings))).rejects.toThrow(
      `${shortName} cannot be read at a consistent point`,
    );
    await expect(consistent(`SELECT * FROM IDENTIFIER('${checking}')`)).rejects.toThrow(
      "cannot be read at a consistent point",
    );
    await expect(consistent(`SELECT * FROM ${schema}.points`)).rejects.toThrow("is in no consistent point");
    await expect(consistent(`SELECT * FROM ${shortName} VERSION AS OF 2`)).rejects.toThrow(
      "cannot be read at a consistent point",
    );
    // A name of WITH may be a table's, but must not fall back on the table of that name in the default schema.
    const likeTables = `WITH checking AS (SELECT * FROM ${checking}) ${totalSql("checking", savings)}`;
    expect(await numberOf(await consistent(likeTables))).toBe(TOTAL);
    const view = schema.replace("spark_catalog.", "");
    await stagemerge.query(`CREATE VIEW default.${view} AS SELECT * FROM ${checking}`);
    for (const sql of [
      `WITH ${view} AS (SELECT * FROM ${view}) SELECT * FROM ${view}`,
      `SELECT (WITH ${view} AS (SELECT 1 AS n) SELECT max(n) FROM ${view}), count(*) FROM ${view}`,
    ])
      await expect(consistent(sql)).rejects.toThrow(
        `spark_catalog.default.${view} cannot be read at a consistent point`,
      );
    await stagemerge.query(`DROP VIEW default.${view}`);
    await expect(consistent(`SELECT nothing FROM ${checking}`)).rejects.toThrow("nothing");
  },
);
