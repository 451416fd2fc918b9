import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Cell } from "../../../src/model/column.js";
import { databaseSettings } from "../../../src/settings/database-settings.js";
import { SourceDatabase } from "../../../src/sources/database/source-database.js";
import { freePort } from "../../support/free-port.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { hasMariadb, startMariadb } from "../../support/mysql.js";
import { scratchFolder } from "../../support/scratch.js";
import { MYSQL_SERVERS, useMysqlServer } from "./mysql-servers.js";
import { valuesOf, withTable } from "./support.js";

async function rowsOf(database: SourceDatabase, sql: string): Promise<Cell[][]> {
  const rows: Cell[][] = [];
  for await (const page of database.rows("the test", sql)) rows.push(...page);
  return rows;
}

const use = <Result>(url: string, work: (database: SourceDatabase) => Promise<Result>, password?: string) =>
  SourceDatabase.use(databaseSettings.parse({ url, password }), work);
const run = (url: string, sql: string, password?: string) => use(url, (database) => rowsOf(database, sql), password);
const isEncrypted = async (url: string) => (await run(url, "SHOW STATUS LIKE 'Ssl_cipher'"))[0]?.[1] !== "";

/** A gigabyte, which no buffer on the way can hold. */
const ENDLESS = `WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 99)
  SELECT REPEAT('x', 1000) AS endless FROM s a, s b, s c`;

describe.each(MYSQL_SERVERS.filter(({ isThere }) => isThere))("a session of $kind", ({ kind, start }) => {
  const server = useMysqlServer(start);
  const readers = () =>
    server.query<{ id: number }>("SELECT id AS id FROM information_schema.processlist WHERE info LIKE 'WITH%endless%'");

  /** A port that leads to the server, and shows what clients send. */
  async function relay() {
    const sockets: Socket[] = [];
    const sent: Buffer[] = [];
    const listener = createServer((client) => {
      const upstream = connect(server.port, "127.0.0.1");
      for (const socket of [client, upstream]) sockets.push(socket.on("error", () => {}));
      client.on("data", (bytes) => sent.push(bytes));
      client.pipe(upstream).pipe(client);
    }).listen(0, "127.0.0.1");
    const cut = (): void => sockets.forEach((socket) => void socket.destroy());
    onTestFinished(() => {
      cut();
      listener.close();
    });
    await once(listener, "listening");
    return { url: `${kind}://root@127.0.0.1:${(listener.address() as AddressInfo).port}`, sent, cut };
  }

  test("cannot write, and does not offer LOCAL INFILE", async () => {
    await server.query("CREATE TABLE t (id int)");
    await expect(run(server.url, "INSERT INTO shop.t VALUES (1)")).rejects.toThrow(/READ ONLY/);
    const { url, sent } = await relay();
    await run(url, "SELECT 1");
    const CLIENT_LOCAL_FILES = 128;
    expect(Buffer.concat(sent).readUInt32LE(4) & CLIENT_LOCAL_FILES).toBe(0);
  });

  test("reads the same, and the newest rows, whatever the server's own settings", async () => {
    await server.query(`CREATE TABLE t (id int PRIMARY KEY, \`a"b\`\`?\` char(3), at timestamp NULL);
      INSERT INTO t VALUES (1, 'a', '2026-03-01 09:15:02'), (2, 'é', NULL);
      SET GLOBAL time_zone = '+09:00', GLOBAL sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES',
        GLOBAL sql_select_limit = 1, GLOBAL autocommit = 0`);
    onTestFinished(async () => {
      await server.query(`SET GLOBAL time_zone = '+00:00', GLOBAL sql_mode = DEFAULT,
        GLOBAL sql_select_limit = DEFAULT, GLOBAL autocommit = 1`);
    });
    await withTable({ url: server.url }, "t", async (table, database) => {
      expect(await valuesOf(table.read())).toEqual([
        [1, "a", "2026-03-01T09:15:02Z"],
        [2, "é", null],
      ]);
      await server.query("DELETE FROM t WHERE id = 1");
      expect(await valuesOf(table.read())).toHaveLength(1);
      expect(Math.abs((await database.now()) / 1000 - Date.now())).toBeLessThan(5000);
    });
  });

  test("sees the URL's database or all, and tells names apart by their letter case", async () => {
    await server.query(`CREATE TABLE t (a int, b int, PRIMARY KEY (b, a)); CREATE TABLE T (a int, b int PRIMARY KEY);
      CREATE VIEW v AS SELECT 1; CREATE DATABASE SHOP; CREATE TABLE SHOP.t (a int UNIQUE)`);
    onTestFinished(async () => void (await server.query("DROP DATABASE SHOP")));
    const seen = async (url: string) =>
      (await use(url, (database) => database.tables()))
        .map(({ table, columns, primaryKey }) => `${table.schema}.${table.name} ${columns.length} (${primaryKey})`)
        .sort();
    expect(await seen(`${server.url}/shop`)).toEqual(["shop.T 2 (b)", "shop.t 2 (b,a)"]);
    expect(await seen(server.url)).toEqual(["SHOP.t 1 ()", "shop.T 2 (b)", "shop.t 2 (b,a)"]);
  });

  test("reads a result no faster than it is taken, and ends one that is abandoned", async () => {
    await use(server.url, async (database) => {
      for await (const _ of database.rows("the test", ENDLESS)) {
        const before = process.memoryUsage().rss;
        await sleep(700);
        expect(process.memoryUsage().rss - before).toBeLessThan(30e6);
        expect(await readers()).toHaveLength(1);
        break;
      }
      await expect.poll(readers, { timeout: 20_000 }).toEqual([]);
      expect(await rowsOf(database, "SELECT 1")).toEqual([["1"]]);
    });
  });

  test.each(["KILL", "KILL QUERY", "a cut line"])("takes %s in the middle of a result for an outage", async (how) => {
    const { url, cut } = await relay();
    await use(url, async (database) => {
      const reading = async (): Promise<void> => {
        let pages = 0;
        for await (const _ of database.rows("the test", ENDLESS)) {
          if (pages++ > 0) continue;
          if (how === "a cut line") cut();
          else for (const { id } of await readers()) await server.query(`${how} ${id}`);
        }
      };
      await expect(reading()).rejects.toMatchObject({ kind: "transient" });
      expect(await rowsOf(database, "SELECT 1")).toEqual([["1"]]);
    });
    await expect.poll(readers, { timeout: 20_000 }).toEqual([]);
  });

  test("logs in with any password, and does not repeat a wrong one", async () => {
    await server.query("CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'p@ss/#%é'");
    const url = server.url.replace("root@", "reader@");
    expect(await run(url, "SELECT 1", "p@ss/#%é")).toEqual([["1"]]);
    const error = await run(url.replace("reader@", "reader:guessed@"), "SELECT 1").catch((cause) => cause);
    expect(error).toMatchObject({ kind: "config", message: expect.stringContaining("Access denied") });
    expect(`${error.message} ${error.fix}`).not.toContain("guessed");
  });

  test("uses TLS if the server has it, and insists on it only if told to", async () => {
    // MySQL makes itself a certificate.
    expect(await isEncrypted(server.url)).toBe(kind === "mysql");
    expect(await isEncrypted(`${server.url}?ssl-mode=DISABLED`)).toBe(false);
    const required = isEncrypted(`${server.url}?ssl-mode=required`);
    if (kind === "mysql") expect(await required).toBe(true);
    else await expect(required).rejects.toMatchObject({ kind: "config", fix: expect.stringContaining("Turn on TLS") });
  });
});

test.runIf(hasMariadb())("checks the server's certificate as far as the URL says", async () => {
  const folder = scratchFolder();
  const [key, cert, other] = ["key", "cert", "other"].map((name) => join(folder, name)) as [string, string, string];
  const own = selfSignedCertificate("DNS:localhost");
  writeFileSync(key, own.key);
  writeFileSync(cert, own.cert);
  writeFileSync(other, selfSignedCertificate().cert);
  const { url, stop } = await startMariadb([`--ssl-key=${key}`, `--ssl-cert=${cert}`]);
  onTestFinished(stop);
  expect(await isEncrypted(`${url}?ssl-mode=verify_ca&ssl-ca=${cert}`)).toBe(true);
  expect(await isEncrypted(`${url.replace("127.0.0.1", "localhost")}?ssl-ca=${cert}`)).toBe(true);
  for (const query of [`ssl-ca=${cert}`, `ssl-mode=verify_ca&ssl-ca=${other}`, "ssl-mode=verify_ca", "ssl-ca=/none"]) {
    const refusal = { kind: "config", fix: expect.stringContaining("certificate authority") };
    await expect(isEncrypted(`${url}?${query}`), query).rejects.toMatchObject(refusal);
  }
});

test("takes a server that is down, or that hangs up, for an outage", async () => {
  const rude = createServer((socket) => socket.end()).listen(0, "127.0.0.1");
  onTestFinished(() => void rude.close());
  await once(rude, "listening");
  for (const port of [await freePort(), (rude.address() as AddressInfo).port])
    await expect(run(`mysql://reader@127.0.0.1:${port}`, "SELECT 1")).rejects.toMatchObject({ kind: "transient" });
});

test.each(["sslmode=require", "ssl-mode=require", "ssl-mode=required&ssl-ca=ca.pem", "password=secret"])(
  "refuses the URL parameters %s",
  async (query) => {
    const error = await run(`mysql://reader@127.0.0.1:${await freePort()}?${query}`, "SELECT 1").catch(
      (cause) => cause,
    );
    expect(error).toMatchObject({ kind: "config", fix: expect.stringContaining("verify_identity") });
    expect(error.message).not.toContain("secret");
  },
);
