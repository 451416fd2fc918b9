import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { runCli } from "../../support/cli.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { hasMysql, startMysql } from "../../support/mysql.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
import { usePostgres } from "../initial-load/support.js";
import { afterPass, createItems, labOn, loaded, record, statusOf, TABLE, verifyIn } from "./support.js";

describe.runIf(hasPostgres)("what is repaired unasked", () => {
  const postgres = usePostgres();
  const labWith = (rows: number, settings = {}) =>
    createItems(postgres, rows).then(() => loaded(labOn(postgres, settings)));

  test("nothing in a held table, and the comparison names the hold", async () => {
    const lab = await labWith(1);
    await lab.tryLoad(record("U", { after: { ID: 1, N: "no number" } }));
    lab.events.length = 0;
    expect(await verifyIn(lab)).toMatchObject({ waitingBatches: 1 });
    expect(lab.events).toContainEqual({ type: "notice", message: expect.stringMatching(/is held: .*\nFix: /s) });
  });

  test.each([
    [10, 0],
    [30, 15],
  ])("nothing, if of %i rows the source has %i", async (rows, kept) => {
    const lab = await labWith(rows);
    const before = await lab.rows();
    await postgres.query(`DELETE FROM ${TABLE} WHERE "ID" > ${kept}; INSERT INTO ${TABLE} VALUES (99, 'test', 0);
      UPDATE ${TABLE} SET "N" = 0`);
    expect((await afterPass(lab)).drift.fix).toContain("--repair --yes");
    await verifyIn(lab, { repair: true });
    expect(await lab.rows()).toEqual(before);
  });

  test.each([
    ["a cascade that removes most of a small table", 4, `DELETE FROM ${TABLE} WHERE "ID" > 1`, 3],
    ["a new key for a table's only row", 1, `UPDATE ${TABLE} SET "ID" = 2`, 2],
  ])("%s", async (_, rows, sql, repairedRows) => {
    const lab = await labWith(rows);
    await postgres.query(sql);
    expect(await afterPass(lab)).toMatchObject({ repairedRows, drift: null });
  });

  test("nothing after a DDL, under `verify: report`", async () => {
    const lab = await labWith(3, { map: { verify: "report" } });
    await postgres.query(`DELETE FROM ${TABLE} WHERE "ID" > 1`);
    await lab.tryLoad(record("DDL", { ddl: "alter table shop.item drop partition p1", primary_keys: undefined }));
    expect(await lab.ids()).toEqual([1, 2, 3]);
  });

  test("nothing from a standby, which also makes no table equal", async () => {
    const lab = await labWith(3);
    const standby = await startPostgres({ standbyOf: postgres });
    onTestFinished(() => standby.stop());
    await standby.query("SELECT pg_wal_replay_pause()");
    await until(async () =>
      JSON.stringify(await standby.query("SELECT pg_get_wal_replay_pause_state()")).includes('"paused"'),
    );
    lab.settings.source.database.url = standby.url;
    const { equalAt } = await statusOf(lab);
    expect(await verifyIn(lab)).toMatchObject({ differingRows: 0, isOfReplica: true });
    await postgres.query(`UPDATE ${TABLE} SET "N" = 99 WHERE "ID" = 1; DELETE FROM ${TABLE} WHERE "ID" = 2`);
    await lab.load(record("U", { after: { ID: 1, N: 99 } }), record("D", { before: { ID: 2 } }));
    const drift = { message: expect.stringContaining("is a replica") };
    expect(await afterPass(lab)).toMatchObject({ equalAt, drift, repairedRows: 0 });
    expect(await verifyIn(lab, { repair: true })).toMatchObject({ differingRows: 2, repairedRows: 0 });
  });

  test.runIf(hasDeltaRs)("a row that the table has twice", async () => {
    const lab = await labWith(2);
    await deltaRs(
      join(lab.folder, "lake/bronze/shop/item"),
      'write_deltalake(folder, DeltaTable(folder).to_pyarrow_table(filters=[("ID", "=", 1)]), mode="append")',
    );
    expect(await lab.ids()).toEqual([1, 1, 2]);
    expect(await afterPass(lab)).toMatchObject({ repairedRows: 1, drift: null });
    expect(await lab.ids()).toEqual([1, 2]);
  });

  test("the command takes * for all tables, and fails if it has compared none", async () => {
    const lab = await labWith(1, { map: { verify: "off" } });
    const { code, stderr } = await runCli(lab.folder, ["verify", "*"]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Skipped: 1.\nNothing was compared/)]);
  });
});

test.runIf(hasMysql)("a MySQL server that is read-only counts as a replica", async () => {
  const mysql = await startMysql();
  onTestFinished(() => mysql.stop());
  await mysql.query(
    "CREATE DATABASE shop; CREATE TABLE shop.item (ID int PRIMARY KEY); INSERT INTO shop.item VALUES (1)",
  );
  const lab = await loaded(labOn({ url: `${mysql.url}/shop` }));
  expect((await verifyIn(lab)).isOfReplica).toBeUndefined();
  await mysql.query("SET GLOBAL read_only = ON");
  expect((await verifyIn(lab)).isOfReplica).toBe(true);
});
