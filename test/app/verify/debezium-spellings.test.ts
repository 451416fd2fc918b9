import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseExact, stringifyExact } from "../../../src/model/values/exact-json.js";
import type { ValueObject } from "../../../src/model/values/value.js";
import { DebeziumHost, type Properties } from "../../support/debezium-host.js";
import { hasMaven } from "../../support/maven.js";
import { hasMysql, startMysql } from "../../support/mysql.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { LoadLab } from "../initial-load/support.js";

const TABLE = "bronze.shop.item";

/** The rows from 0 have the values below, those from 10 have them again, and this one has only NULL. */
const EMPTY_ROW = 99;
const ROWS = 4;

const quoted = (...texts: string[]): string[] => texts.map((text) => `'${text.replaceAll("'", "''")}'`);

/** Values by their type. */
type Columns = Record<string, string[]>;

const POSTGRESQL: Columns = {
  interval: quoted("1 year 2 months 3 days 04:05:06.789", "-13 months +2 days -00:00:01.000001", "100 hours", "0"),
  "interval second(6)": quoted("1.000001", "8.200001", "-0.000249", "4.35"),
  time: quoted("14:30:05.5", "00:00:00", "23:59:59.999"),
  "time(2)": quoted("14:30:05.5"),
  timetz: quoted("14:30:05.5+02", "00:00:00+00", "01:00:00.12345+05:45", "23:00:00-03:30"),
  "timetz(2)": quoted("14:30:05.5-02"),
  hstore: quoted('a=>"x\\"y/é\\\\", b=>NULL', ""),
  money: quoted("-1234567.05", "0", "1.5"),
  bytea: quoted("\\xfffe00", "\\x00", ""),
  "bit(1)": quoted("1", "0"),
  "bit(10)": quoted("1000000010", "0000000000", "0000000001"),
  varbit: quoted("100000000", "0000000000000001", ""),
  oid: quoted("4294967295", "0"),
  point: quoted("(1,-2.5e-7)"),
  int4range: quoted("[1,5)", "empty"),
  tstzrange: quoted("[2020-01-01,)"),
  tsvector: quoted("a b"),
  "real[]": quoted("{1.1,1e10,NaN}"),
  "float8[]": quoted("{1,0.0001,1e300,-0,12345678.5,-Infinity,NULL}", "{}"),
  "date[]": quoted("{1969-12-31,NULL}"),
  "timestamp[]": quoted('{"2020-01-02 10:00:00.5","1969-01-02 10:00:00"}'),
  "timestamptz[]": quoted('{"2020-01-02 10:00:00.5+00","2020-01-02 10:00:00+01"}'),
  "char(4)[]": quoted('{a,"NULL",NULL,"\\""}'),
  "jsonb[]": quoted('{"{\\"a\\":  1}","[]"}'),
  "numeric(20,0)": quoted("-12345678901234567891"),
  "numeric(12,2)[]": quoted("{1.50,0,NULL}"),
};

const MYSQL: Columns = {
  json: quoted('{"b": [1, 2.5, 1.0], "10": {"c": 18446744073709551615}, "s": "é, \\\\" : "}', "null", "[]"),
  point: ["point(-1.5, 1e300)", "ST_GeomFromText('POINT(10 20)', 4326)"],
  geometry: ["point(1, 2)", "ST_GeomFromText('LINESTRING(0 0, 1 1)', 3857)"],
  "time(6)": quoted("14:30:05.5", "00:00:00"),
  "varbinary(8)": ["x'fffe00'", "x''"],
};

const MODES: Record<string, Properties> = {
  "the defaults": {},
  "modes that send text": {
    "interval.handling.mode": "string",
    "hstore.handling.mode": "map",
    "decimal.handling.mode": "string",
    "time.precision.mode": "isostring",
    "binary.handling.mode": "hex",
  },
  "other modes": {
    "decimal.handling.mode": "double",
    "time.precision.mode": "nanoseconds",
    "binary.handling.mode": "base64-url-safe",
  },
};

/** Only a schema decodes the Base64 of a decimal in an array, or shows that a decimal was rounded. */
const NEED_SCHEMAS: Record<string, string[]> = {
  "the defaults": ["numeric(12,2)[]"],
  "other modes": ["numeric(20,0)"],
};

interface Server {
  url: string;
  connector: Properties;
  query(sql: string): Promise<unknown>;
  stop(): Promise<void>;
}

async function openPostgres(): Promise<Server> {
  const server = await startPostgres({ logical: true });
  await server.query("CREATE EXTENSION hstore; CREATE SCHEMA shop");
  const connector = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "database.port": server.port,
    "database.user": "postgres",
    "database.dbname": "postgres",
  };
  return { ...server, connector };
}

async function openMysql(): Promise<Server> {
  const server = await startMysql();
  await server.query("SET NAMES utf8mb4; CREATE DATABASE shop");
  const connector = {
    "connector.class": "io.debezium.connector.mysql.MySqlConnector",
    "database.port": server.port,
    "database.user": "root",
    "database.password": "",
    "database.include.list": "shop",
    "include.schema.changes": false,
    "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
  };
  return { ...server, url: `${server.url}/shop`, connector };
}

const DATABASES = [
  { name: "PostgreSQL", isThere: hasPostgres, open: openPostgres, columns: POSTGRESQL },
  { name: "MySQL", isThere: hasMysql, open: openMysql, columns: MYSQL },
];

describe.runIf(hasMaven)("a repaired row equals Debezium's record of it", () => {
  let host: DebeziumHost;
  beforeAll(async () => {
    host = await DebeziumHost.start();
  });
  afterAll(() => host.stop());

  describe.each(DATABASES.filter(({ isThere }) => isThere))("in $name", ({ open, columns }) => {
    const types = Object.keys(columns);
    const nameOf = (type: string): string => `c_${type.replace("[]", "s").replace(/\W/g, "")}`;
    const folders = new Map(
      Object.keys(MODES).map((mode) => [mode, mkdtempSync(join(tmpdir(), "stagemerge-connector-"))]),
    );
    const sent = (folder: string): string => readFileSync(join(folder, "events.tsv"), "utf8");
    const until = async (folder: string, text: string): Promise<void> => {
      for (; !sent(folder).includes(text); await sleep(50)) host.assertRunning(folder);
    };
    let server: Server;

    beforeAll(async () => {
      server = await open();
      await server.query(`CREATE TABLE shop.item (id int PRIMARY KEY, ${types.map((type) => `${nameOf(type)} ${type}`)});
        INSERT INTO shop.item (id) VALUES (${EMPTY_ROW})`);
      for (const [index, [mode, folder]] of [...folders].entries()) {
        const name = `${types.length}_${index}`;
        await host.startConnector(folder, {
          ...{ name, "topic.prefix": name, "slot.name": name, "database.server.id": 100 + index },
          "database.hostname": "127.0.0.1",
          ...server.connector,
          ...MODES[mode],
        });
        await until(folder, '"snapshot":"last"');
      }
      const rows = [0, 10].flatMap((first) =>
        Array.from(
          { length: ROWS },
          (_, row) => `(${first + row}, ${types.map((type) => columns[type][row] ?? "NULL")})`,
        ),
      );
      await server.query(`INSERT INTO shop.item VALUES ${rows}`);
      for (const folder of folders.values()) {
        await until(folder, `"id":${10 + ROWS - 1}`);
        await host.stopConnector(folder);
      }
    }, 120_000);
    afterAll(async () => {
      await server.stop();
      for (const folder of folders.values()) rmSync(folder, { recursive: true, force: true });
    });

    /** Loads the records of the rows that `isSent` takes. */
    async function loaded(mode: string, hasSchemas: boolean, isSent: (id: number) => boolean): Promise<LoadLab> {
      const excludeColumns = !hasSchemas && columns === POSTGRESQL ? NEED_SCHEMAS[mode]?.map(nameOf) : undefined;
      const lab = new LoadLab({
        source: { database: { url: server.url } },
        format: { timePrecisionMode: mode === "other modes" && !hasSchemas ? "nanoseconds" : undefined },
        map: [{ source: "shop.item", keys: ["id"], excludeColumns }],
      });
      const lines = sent(folders.get(mode) as string).split("\n");
      const records = lines.filter((line) => line.includes('"after":{')).map((line) => parseExact(line.split("\t")[0]));
      const taken = (records as { payload: { after: { id: number } } }[]).filter(({ payload }) =>
        isSent(payload.after.id),
      );
      await lab.load(...taken.map((record) => stringifyExact((hasSchemas ? record : record.payload) as ValueObject)));
      return lab;
    }
    const repair = (lab: LoadLab) => lab.use((stagemerge) => stagemerge.verify(TABLE, { repair: true }));

    test.each(Object.keys(MODES).flatMap((mode) => [true, false].map((hasSchemas) => ({ mode, hasSchemas }))))(
      "under $mode, with schemas: $hasSchemas",
      async ({ mode, hasSchemas }) => {
        const whole = await loaded(mode, hasSchemas, () => true);
        expect(await repair(whole)).toMatchObject({ differingRows: 0, notCompared: [] });
        const lacking = await loaded(mode, hasSchemas, (id) => id < 10 || id === EMPTY_ROW);
        expect(await repair(lacking)).toMatchObject({ obstacle: undefined, repairedRows: ROWS });
        expect(await lacking.rows()).toEqual(await whole.rows());
      },
    );

    test("under the defaults, with schemas, where the table has no value to go by", async () => {
      const lacking = await loaded("the defaults", true, (id) => id === EMPTY_ROW);
      expect(await repair(lacking)).toMatchObject({ obstacle: undefined, repairedRows: 2 * ROWS });
      expect(await lacking.rows()).toEqual(await (await loaded("the defaults", true, () => true)).rows());
    });
  });
});
