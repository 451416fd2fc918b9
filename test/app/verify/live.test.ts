import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { passLog } from "../../../src/app/verify/table-pass.js";
import type { SettingsInput } from "../../../src/index.js";
import { runCli } from "../../support/cli.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { until, WorkerLab } from "../../support/worker.js";
import { ITEM, usePostgres } from "../initial-load/support.js";
import { createItems, record, statusOf, TABLE, withStream } from "./support.js";

describe.runIf(hasPostgres)("comparing with a database", () => {
  const postgres = usePostgres();

  /** A lab that has loaded ITEM, whose rows are (1, 'n1', 1) and so on. Its stream is the folder `in`. */
  async function labWith(rows: number, { map, ...settings }: SettingsInput = {}, database: object = {}) {
    await createItems(postgres, rows);
    const verify = { streamLag: "200ms", rowsPerSecond: 100_000 };
    const lab = new WorkerLab({ ...settings, map, source: { database: { url: postgres.url, verify, ...database } } });
    expect((await lab.use((stagemerge) => stagemerge.snapshot())).errors).toEqual([]);
    return lab;
  }

  const sourceRows = () => postgres.query(`SELECT "ID"::text, "NAME", "N"::text FROM ${TABLE} t ORDER BY t."ID"`);
  const HIDDEN = `UPDATE ${TABLE} SET "NAME" = NULL WHERE "ID" = 1; DELETE FROM ${TABLE} WHERE "ID" = 2;
    INSERT INTO ${TABLE} VALUES (0, 'new', 0)`;

  async function liveRows(lab: WorkerLab, table = ITEM) {
    const rows = await lab.rows(table, ["_cdc_deleted", "_cdc_valid_to"]);
    const live = rows.filter((row) => row._cdc_deleted !== "true" && !row._cdc_valid_to);
    return live.map(({ _cdc_deleted, _cdc_valid_to, ...row }) => row);
  }

  describe("verify", () => {
    test.each(["mirror", "soft-delete", "history"] as const)(
      "records a drift, and repairs it in mode %s",
      async (mode) => {
        const lab = await labWith(4, { map: { mode } });
        await postgres.query(HIDDEN);
        await lab.use((stagemerge) => stagemerge.verify(ITEM));
        const { state, drift } = await statusOf(lab);
        expect([state, drift.keys.sort(), drift.fix]).toEqual([
          "drifted",
          ["ID=0", "ID=1", "ID=2"],
          `Run \`stagemerge verify ${ITEM} --repair\`.`,
        ]);
        const result = await lab.use((stagemerge) => stagemerge.verify(ITEM, { repair: true }));
        expect(result).toMatchObject({ differingRows: 3, repairedRows: 3 });
        await lab.use((stagemerge) => stagemerge.remerge(ITEM));
        expect(await liveRows(lab)).toEqual(await sourceRows());
        expect(await statusOf(lab)).toMatchObject({ state: "snapshot", drift: null, equalAt: expect.any(String) });
      },
    );

    test.runIf(hasSpark)("and a worker repair a table on Spark", { tags: ["longest"], timeout: 600_000 }, async () => {
      const target = `${uniqueSchema()}.item`;
      const lab = await labWith(4, { engine: { url: await sparkUrl() }, map: { target } });
      await postgres.query(HIDDEN);
      const worker = lab.start();
      await until(async () => (await statusOf(lab)).equalAt !== null, 300_000);
      await worker.stop();
      await postgres.query(`UPDATE ${TABLE} SET "N" = 0 WHERE "ID" = 3`);
      expect(await lab.use((stagemerge) => stagemerge.verify(target, { repair: true }))).toMatchObject({
        repairedRows: 1,
      });
      expect(await liveRows(lab, target)).toEqual(await sourceRows());
    });

    test("lets no row that it has read beat a later change", async () => {
      const lab = await labWith(2);
      await postgres.query(`UPDATE ${TABLE} SET "NAME" = 'hidden', "N" = 7`);
      await lab.use(async (stagemerge) => {
        let later: Promise<unknown> | undefined;
        // This runs after the rows have been judged, and before they are staged.
        const onDifference = async () => {
          later ??= lab.load(record("U", { after: { ID: 1, N: 8 } }), record("D", { before: { ID: 2 } }));
          await later;
        };
        await stagemerge.verify(ITEM, { repair: true, onDifference });
      });
      expect(await lab.rows()).toEqual([{ ID: "1", NAME: "hidden", N: "8" }]);
    });

    test("waits for a stream that is behind for longer than `streamLag`, while its old changes keep coming", async () => {
      const lab = withStream(
        await labWith(12, { map: { verify: "off" } }, { initialLoad: false, verify: { streamLag: "1s" } }),
      );
      await postgres.query(`UPDATE ${TABLE} SET "N" = 0`);
      const backlog = (await sourceRows()).map(({ ID }) => record("U", { after: { ID: Number(ID), N: 0 } }));
      lab.start();
      const verifying = lab.use((stagemerge) => stagemerge.verify(ITEM));
      for (const [at, change] of backlog.entries()) await sleep(250).then(() => lab.drop(`${at}.jsonl`, change));
      expect(await verifying).toMatchObject({ differingRows: 0 });
    });

    test("raises no false alarm in 50 rounds under steady writes, and then finds a hidden one", {
      tags: ["long"],
    }, async () => {
      const lab = withStream(
        await labWith(200, {}, { verify: { streamLag: "3s", every: "100ms", rowsPerSecond: 100_000 } }),
      );
      await postgres.query("SELECT setseed(0)");
      const writing = { goesOn: true, count: 0 };
      onTestFinished(() => void Object.assign(writing, { goesOn: false }));
      const write = async (id: number) => {
        const [row] = await postgres.query(`SELECT * FROM ${TABLE} WHERE "ID" = ${id}`);
        const N = ++writing.count % 3;
        const [sql, operation, fields] = !row
          ? [`INSERT INTO ${TABLE} VALUES (${id}, 'again', ${N})`, "I", { after: { ID: id, NAME: "again", N } }]
          : writing.count % 4 === 0
            ? [`DELETE FROM ${TABLE} WHERE "ID" = ${id}`, "D", { before: { ID: id } }]
            : [`UPDATE ${TABLE} SET "N" = ${N} WHERE "ID" = ${id}`, "U", { after: { ID: id, N } }];
        const change = record(operation, fields);
        await postgres.query(sql);
        return change;
      };
      // Row 1 is written all the time, and the stream is a fifth of a second behind.
      const writer = (async () => {
        for (let file = 0; writing.goesOn; file++) {
          const changes = [await write(1), await write(2 + (file % 5)), await write(7 + ((file * 37) % 190))];
          setTimeout(() => writing.goesOn && lab.drop(`${String(file).padStart(6, "0")}.jsonl`, ...changes), 200);
          await sleep(100);
        }
      })();
      const worker = lab.start();
      const stagemerge = await lab.open();
      const rounds = [];
      const run = async () => {
        for (let round = 0; round < 10; round++) rounds.push(await stagemerge.verify(ITEM));
      };
      await Promise.all(Array.from({ length: 5 }, run));
      expect(rounds.map(({ differingRows, unfoundRows }) => differingRows + unfoundRows)).toEqual(Array(50).fill(0));
      const lookedDifferent = lab.events.filter(
        (event) => event.type === "notice" && event.message.includes("waiting for"),
      );
      expect(lookedDifferent.length).toBeGreaterThan(40);
      expect(await statusOf(lab)).toMatchObject({ drift: null, repairedRows: 0 });

      await postgres.query(`UPDATE ${TABLE} SET "NAME" = 'hidden' WHERE "ID" = 200`);
      await until(async () => (await statusOf(lab)).repairedRows === 1);
      writing.goesOn = false;
      await writer;
      expect((await worker.stop()).errors).toEqual([]);
    });

    test("takes all tables or a pattern, and goes on after one that fails", async () => {
      await postgres.query(`CREATE TABLE "SHOP"."PART" ("ID" int PRIMARY KEY); CREATE TABLE "SHOP"."VISIT" ("AT" int);
        CREATE TABLE "SHOP"."GONE" ("ID" int PRIMARY KEY)`);
      const lab = await labWith(4, { map: [{ source: "SHOP.VISIT", mode: "append" }, {}] });
      await postgres.query(`${HIDDEN}; DROP TABLE "SHOP"."GONE"`);
      const all = await runCli(lab.folder, ["verify"]);
      expect(all.stdout).toMatch(/bronze.shop.item +differs +4 +3 +0\nbronze.shop.part +equal/);
      expect(all.stderr).toMatch(
        /4 of 4 done[\s\S]*go to bronze.shop.gone[\s\S]*Equal: 1. Repaired: 0. Different: 1. Failed: 1. Skipped: 1./,
      );
      const some = await runCli(lab.folder, ["verify", "shop.i*", "--repair", "--format", "jsonl"]);
      expect(some.stdout).toContain(`{"table":"${ITEM}","kind":"extra","key":{"ID":"2"}}`);
      expect([all.code, some.code, await liveRows(lab)]).toEqual([1, 0, await sourceRows()]);
    });

    test.each([
      ["a large share", `DELETE FROM ${TABLE} WHERE "ID" > 15`, "lacks 50% of its rows"],
      ["all rows", `TRUNCATE ${TABLE}`, "shows no rows at all"],
    ])("removes %s only with --yes", async (_, sql, cause) => {
      const lab = await labWith(30);
      await postgres.query(sql);
      const { obstacle } = await lab.use((stagemerge) => stagemerge.verify(ITEM, { repair: true }));
      expect([obstacle.message, (await lab.rows()).length]).toEqual([expect.stringContaining(cause), 30]);
      const [, command] = /`stagemerge ([^`]+)`/.exec(obstacle.fix);
      expect((await runCli(lab.folder, command.split(" "))).code).toBe(0);
      expect(await lab.rows()).toEqual(await sourceRows());
    });

    test("stages no value that would hold the table, and repairs the other rows", async () => {
      const lab = await labWith(2, { map: { types: { N: "smallint" } } });
      await postgres.query(`UPDATE ${TABLE} SET "N" = "ID" * 20000`);
      const { obstacle, repairedRows } = await lab.use((stagemerge) => stagemerge.verify(ITEM, { repair: true }));
      expect([repairedRows, obstacle.fix]).toEqual([1, expect.stringContaining("Declare N under `types`")]);
      expect(await statusOf(lab)).toMatchObject({ hold: null, drift: { keys: ["ID=2"] } });
    });

    test("finds rows by a time without a zone, and takes another spelling of a time for the same", async () => {
      await postgres.query(`CREATE TABLE ${TABLE} ("AT" timestamp PRIMARY KEY, "SEEN" timestamp, "N" int);
        INSERT INTO ${TABLE} VALUES ('2026-07-01 09:00', '2026-07-01 10:00', 2)`);
      const map = { keys: ["AT"], types: { AT: "timestamp" } };
      const lab = new WorkerLab({ timeZone: "Asia/Kolkata", map, source: { database: { url: postgres.url } } });
      const after = { AT: "2026-07-01 09:00:00", SEEN: "2026-07-01 10:00:00.000000000", N: 1 };
      await lab.load(ogg("I", 1, { after, primary_keys: ["AT"] }));
      await lab.use((stagemerge) => stagemerge.verify(ITEM, { repair: true }));
      expect(await lab.rows()).toEqual([{ AT: "2026-07-01T03:30:00.000000Z", SEEN: after.SEEN, N: "2" }]);
    });
  });

  describe("values that the stream spells in its own way", () => {
    async function labFor(columns: string, values: string, after: object, map: object = {}) {
      await postgres.query(`CREATE TABLE ${TABLE} (${columns}); INSERT INTO ${TABLE} VALUES (${values})`);
      const lab = new WorkerLab({ map: { keys: ["ID"], ...map }, source: { database: { url: postgres.url } } });
      await lab.load(ogg("I", 1, { after }));
      return lab;
    }
    const repairIn = (lab: WorkerLab) => lab.use((stagemerge) => stagemerge.verify(ITEM, { repair: true }));

    test("are equal, and a real difference is found and repaired", async () => {
      const lab = await labFor(
        '"ID" int PRIMARY KEY, "T" time, "D" float8, "B" bytea',
        "1, '14:30:05.5', 5e-324, '\\xff00'",
        { ID: 1, T: "14:30:05.500000000", D: "4.9E-324", B: "ff00" },
        { types: { D: "string", B: "string" } },
      );
      expect(await repairIn(lab)).toMatchObject({ differingRows: 0, notCompared: [] });
      await postgres.query(`UPDATE ${TABLE} SET "T" = '14:30:05.500001', "D" = 1`);
      expect(await repairIn(lab)).toMatchObject({ repairedRows: 1 });
      await postgres.query(`UPDATE ${TABLE} SET "B" = '\\xff01'`);
      expect(await repairIn(lab)).toMatchObject({ differingRows: 1, repairedRows: 1 });
      expect(await lab.rows()).toEqual([{ ID: "1", T: "14:30:05.500001", D: "1", B: "ff01" }]);
    });
  });

  describe("a worker", () => {
    const comparedBy = async (lab: WorkerLab) => {
      const worker = lab.start();
      await until(() =>
        worker.events.some((event) => event.type === "notice" && event.message.includes("been compared")),
      );
      await worker.stop();
      return statusOf(lab);
    };

    test("repairs hidden changes by itself", async () => {
      const lab = await labWith(30, {}, { chunkRows: 7 });
      await postgres.query(HIDDEN);
      expect(await comparedBy(lab)).toMatchObject({ state: "snapshot", repairedRows: 3, equalAt: expect.any(String) });
      expect(await lab.rows()).toEqual(await sourceRows());
    });

    test.each([
      ["a large share is gone", {}, `DELETE FROM ${TABLE} WHERE "ID" > 15`, "--repair --yes"],
      ["the source is empty", {}, `TRUNCATE ${TABLE}`, "--repair --yes"],
      ["truncates are ignored", { truncates: "ignore" }, `DELETE FROM ${TABLE} WHERE "ID" = 1`, "--repair --yes"],
      ["it is only to report", { verify: "report" }, HIDDEN, "--repair`"],
      [
        "the stream has never sent a column",
        {},
        `ALTER TABLE ${TABLE} ADD "CARD" text DEFAULT 'secret'`,
        "`excludeColumns`",
      ],
    ])("changes nothing where %s", async (_, map, sql, fix) => {
      const lab = await labWith(30, { map });
      const before = await lab.rows();
      await postgres.query(sql);
      expect(await comparedBy(lab)).toMatchObject({ state: "drifted", drift: { fix: expect.stringContaining(fix) } });
      expect(await lab.rows()).toEqual(before);
    });

    test("removes nothing on a read that fails, and goes on merging", async () => {
      const lab = withStream(await labWith(3, {}, { initialLoad: false }));
      await postgres.query(
        'DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA "SHOP" TO reader',
      );
      lab.settings.source.database.url = postgres.url.replace("postgres@", "reader@");
      const worker = lab.start();
      await until(() =>
        worker.events.some((event) => event.type === "notice" && event.message.includes("permission denied")),
      );
      lab.drop("1.jsonl", record("I", { after: { ID: 4 } }));
      await until(async () => (await lab.ids()).join() === "1,2,3,4");
      expect((await worker.stop()).errors).toEqual([]);
    });

    test("keeps to its budget, and goes on after a restart where it stopped", async () => {
      const lab = await labWith(200, {}, { chunkRows: 20, verify: { rowsPerSecond: 100 } });
      const markOf = () =>
        lab.use(async ({ context }) => Number((await passLog(context.stage.store, ITEM).newest())?.mark?.[0] ?? 0));
      const started = performance.now();
      const first = lab.start();
      await until(async () => (await markOf()) >= 40);
      await first.stop();
      // All keys have been looked up, and then 40 rows read, of which the last 20 are paid for afterwards.
      expect(performance.now() - started).toBeGreaterThan(2000);
      expect((await statusOf(lab)).equalAt).toBeNull();

      await postgres.query(`UPDATE ${TABLE} SET "N" = 0 WHERE "ID" IN (1, 200)`);
      expect(await comparedBy(lab)).toMatchObject({ repairedRows: 1 });
      expect((await lab.rows()).filter(({ N }) => N === "0").map(({ ID }) => ID)).toEqual(["200"]);
    });
  });

  describe("a DDL whose result the stream cannot tell", () => {
    const ddl = (statement: string) => record("DDL", { ddl: statement, primary_keys: undefined });

    test.each([
      [
        "alter table shop.item add (MADE date default sysdate)",
        `ALTER TABLE ${TABLE} ADD "MADE" timestamp DEFAULT '2026-03-01'`,
      ],
      ["alter table shop.item drop partition p1", `DELETE FROM ${TABLE} WHERE "ID" <= 20`],
      ["create or replace table shop.item as select * from other", `UPDATE ${TABLE} SET "ID" = -"ID"`],
    ])("is followed by a comparison, at the end of a load: %s", async (statement, sql) => {
      const lab = await labWith(30);
      await postgres.query(sql);
      await lab.load(ddl(statement));
      expect(await statusOf(lab)).toMatchObject({ state: "merged", equalAt: expect.any(String) });
      const { differingRows, targetRows } = await lab.use((stagemerge) => stagemerge.verify(ITEM));
      expect([differingRows, targetRows]).toEqual([0, (await sourceRows()).length]);
    });

    test.each([
      { operations: { delete: "ignore" } },
      { where: "N > 0", filterAction: "skip" },
      { where: "OPERATION() <> 'delete'" },
    ] as const)("holds a table that is never compared, until it is skipped: %j", async (map) => {
      const lab = await labWith(3, { map });
      await lab.tryLoad(ddl("alter table shop.item drop partition p1"));
      const { state, hold } = await statusOf(lab);
      expect(state).toBe("held");
      const [, id] = /stagemerge ddl skip (\w+)/.exec(hold.fix) ?? [];
      await lab.use((stagemerge) => stagemerge.skipDdl(id));
      await lab.load(record("I", { after: { ID: 4, NAME: "n4", N: 4 } }));
      expect([(await statusOf(lab)).state, await lab.ids()]).toEqual(["merged", [1, 2, 3, 4]]);
    });

    test("leaves the table untrusted while the database cannot be read, and a worker compares it at once", async () => {
      const lab = await labWith(3);
      await lab.use((stagemerge) => stagemerge.verify(ITEM));
      await postgres.query(`ALTER TABLE ${TABLE} RENAME TO "AWAY"`);
      const { errors } = await lab.tryLoad(ddl("alter table shop.item truncate partition p1"));
      expect([errors[0].message, (await statusOf(lab)).state]).toEqual([
        expect.stringContaining("cannot tell"),
        "untrusted",
      ]);
      await postgres.query(`ALTER TABLE "SHOP"."AWAY" RENAME TO "ITEM"; DELETE FROM ${TABLE} WHERE "ID" = 1`);
      lab.start();
      await until(async () => (await statusOf(lab)).state === "merged");
      expect(await lab.ids()).toEqual([2, 3]);
    });
  });
});
