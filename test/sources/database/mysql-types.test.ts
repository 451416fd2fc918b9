import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { connectorFile } from "../../../src/app/init/connector-file.js";
import { init } from "../../../src/app/init/init.js";
import { parseExact, stringifyExact } from "../../../src/model/values/exact-json.js";
import type { ValueObject } from "../../../src/model/values/value.js";
import { LoadLab } from "../../app/initial-load/support.js";
import { MYSQL_TYPES } from "../../differential/mysql-types.js";
import { DebeziumHost } from "../../support/debezium-host.js";
import { hasMaven } from "../../support/maven.js";
import type { Mysql } from "../../support/mysql.js";
import { MYSQL_SERVERS } from "./mysql-servers.js";

type Column = { sql: string; values: string[] };

const ZERO = ["'0000-00-00'", "'2020-01-00'", "'2020-01-02'"];

const COLUMNS: Column[] = [
  ...MYSQL_TYPES.filter(({ family }) => family !== "json" && family !== "geometry"),
  { sql: "tinyint(1)", values: ["0", "5", "-128"] },
  { sql: "int(5) zerofill", values: ["7", "0"] },
  { sql: "decimal(8,2) zerofill", values: ["1.5"] },
  { sql: "float", values: ["1.2345678", "16777216", "1e-45"] },
  { sql: "float(7,2)", values: ["1.1", "12345.67"] },
  { sql: "double(9,2)", values: ["1.1", "-0.07"] },
  { sql: "year", values: ["0"] },
  { sql: "time(2)", values: ["'-00:00:00.5'", "'100:00:00.01'"] },
  { sql: "enum('a,b','it''s')", values: ["1", "2", "'none'"] },
  { sql: "varchar(5) character set utf16", values: ["'é😀'"] },
  { sql: "text character set sjis", values: ["'注文'"] },
  { sql: "date", values: ZERO },
  { sql: "date not null default '2001-01-01'", values: ZERO },
  { sql: "date not null", values: ZERO },
  { sql: "datetime", values: ZERO },
  { sql: "datetime not null", values: ZERO },
  { sql: "datetime not null default current_timestamp", values: ZERO },
  { sql: "datetime not null default '0000-00-00 00:00:00'", values: ZERO },
  { sql: "datetime(3) not null default '2001-01-01 10:00:00.5'", values: ZERO },
  { sql: "timestamp not null default '2001-01-01'", values: ["0", "'2020-01-02'"] },
  { sql: "timestamp not null default current_timestamp", values: ["0", "'2020-01-02'"] },
  { sql: "timestamp null", values: ["0"] },
  { sql: "int generated always as (id * 2) virtual", values: ["default"] },
  { sql: "int generated always as (id * 3) stored", values: ["default"] },
  { sql: "int invisible", values: ["3"] },
];

/** MariaDB's JSON is a LONGTEXT. */
const OWN_COLUMNS = { mysql: [], mariadb: [{ sql: "json", values: [`'{"b": [1.50, 1e300],  "a": null}'`] }] };

const TABLE = "bronze.shop.item";

describe.runIf(hasMaven)("a row that is read equals Debezium's record of it", () => {
  let host: DebeziumHost;
  beforeAll(async () => {
    host = await DebeziumHost.start();
  });
  afterAll(() => host.stop());

  describe.each(MYSQL_SERVERS.filter(({ isThere }) => isThere))("in $kind", ({ kind, start }) => {
    const columns: Column[] = [...COLUMNS, ...OWN_COLUMNS[kind]];
    const rows = Math.max(...columns.map(({ values }) => values.length)) + 1;
    const folder = mkdtempSync(join(tmpdir(), "stagemerge-connector-"));
    const sent = (): string => readFileSync(join(folder, "events.tsv"), "utf8");
    const until = async (text: string): Promise<void> => {
      for (; !sent().includes(text); await sleep(100)) host.assertRunning(folder);
    };
    let server: Mysql;
    let records: ValueObject[];

    beforeAll(async () => {
      server = await start();
      await server.query(`SET GLOBAL time_zone = '+05:30'; SET NAMES utf8mb4; SET sql_mode = '';
        CREATE DATABASE shop; USE shop; CREATE TABLE mark (name varchar(20) PRIMARY KEY); INSERT INTO mark VALUES ('start')`);
      // The configuration that `init` writes, for a connector that runs without Kafka.
      const { config } = JSON.parse(connectorFile(kind, new URL(`${server.url}/shop`), []));
      await host.startConnector(folder, {
        ...config,
        name: kind,
        "topic.prefix": kind,
        "database.password": "",
        "converter.replace.null.with.default": false,
        "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
        "schema.history.internal.file.filename": join(folder, "history"),
      });
      await until('"snapshot":"last"');
      const tuples = Array.from({ length: rows }, (_, row) =>
        columns.map(({ sql, values }) => values[row] ?? (/not null|generated/.test(sql) ? values.at(-1) : "NULL")),
      );
      await server.query(`CREATE TABLE item (id int PRIMARY KEY, ${columns.map(({ sql }, at) => `c${at} ${sql}`)});
        INSERT INTO item (id, ${columns.map((_, at) => `c${at}`)}) VALUES ${tuples.map((values, id) => `(${id}, ${values})`)};
        INSERT INTO mark VALUES ('the end')`);
      await until('"the end"');
      await host.stopConnector(folder);
      records = sent()
        .split("\n")
        .filter((line) => line.includes('"table":"item"'))
        .map((line) => parseExact(line.split("\t")[0] as string) as ValueObject);
    });
    afterAll(async () => {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    });

    const tooWide = `c${columns.findIndex(({ sql }) => sql === "decimal(65,30)")}`;
    const newLab = (): LoadLab =>
      new LoadLab({
        timeZone: "Asia/Tokyo",
        source: { database: { url: `${server.url}/shop` } },
        map: [{ source: "shop.item", keys: ["id"], types: { [tooWide]: "string" } }],
      });
    const isRow = ({ payload }: ValueObject): boolean => Object.hasOwn(payload as ValueObject, "op");
    const payloadOf = ({ payload }: ValueObject): ValueObject => payload as ValueObject;

    const FORMS: [string, () => ValueObject[]][] = [
      ["schemas and DDL", () => records],
      ["schemas alone", () => records.filter(isRow)],
      ["DDL alone", () => records.map(payloadOf)],
      ["the dictionary alone", () => records.filter(isRow).map(payloadOf)],
    ];

    test.each(FORMS)("verify finds no difference in a table that was typed by %s", async (_, form) => {
      const lab = newLab();
      await lab.load(...form().map((record) => stringifyExact(record)));
      expect(await lab.verify({}, TABLE)).toMatchObject({ differences: [], targetRows: rows, notCompared: [] });
    });

    test.each([FORMS[0], FORMS[2]] as typeof FORMS)(
      "verify finds no difference under the types that init writes, with %s",
      async (_, form) => {
        const lab = new LoadLab();
        const config = join(lab.folder, "written.yaml");
        await init({ inputs: [`${server.url}/shop`], config });
        lab.settings = parse(readFileSync(config, "utf8"));
        Object.assign(lab.settings.map?.[0]?.types ?? {}, { [tooWide]: "string" });
        await lab.load(...form().map((record) => stringifyExact(record)));
        expect(await lab.verify({}, TABLE)).toMatchObject({ differences: [], targetRows: rows, notCompared: [] });
      },
    );

    test.each(FORMS)("records with %s change nothing in a table that a snapshot has filled", async (_, form) => {
      const lab = newLab();
      await lab.snapshot();
      const loaded = await lab.rows();
      expect(loaded).toHaveLength(rows);
      await lab.load(...form().map((record) => stringifyExact(record)));
      expect(await lab.rows()).toEqual(loaded);
    });

    test.each(FORMS)("a snapshot changes nothing in a table that was typed by %s", async (_, form) => {
      const lab = newLab();
      await lab.load(...form().map((record) => stringifyExact(record)));
      const streamed = await lab.rows();
      await lab.snapshot({ replace: [TABLE] });
      expect(await lab.rows()).toEqual(streamed);
    });
  });
});
