import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { hasPostgres, type Postgres, startPostgres } from "../../support/postgres.js";
import { remerge, TABLE } from "../records.js";

describe("SQL Server's schema events, which have no statement", () => {
  const source = (lsn: number) => ({
    connector: "sqlserver",
    schema: "shop",
    table: "item",
    commit_lsn: `1:${lsn}:1`,
    snapshot: String(lsn === 1),
  });
  const described = (lsn: number, ...columns: object[]) => {
    const all = [{ name: "id", typeName: "int identity", length: 10, scale: 0, optional: false }, ...columns];
    const tableChanges = [{ id: '"db"."shop"."item"', table: { primaryKeyColumnNames: ["id"], columns: all } }];
    return { source: source(lsn), ddl: lsn % 2 ? null : "N/A", tableChanges };
  };
  const V = { name: "v", typeName: "decimal", length: 10, scale: 2, optional: true };
  const AT = { name: "at", typeName: "datetime2", length: 23, scale: 3, optional: true };
  const START = [described(1, V, AT), { op: "r", source: source(1), after: { id: 1, v: "BOI=", at: 1000 } }];
  const ROW = { id: "1", v: "12.5", at: "1970-01-01T00:00:01.000000Z" };
  const W = { name: "w", typeName: "int", optional: true };

  test.each<[string, object[], object]>([
    ["nothing", [V, AT], {}],
    ["a new column", [V, AT, W], { w: null }],
    ["one with a default", [V, AT, { ...W, optional: false, defaultValueExpression: "((5))" }], { w: "5" }],
    [
      "wider types",
      [
        { ...V, length: 14, scale: 4 },
        { ...AT, length: 26, scale: 6 },
      ],
      {},
    ],
    ["a dropped column", [AT], {}],
  ])("are followed where they show %s", async (_, columns, added) => {
    const lab = new Lab();
    await lab.load(...START, described(2, ...columns));
    expect(await lab.rows()).toEqual([{ ...ROW, ...added }]);
  });

  test.each<[string, object[]]>([
    ["v was renamed to w", [AT, W]],
    ["which value existing rows have in w", [V, AT, { ...W, optional: false }]],
    ["not a plain constant", [V, AT, { ...W, optional: false, defaultValueExpression: "(rand())" }]],
    ["no widening", [{ ...V, scale: 0 }, AT]],
    ["may round", [V, { ...AT, scale: 0 }]],
  ])("hold the table for: %s", async (reason, columns) => {
    expect((await new Lab().tryLoad(...START, described(3, ...columns))).errors[0].message).toContain(reason);
  });
});

describe.runIf(hasPostgres)("the dictionary, for records that have neither schema nor DDL", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
    await postgres.query("CREATE SCHEMA shop");
  });
  afterAll(() => postgres?.stop());

  const map = [{ keys: "id" }];
  const withDatabase = () => ({ map, source: { database: { url: postgres.url } } });
  const createTable = (columns: string) =>
    postgres.query(`DROP TABLE IF EXISTS shop.item; CREATE TABLE shop.item (id int PRIMARY KEY, ${columns})`);
  const row = (lsn: number, values: object) => ({
    op: "c",
    source: { connector: "postgresql", db: "postgres", schema: "shop", table: "item", lsn, sequence: `["${lsn}"]` },
    after: { id: lsn, ...values },
  });

  test("lacks a column that was dropped, whose floats are then known by their spelling", async () => {
    await createTable("v text");
    const lab = new Lab(withDatabase());
    await lab.load(row(1, { f: null, n: 1 }), row(2, { f: 0.5, n: 2 }));
    await lab.load(row(3, { f: Number.MAX_VALUE, n: 3 }), row(4, { f: "NaN", n: 4 }));
    expect((await lab.rows()).map(({ f }) => f && Number(f))).toEqual([null, 0.5, Number.MAX_VALUE, Number.NaN]);
  });

  test("gives the types, and a re-merge needs no database", async () => {
    await createTable("d date, n numeric(10,2), t timestamp, m timestamp(3), c time(3), z timestamptz, unsent date");
    const lab = new Lab(withDatabase());
    const sent = { d: 20513, n: "BOI=", t: 1000, m: 1000, c: 1000, z: "2026-03-01T09:00:00Z" };
    const stored = {
      d: "2026-03-01",
      n: "12.5",
      t: "1970-01-01T00:00:00.001000Z",
      m: "1970-01-01T00:00:01.000000Z",
      c: "00:00:01.000",
      z: "2026-03-01T09:00:00.000000Z",
    };
    await lab.load(row(1, sent));
    await lab.load(row(2, sent));
    expect(await lab.use((stagemerge) => stagemerge.ddlReports())).toHaveLength(1);
    lab.settings = { map };
    await remerge(lab);
    expect(await lab.rows()).toEqual(["1", "2"].map((id) => ({ id, ...stored })));
  });

  test("converts a table that has day counts, and finds a new column", async () => {
    await createTable("d date");
    const lab = new Lab({ map });
    await lab.load(row(1, { d: 0 }));
    lab.settings = withDatabase();
    await lab.use(async (stagemerge) => {
      await stagemerge.load([lab.write([row(2, { d: 1 })])]);
      await postgres.query("ALTER TABLE shop.item ADD e date");
      await stagemerge.load([lab.write([row(3, { d: 2, e: 3 })])]);
    });
    expect((await lab.rows()).map(({ d, e }) => [d, e])).toEqual([
      ["1970-01-01", null],
      ["1970-01-02", null],
      ["1970-01-03", "1970-01-04"],
    ]);
  });

  test.each([
    ["BOI=", "AehI", true],
    ["12.50", "12.5000", false],
  ])("a new scale, from %s to %s: held is %s", async (old, next, isHeld) => {
    await createTable("n numeric(10,2)");
    const lab = new Lab(withDatabase());
    await lab.load(row(1, { n: old }));
    await postgres.query("ALTER TABLE shop.item ALTER n TYPE numeric(12,4)");
    const { errors } = await lab.tryLoad(row(2, { n: next }));
    const ids = errors.map(({ fix = "" }) => /ddl skip (\w+)`.*snapshot --replace/.exec(fix)?.[1] as string);
    expect(ids).toHaveLength(Number(isHeld));
    for (const id of ids) await lab.use((stagemerge) => stagemerge.skipDdl(id));
    await lab.load();
    expect((await lab.rows(TABLE)).map(({ n }) => n)).toEqual(["12.5", "12.5"]);
  });

  test("nothing is staged while it cannot be read", async () => {
    const lab = new Lab({ map, source: { database: { url: `${postgres.url}_missing` } } });
    const { errors, staged } = await lab.tryLoad(row(1, { d: 0 }));
    expect([errors[0].message, staged]).toEqual([expect.stringContaining("Cannot read the dictionary"), 0]);
  });
});
