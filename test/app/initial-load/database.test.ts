import { once } from "node:events";
import { rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import oracledb from "oracledb";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import { databaseSettings } from "../../../src/settings/database-settings.js";
import { bindOf, oracle } from "../../../src/sources/database/oracle.js";
import { postgresql } from "../../../src/sources/database/postgresql.js";
import { SourceDatabase } from "../../../src/sources/database/source-database.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "./support.js";

describe.runIf(hasPostgres)("snapshot from PostgreSQL", () => {
  const postgres = usePostgres();
  const items = (count: number) =>
    postgres.query(`CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY, "NAME" text, "QTY" int);
      INSERT INTO "SHOP"."ITEM" SELECT n, 'item ' || n, n FROM generate_series(1, ${count}) n`);
  /** A record of another table, which shows that the stream has started. */
  const started = ogg("I", 1, { table: "OTHER.T", after: { ID: 1 } });
  const moved = (pos: number, from: number, to: number) => ogg("U", pos, { before: { ID: from }, after: { ID: to } });

  test("doctor reads the dictionary", async () => {
    await postgres.query('CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY)');
    const findings = await new LoadLab(inSmallSteps(postgres)).use(({ settings }) => diagnose(() => settings));
    expect(findings.at(-1)).toMatchObject({ check: "database", status: "ok", message: "Tables that it shows: 1" });
  });

  test("leaves it to the dictionary to type the records that come without schemas", async () => {
    await postgres.query('CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY, "PRICE" numeric(7,2))');
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.snapshot();
    const source = { connector: "postgresql", db: "postgres", schema: "SHOP", table: "ITEM", lsn: 100, ts_ms: 1 };
    await lab.load({ op: "c", source, before: null, after: { ID: 1, PRICE: "AJY=" } });
    expect(await lab.rows()).toEqual([{ ID: "1", PRICE: "1.5" }]);
  });

  test("tells of a misspelled setting, and of a time that the stream has filled as text", async () => {
    await postgres.query('CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY, "MADE" timestamp, "PIN" int)');
    const map = [{ source: "SHOP.ITEM", excludeColumns: ["PIN"], types: { CARDNO: "string" } }];
    const lab = new LoadLab(inSmallSteps(postgres, { map }));
    await lab.load(ogg("U", 1, { after: { ID: 1, MADE: "2026-03-01:09:15:02" } }));
    await lab.snapshot();
    expect(lab.events.filter(({ type }) => type === "notice").map(({ message }) => message)).toEqual([
      expect.stringContaining("`types` names CARDNO"),
      expect.stringContaining("holds MADE as text"),
      expect.stringContaining("all rows are read"),
    ]);
  });

  test("keeps every digit, time and byte, whatever the role's own settings", async () => {
    await postgres.query(`CREATE TYPE "SHOP".mood AS ENUM ('ok'); CREATE DOMAIN "SHOP".price AS numeric(7,2);
      CREATE TABLE "SHOP"."ITEM" (id bigint PRIMARY KEY, exact numeric(38,10), free numeric, price "SHOP".price,
        f real, d double precision, b bytea, ok boolean, day date, wall timestamp, instant timestamptz, clock time,
        pad char(3), "odd ""name" text, tags text[], mood "SHOP".mood, twice bigint GENERATED ALWAYS AS (id / 2) STORED);
      INSERT INTO "SHOP"."ITEM" VALUES (9007199254740993, 1234567890123456789012345678.0123456789, 0.5, 1.10, 0.1,
        0.30000000000000004, '\\x00ff10', true, '0001-01-01', '2026-07-01 09:15:02.000001', '2026-03-01 09:15:02.5+02',
        '09:15:02.5', 'a', '', '{a,"b c"}', 'ok');
      CREATE ROLE odd LOGIN; GRANT USAGE ON SCHEMA "SHOP" TO odd; GRANT SELECT ON "SHOP"."ITEM" TO odd;
      ALTER ROLE odd SET DateStyle = 'German'; ALTER ROLE odd SET TimeZone = 'Asia/Tokyo';
      ALTER ROLE odd SET bytea_output = 'escape'; ALTER ROLE odd SET extra_float_digits = -3`);
    const url = postgres.url.replace("postgres@", "odd@");
    const lab = new LoadLab({ timeZone: "Europe/Berlin", source: { database: { url } } });
    await lab.snapshot();
    expect(await lab.rows()).toEqual([
      {
        id: "9007199254740993",
        exact: "1234567890123456789012345678.0123456789",
        free: "0.5",
        price: "1.1",
        f: "0.1",
        d: "0.30000000000000004",
        b: "AP8Q",
        ok: "true",
        day: "0001-01-01",
        wall: "2026-07-01T07:15:02.000001Z",
        instant: "2026-03-01T07:15:02.500000Z",
        clock: "09:15:02.500000",
        pad: "a  ",
        'odd_"name': "",
        tags: '["a","b c"]',
        mood: "ok",
      },
    ]);
    expect(await lab.verify()).toMatchObject({ sourceRows: 1, differences: [] });
  });

  test("lists what cannot be loaded before it stages anything, and loads the rest, empty tables too", async () => {
    await postgres.query(`SET search_path = "SHOP"; CREATE TABLE keyless (n int); CREATE TABLE empty (id int PRIMARY KEY);
      CREATE TABLE odd (id int PRIMARY KEY, area circle); CREATE TABLE "a b" (id int PRIMARY KEY);
      CREATE TABLE a_b (id int PRIMARY KEY); CREATE TABLE twice (n int); INSERT INTO twice VALUES (1), (1)`);
    const map = [{ source: "SHOP.twice", keys: ["n"] }, { source: "SHOP.keyless", mode: "history" }, { source: "*.*" }];
    const lab = new LoadLab(inSmallSteps(postgres, { map }));
    const { errors } = await lab.trySnapshot();
    expect(errors.map(({ message }) => message.replaceAll("postgres.SHOP.", ""))).toEqual([
      "a b and a_b would both go to bronze.shop.a_b",
      "a_b and a b would both go to bronze.shop.a_b",
      "keyless has no key",
      "odd has the column area of type circle, which the stream may spell differently",
      "the snapshot of twice: a second row has the key n = 1",
    ]);
    expect(lab.events.slice(0, 4).map(({ type }) => type)).toEqual(["notice", "notice", "notice", "notice"]);
    expect(await lab.rows("bronze.shop.empty")).toEqual([]);
  });

  test("goes by a composite key in the database's own collation, and resumes", async () => {
    await postgres.query(`CREATE TABLE "SHOP"."ITEM" (a text COLLATE "en-x-icu", b bytea, secret text, PRIMARY KEY (a, b));
      INSERT INTO "SHOP"."ITEM" SELECT a, int4send(n), 's' FROM unnest('{a,B,ä,Z,😀,￥}'::text[]) a, generate_series(1, 7) n`);
    const map = { excludeColumns: ["SECRET"], renameColumns: { a: "label" } };
    const lab = new LoadLab(inSmallSteps(postgres, { map }));
    expect(await lab.snapshotPart(1)).toMatchObject([{ state: "unfinished" }]);
    expect(await lab.snapshot()).toMatchObject([{ rows: 42 }]);
    expect((await lab.rows())[0]).toEqual({ label: expect.any(String), b: expect.any(String) });
    expect(await lab.verify()).toMatchObject({ targetRows: 42, differences: [] });
  });

  test("appends each row of a keyless table once, equal ones too, across an interruption", async () => {
    await postgres.query(
      `CREATE TABLE "SHOP"."ITEM" (n int); INSERT INTO "SHOP"."ITEM" SELECT n % 2 FROM generate_series(1, 2500) n`,
    );
    const lab = new LoadLab(inSmallSteps(postgres, { stage: { maxBytes: "150KB" }, map: { mode: "append" } }));
    expect(await lab.snapshotPart(1)).toMatchObject([{ state: "unfinished" }]);
    await lab.snapshot();
    await lab.snapshot();
    expect(await lab.rows()).toHaveLength(2500);
  });

  test("reads again a row that moved from an unread range into a read one with only its key logged", async () => {
    await items(40);
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.startStream(started);
    await lab.snapshotPart(1);
    await postgres.query(`UPDATE "SHOP"."ITEM" SET "ID" = 0 WHERE "ID" = 40`);
    expect(await lab.snapshot()).toMatchObject([{ state: "ahead of the stream", rows: 39 }]);
    await lab.load(moved(2, 40, 0));
    await lab.snapshot();
    expect((await lab.rows())[0]).toEqual({ ID: "0", NAME: "item 40", QTY: "40" });

    await lab.load(ogg("U", 3, { op_ts: "2999-01-01 00:00:00", after: { ID: 1, QTY: 1 } }));
    expect(await lab.snapshot()).toMatchObject([{ state: "loaded" }]);
    expect(await lab.differences()).toEqual([]);
  });

  test.each([
    ['ADD "SIZE" int DEFAULT 5', { NAME: "item 1", QTY: "1", SIZE: "5" }],
    ['RENAME COLUMN "QTY" TO "STOCK"', { NAME: "item 1", STOCK: "1" }],
  ])("has a worker read a moved row with the columns that it has after %s", async (alteration, row) => {
    await items(1);
    const settings = { source: { folder: "in" }, stage: { rollInterval: "100ms" }, monitor: { port: "off" as const } };
    const lab = new LoadLab(inSmallSteps(postgres, settings));
    await lab.startStream(started);
    const stopping = new AbortController();
    const running = lab.use((stagemerge) => stagemerge.run({ signal: stopping.signal }));
    const notices = () => lab.events.flatMap((event) => (event.type === "notice" ? event.message : []));
    await expect.poll(notices, { timeout: 30_000 }).toContain(`${ITEM}: all rows are read (1)`);

    const ddl = `ALTER TABLE "SHOP"."ITEM" ${alteration}`;
    await postgres.query(`${ddl}; UPDATE "SHOP"."ITEM" SET "ID" = 7`);
    lab.write([ogg("DDL", 2, { ddl }), moved(3, 1, 7)], "in/second.jsonl");
    const inserts = () => lab.use(async (stagemerge) => (await stagemerge.status()).at(-1)?.counts.insert);
    await expect.poll(inserts, { timeout: 30_000 }).toBe(2);
    stopping.abort();
    expect((await running).errors).toEqual([]);
    expect(await lab.rows()).toEqual([{ ID: "7", ...row }]);
  });

  test("does not let a late key change carry off the row that has since taken its old key", async () => {
    await items(1);
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.startStream(started);
    await postgres.query(`UPDATE "SHOP"."ITEM" SET "ID" = 2; INSERT INTO "SHOP"."ITEM" VALUES (1, 'new', 0)`);
    await lab.snapshot();
    await lab.load(moved(2, 1, 2), ogg("I", 3, { after: { ID: 1, NAME: "new", QTY: 0 } }));
    await lab.snapshot();
    expect((await lab.rows()).map(({ NAME }) => NAME)).toEqual(["new", "item 1"]);
  });

  test("says that a stream which starts later leaves a gap, and closes it once the stream is there", async () => {
    await items(3);
    const lab = new LoadLab(inSmallSteps(postgres));
    expect(await lab.snapshot()).toMatchObject([{ state: "awaits the stream" }]);
    await postgres.query(`DELETE FROM "SHOP"."ITEM" WHERE "ID" = 1; UPDATE "SHOP"."ITEM" SET "QTY" = 9 WHERE "ID" = 2;
      INSERT INTO "SHOP"."ITEM" VALUES (4, 'unseen', 4)`);
    await lab.load(started);
    expect((await lab.differences()).map(({ kind }) => kind)).toEqual(["different", "extra", "missing"]);
    await lab.snapshot();
    expect(await lab.differences()).toEqual([]);
  });

  test.each(["mirror", "soft-delete", "history"] as const)(
    "replaces a %s table, whose rows all stay until those that the source lacks are removed",
    async (mode) => {
      await items(25);
      const lab = new LoadLab(inSmallSteps(postgres, { stage: { maxBytes: "3KB" }, map: { mode } }));
      await lab.load(ogg("I", 1, { after: { ID: 99, NAME: "gone", QTY: 0 } }));
      await lab.snapshot();
      await postgres.query(`UPDATE "SHOP"."ITEM" SET "QTY" = -1 WHERE "ID" = 25`);
      await lab.snapshotPart(1, { replace: [ITEM] });
      expect(await lab.verify()).toMatchObject({ targetRows: 26, differingRows: 2 });
      await lab.snapshot({ replace: [ITEM] });
      expect(await lab.verify()).toMatchObject({ targetRows: 25, differences: [] });
    },
  );

  test("builds a table again that was dropped", async () => {
    await items(3);
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.snapshot();
    rmSync(join(lab.folder, "lake"), { recursive: true });
    await postgres.query(`DELETE FROM "SHOP"."ITEM" WHERE "ID" = 1`);
    await lab.snapshot({ replace: [ITEM] });
    expect(await lab.verify()).toMatchObject({ targetRows: 2, differences: [] });
  });

  test("goes on after the server has ended its session", async () => {
    await items(60);
    const lab = new LoadLab(inSmallSteps(postgres, { merge: { maxBytes: "2KB" } }));
    let ending: Promise<unknown> | undefined;
    const { errors } = await lab.trySnapshot({}, (event) => {
      if (event.type !== "merged") return;
      ending ??= postgres.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'stagemerge'",
      );
    });
    expect(await ending).toHaveLength(1);
    expect([errors, lab.events.some(({ type }) => type === "retrying")]).toEqual([[], true]);
    expect(await lab.verify()).toMatchObject({ targetRows: 60, differences: [] });
  });

  test("a reader that skips rows stops snapshot and verify, and the printed fix loads them all", async () => {
    await items(25);
    const lab = new LoadLab(inSmallSteps(postgres));
    const skipping = vi
      .spyOn(postgresql, "after")
      .mockImplementation(([part]) => `${part?.column} > ${part?.literal ?? "$1"}::int + 2`);
    onTestFinished(() => skipping.mockRestore());
    const message = "SHOP.ITEM has 25 rows, and reading it in chunks by (ID) gave 21";
    for (const attempt of [() => lab.snapshot(), () => lab.snapshot(), () => lab.verify()])
      await expect(attempt()).rejects.toThrow(message);
    lab.settings.source = { database: { url: postgres.url, chunkRows: 26 } };
    await lab.snapshot({ replace: [ITEM] });
    expect(await lab.verify()).toMatchObject({ targetRows: 25, differences: [] });
  });

  test.each([
    ["RAW", "00ff", oracledb.DB_TYPE_RAW, Buffer.of(0, 255)],
    ["CHAR", "a ", oracledb.DB_TYPE_CHAR, "a "],
    ["NVARCHAR2", "注", oracledb.DB_TYPE_NVARCHAR, "注"],
    [
      "TIMESTAMP(6) WITH LOCAL TIME ZONE",
      "2026-03-01 09:00:00.5 +00:00",
      oracledb.DB_TYPE_VARCHAR,
      "2026-03-01 09:00:00.5",
    ],
  ])("an Oracle key of type %s is bound so that the column is not converted", (sqlType, text, type, val) => {
    expect(bindOf({ sqlType, text })).toEqual({ type, val });
  });

  test("the condition that stands in for a tuple's > in Oracle selects the same keys", async () => {
    const keys = "generate_series(1, 3) a, generate_series(1, 3) b, generate_series(1, 3) c";
    const select = (condition: string) => postgres.query(`SELECT * FROM ${keys} WHERE ${condition} ORDER BY a, b, c`);
    const key = ["a", "b", "c"].map((column, part) => ({ column, number: part + 1, text: "2" }));
    expect(await select(oracle.after(key).replace(/:p\d/g, "2"))).toEqual(await select("(a, b, c) > (2, 2, 2)"));
  });

  test("takes an Oracle listener that hangs up for an outage", async () => {
    const server = createServer((socket) => socket.on("data", () => socket.destroy())).listen(0, "127.0.0.1");
    await once(server, "listening");
    const url = `oracle://reader:secret@127.0.0.1:${(server.address() as AddressInfo).port}/pdb1`;
    const reading = SourceDatabase.use(databaseSettings.parse({ url }), (database) => database.tables());
    await expect(reading.finally(() => server.close())).rejects.toMatchObject({ kind: "transient" });
  });

  test("names a wrong database without the password", async () => {
    const url = `${postgres.url.replace("postgres@", "postgres:hunter2@")}_not`;
    const error = await new LoadLab({ source: { database: { url } } }).snapshot().catch((error) => error);
    expect(error).toMatchObject({ kind: "config", message: expect.stringContaining('"postgres_not" does not exist') });
    expect(error.message).not.toContain("hunter2");
  });
});
