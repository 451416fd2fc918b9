// What Debezium really sends under the settings that `init` writes, where its defaults would damage values.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connectorFile } from "../../src/app/init/connector-file.js";
import { DebeziumHost, type Properties } from "../support/debezium-host.js";
import { hasMaven } from "../support/maven.js";
import { hasMysql, startMysql } from "../support/mysql.js";
import { hasPostgres, startPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";

const PATIENT = { timeout: 60_000 };

describe.runIf(hasMaven && hasPostgres && hasMysql)("a connector with the written settings", () => {
  let host: DebeziumHost;
  beforeAll(async () => {
    host = await DebeziumHost.start();
  });
  afterAll(() => host.stop());

  async function start(kind: "postgresql" | "mysql", url: string, folder: string, more: Properties = {}) {
    const { name, config } = JSON.parse(connectorFile(kind, new URL(url), []));
    await host.startConnector(folder, { name, ...config, "database.password": "", ...more });
    return (op: string) =>
      readFileSync(join(folder, "events.tsv"), "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line.split("\t")[0])?.payload)
        .flatMap((event) => (event?.op === op ? [event.after] : []));
  }

  test("sends an unchanged large array of floats, or stops", async () => {
    const [server, folder] = [await startPostgres({ logical: true }), scratchFolder()];
    onTestFinished(() => server.stop());
    await server.query(`CREATE TABLE t (id int PRIMARY KEY, n int, v float8[]); ALTER TABLE t REPLICA IDENTITY FULL;
      INSERT INTO t SELECT 1, 0, array_agg(random()) FROM generate_series(1, 3000)`);
    const sent = await start("postgresql", server.url, folder);
    await expect.poll(() => sent("r"), PATIENT).toHaveLength(1);
    await server.query("UPDATE t SET n = 1");
    await expect.poll(() => sent("u"), PATIENT).toEqual([{ ...sent("r")[0], n: 1 }]);

    await server.query("ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET n = 2");
    await vi.waitFor(() => expect(() => host.assertRunning(folder)).toThrow(/convert/i), PATIENT);
    expect(sent("u")).toHaveLength(1);
  });

  test("sends a zero date as the default or 1970, and leaves a real 1970 alone", async () => {
    const [server, folder] = [await startMysql(), scratchFolder()];
    onTestFinished(() => server.stop());
    const insert = (id: number) => server.query(`INSERT INTO s.t VALUES (${id}, 0, 0, '1970-01-01')`);
    await server.query(`SET sql_mode = ''; CREATE DATABASE s;
      CREATE TABLE s.t (id int PRIMARY KEY, d date NOT NULL DEFAULT '2020-02-02', t timestamp NOT NULL, real_date date NOT NULL)`);
    await insert(1);
    const sent = await start("mysql", `mysql://root@127.0.0.1:${server.port}/s`, folder, {
      "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
      "schema.history.internal.file.filename": join(folder, "history"),
    });
    const dates = { d: 18_294, t: "1970-01-01T00:00:00Z", real_date: 0 };
    await expect.poll(() => sent("r"), PATIENT).toEqual([{ id: 1, ...dates }]);
    await insert(2);
    await expect.poll(() => sent("c"), PATIENT).toEqual([{ id: 2, ...dates }]);
    await host.stopConnector(folder);
  });
});
