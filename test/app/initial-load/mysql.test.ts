import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import { connectorFile } from "../../../src/app/init/connector-file.js";
import type { SettingsInput } from "../../../src/index.js";
import { MYSQL_SERVERS, useMysqlServer } from "../../sources/database/mysql-servers.js";
import { runCli } from "../../support/cli.js";
import { LoadLab } from "./support.js";

const NUMBERS = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 200)";

describe.each(MYSQL_SERVERS.filter(({ isThere }) => isThere))("$kind as the source", ({ kind, start }) => {
  const server = useMysqlServer(start);
  const newLab = (settings: SettingsInput = {}): LoadLab =>
    new LoadLab({
      stage: { maxBytes: "2KB" },
      ...settings,
      source: { database: { url: `${server.url}/shop`, chunkRows: 10 } },
    });

  test("init writes settings under which snapshot, verify and doctor work", async () => {
    await server.query(`CREATE TABLE item (id bigint unsigned PRIMARY KEY, \`odd \`\`"name\` enum('it''s', 'b'), doc json);
      INSERT INTO item VALUES (18446744073709551615, 1, '{"a": 1}');
      CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO reader@'127.0.0.1'`);
    const { folder } = new LoadLab();
    const run = (...args: string[]) => runCli(folder, args, { env: { DATABASE_PASSWORD: "secret" } });
    expect(await run("init", `${server.url.replace("root", "reader:secret")}/shop`)).toMatchObject({ code: 0 });
    const [settings = "", connector = ""] = ["stagemerge.yaml", "debezium.json"].map((name) =>
      readFileSync(join(folder, name), "utf8"),
    );
    expect(settings + connector).not.toContain("secret");
    expect(parse(settings).map[0]).toEqual({
      source: "shop.item",
      keys: ["id"],
      types: { id: "decimal(20,0)", 'odd `"name': "string", doc: "string" },
    });
    expect(JSON.parse(connector).config).toMatchObject({
      "connector.class": expect.stringContaining(`.${kind}.`),
      "database.port": String(server.port),
      "database.include.list": "shop",
      "table.include.list": "shop\\.item",
    });
    expect(await run("snapshot")).toMatchObject({ code: 0 });
    expect(await run("verify", "bronze.shop.item")).toMatchObject({ code: 0 });
    const findings = await newLab().use(({ settings }) => diagnose(() => settings));
    expect(findings.at(-1)).toMatchObject({ check: "database", status: "ok", message: "Tables that it shows: 1" });
  });

  test("an export of the dictionary gives MySQL's types, not those of PostgreSQL's namesakes", async () => {
    await server.query("CREATE TABLE item (id int PRIMARY KEY, f float, at datetime, y year, kind set('a','b'))");
    const lab = new LoadLab();
    const rows = await server.query<object>((await runCli(lab.folder, ["init", "--dictionary-sql", kind])).stdout);
    // As `mysql --batch` prints them.
    const lines = [Object.keys(rows[0] ?? {}), ...rows.map((row) => Object.values(row).map((one) => one ?? "NULL"))];
    await runCli(lab.folder, [
      "init",
      lab.file("dictionary.tsv", lines.map((line) => `${line.join("\t")}\n`).join("")),
    ]);
    expect(parse(readFileSync(join(lab.folder, "stagemerge.yaml"), "utf8")).map[0]).toEqual({
      source: "shop.item",
      keys: ["id"],
      types: { id: "int", f: "float", at: "timestamp", y: "int", kind: "string" },
    });
  });

  test("refuses only a type whose spelling in the stream is not known, until it is declared", async () => {
    await server.query(`CREATE TABLE item (id int PRIMARY KEY, place point, path enum('a\\\\b'), doc json);
      INSERT INTO item VALUES (1, point(1, 2), 1, '{"a": 1}')`);
    const { errors } = await newLab().trySnapshot();
    const refused = errors.map(({ message }) => /the column (\w+)/.exec(message)?.[1]);
    expect(refused).toEqual(["path"]);
    const lab = newLab({ map: [{ source: "shop.item", types: { path: "string" } }] });
    await lab.snapshot();
    const place = '{"x":1.0,"y":2.0,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null}';
    expect(await lab.rows()).toEqual([
      { id: "1", place, path: "a\\b", doc: kind === "mysql" ? '{"a":1}' : '{"a": 1}' },
    ]);
  });

  test("appends each row of a keyless table once, equal ones too, though rows come and go during an interruption", async () => {
    await server.query(`CREATE TABLE item (n int, name text);
      INSERT INTO item VALUES (-1, 'gone'); INSERT INTO item ${NUMBERS} SELECT a.n % 7, 'same' FROM s a, s b WHERE b.n <= 12`);
    const lab = newLab({ stage: { maxBytes: "20KB" }, map: [{ source: "shop.item", mode: "append" }] });
    await lab.snapshotPart(2);
    const loadedFirst = (await lab.rows()).length;
    expect(loadedFirst).toBeGreaterThan(0);
    expect(loadedFirst).toBeLessThan(2400);
    await server.query("DELETE FROM item WHERE n = -1; INSERT INTO item VALUES (-2, 'new')");
    await lab.snapshot();
    const stayed = (await lab.rows()).filter(({ name }) => name === "same").map(({ n }) => Number(n));
    expect(stayed.sort()).toEqual(Array.from({ length: 2400 }, (_, index) => ((index % 200) + 1) % 7).sort());
  });

  test("resumes a table with a key, and verify then finds just the row that has changed", async () => {
    await server.query(`CREATE TABLE item (id varchar(9) PRIMARY KEY, n int);
      INSERT INTO item ${NUMBERS} SELECT concat(IF(n % 2, 'a', 'A'), n), n FROM s`);
    const lab = newLab();
    await lab.snapshotPart(2);
    expect((await lab.rows()).length).toBeLessThan(200);
    await lab.snapshot();
    await server.query("UPDATE item SET n = 0 WHERE id = 'a7'");
    expect(await lab.differences()).toMatchObject([{ kind: "different", key: { id: "a7" }, source: "0", target: "7" }]);
  });

  test("takes a sort of rows with large values", async () => {
    await server.query(`CREATE TABLE item (doc json, bytes longblob);
      INSERT INTO item VALUES (json_array(repeat('x', 3000000)), repeat(x'ff', 9000000)), ('1', x'00')`);
    const lab = new LoadLab({
      source: { database: { url: server.url } },
      map: [{ source: "shop.item", mode: "append", types: { doc: "string" } }],
    });
    await lab.snapshot();
    expect((await lab.rows()).map(({ bytes }) => bytes?.length).sort()).toEqual([12_000_000, 4]);
  });
});

test.each([
  ["mysql", "verify_identity"],
  ["mariadb", "verify-full"],
] as const)("the configuration for %s's connector keeps the URL's demand for TLS", (kind, mode) => {
  const { config } = JSON.parse(connectorFile(kind, new URL(`${kind}://reader@db?ssl-ca=ca.pem`), []));
  expect(config).toMatchObject({ "database.ssl.mode": mode, "database.ssl.truststore": "TRUSTSTORE_FILE" });
  expect(config).not.toHaveProperty(["database.include.list"]);
});
