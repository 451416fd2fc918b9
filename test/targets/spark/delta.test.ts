import { cpSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { release } from "../../../scripts/spark/releases.mjs";
import type { TableName } from "../../../src/model/table-name.js";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { Session } from "../../../src/targets/spark/session.js";
import { openSparkEngine } from "../../../src/targets/spark/spark-engine.js";
import { ID, NAME, NOTE, put, queryRows, remove, TestTable, tableMaker } from "../../support/engine-table.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";

const DAY = 86_400_000;

async function newestCommit({ engine, name }: TestTable): Promise<string> {
  return (await queryRows(engine, `DESCRIBE HISTORY ${name} LIMIT 1`)).join();
}

const IS_DELTA_4 = release().delta.startsWith("4.");

describe.skipIf(!hasSpark)("on Spark", () => {
  let url: string;
  const newTable = tableMaker(({ store }) => openSparkEngine({ url, format: "parquet", store }));
  beforeAll(async () => {
    url = await sparkUrl();
    const engine = openSparkEngine({ url, format: "parquet", store: { locate: String } });
    await engine.query("CREATE SCHEMA IF NOT EXISTS contract").finally(() => engine.close());
  });

  it("a rewrite keeps properties, partitioning, comments and location", async () => {
    const table = await newTable();
    const { engine, name } = table;
    const location = join(scratchFolder(), "external");
    await engine.query(`CREATE TABLE ${name} (id int COMMENT 'it\\'s the key', name string, tags array<string>)
      USING delta PARTITIONED BY (name) COMMENT 'Items' LOCATION '${location}'
      TBLPROPERTIES ('team' = 'a\\\\b "c"', 'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name')`);
    await engine.query(`INSERT INTO ${name} VALUES (1, 'a', array('x"y'))`);
    const columns = [
      { ...ID, from: "id" },
      { name: "title", type: "string", from: "name" },
      { name: "tags", type: "array<string>", from: "tags" },
    ];
    await engine.rewrite(name, columns, table.nextFence());

    expect((await engine.describe(name))?.columns).toEqual(columns.map(({ name, type }) => ({ name, type })));
    expect(await table.rows()).toEqual([["1", "a", '["x\\"y"]']]);
    expect((await queryRows(engine, `DESCRIBE ${name}`))[0]).toEqual(["id", "bigint", "it's the key"]);
    expect((await queryRows(engine, `DESCRIBE DETAIL ${name}`))[0]).toEqual(
      expect.arrayContaining(["Items", `file:${location}`, '["title"]']),
    );
    expect(Object.fromEntries(await queryRows(engine, `SHOW TBLPROPERTIES ${name}`))).toMatchObject({
      team: 'a\\b "c"',
      "delta.enableDeletionVectors": "true",
      "delta.columnMapping.mode": "name",
    });
  });

  it("describes a table rightly after its own merge, whatever has followed that", {
    tags: ["long"],
    timeout: 300_000,
  }, async () => {
    const table = await newTable([ID, NAME]);
    const { engine, name } = table;
    const witness = openSparkEngine({ url, format: "parquet", store: table.store });
    onTestFinished(() => witness.close());
    const sequels = [
      [],
      [`ALTER TABLE ${name} ADD COLUMNS (added int)`],
      [`DROP TABLE ${name}`, `CREATE TABLE ${name} (id bigint, name string) USING delta`],
      // The new table reaches the very version that the merge made.
      [
        `DROP TABLE ${name}`,
        `CREATE TABLE ${name} (id bigint, name string) USING delta`,
        `INSERT INTO ${name} VALUES (1, 'a')`,
      ],
      [`DROP TABLE ${name}`],
    ];
    for (const [index, statements] of sequels.entries()) {
      await engine.describe(name);
      await table.merge([put(String(index), "a")]);
      for (const statement of statements) await witness.query(statement);
      expect(await engine.describe(name)).toEqual(await witness.describe(name));
    }
  });

  it("a rewrite keeps clustering and constraints", { tags: ["long"] }, async () => {
    const table = await newTable();
    const { engine, name } = table;
    await engine.query(`CREATE TABLE ${name} (id int, name string) USING delta CLUSTER BY (id, name)`);
    await engine.query(`ALTER TABLE ${name} ADD CONSTRAINT positive CHECK (id > 0)`);
    await engine.rewrite(
      name,
      [
        { ...ID, from: "id" },
        { ...NAME, from: "name" },
      ],
      table.nextFence(),
    );
    expect((await queryRows(engine, `DESCRIBE DETAIL ${name}`))[0]).toContain('["id","name"]');
    await expect(table.merge([put("-1", "a")], { columns: [ID, NAME] })).rejects.toMatchObject({
      kind: "engine",
      message: expect.stringContaining("positive"),
    });
  });

  it("a session with Spark's own settings reads ancient dates as they were given", async () => {
    const table = await newTable([
      { name: "day", type: "date" },
      { name: "time", type: "timestamp" },
    ]);
    await table.merge([
      put("0001-01-01", "0001-01-01T00:00:00.000000Z"),
      put("1582-10-10", "1582-10-10T00:00:00.000000Z"),
    ]);
    const analyst = new Session({ endpoint: parseJdbcUrl(url), requestTimeoutMs: 60_000, statementTimeoutMs: 60_000 });
    await analyst.open();
    const rows = analyst.rows(`SELECT day, unix_seconds(time) FROM ${table.name} ORDER BY 1`);
    expect(await rows.finally(() => analyst.close())).toEqual([
      ["0001-01-01", String(Date.parse("0001-01-01") / 1000)],
      ["1582-10-10", String(Date.parse("1582-10-10") / 1000)],
    ]);
  });

  it("of two merges that race under one fence, one commits and the other can only repeat it", async () => {
    const table = await newTable([ID]);
    const request = await table.request([put("1")]);
    const results = await Promise.allSettled([table.engine.merge(request), table.engine.merge(request)]);
    const commit = await table.engine.merge(request);
    const outcomes = results.map((result) =>
      result.status === "fulfilled" ? result.value.version : result.reason.kind,
    );
    expect([
      [1, 1],
      [1, "transient"],
    ]).toContainEqual(outcomes.sort());
    expect(commit).toMatchObject({ version: 1, inserted: 1 });
    expect(await table.rows()).toEqual([["1"]]);
  });

  it("maintenance compacts small files, and vacuums by the table's retention", async () => {
    const table = await newTable();
    const { engine, name } = table;
    const location = scratchFolder();
    await engine.query(`CREATE TABLE ${name} USING delta LOCATION '${location}'
      TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 0 seconds') AS SELECT id FROM range(0, 40, 1, 40)`);
    await engine.maintain(name, new Date(Date.now() + 3_600_000));
    expect(readdirSync(location).filter((file) => file.endsWith(".parquet"))).toHaveLength(1);
    expect(await table.rows()).toHaveLength(40);
    // The files of that version are gone, but the compacted one has the same rows.
    const old = await new TestTable(engine, table.store, name, [ID]).lookUp(0, [["1"]], [ID]);
    expect(old).toEqual([["1"]]);
  });

  it("maintenance keeps a needed version that the table's retention has already passed", async () => {
    const { engine, name } = await newTable();
    const location = scratchFolder();
    await engine.query(`CREATE TABLE ${name} USING delta LOCATION '${location}' TBLPROPERTIES (
      'delta.deletedFileRetentionDuration' = 'interval 0 seconds', 'delta.checkpointInterval' = '1') AS SELECT 1 AS id`);
    const dataFiles = () => readdirSync(location).filter((file) => file.endsWith(".parquet"));
    const [first = ""] = dataFiles();
    utimesSync(join(location, first), 0, (Date.now() - 3 * DAY) / 1000);
    // Its log checkpoint forgets that it has removed the first file.
    await engine.query(`INSERT OVERWRITE ${name} VALUES (2)`);
    for (const _ of ["lengthens the retention", "finds it long enough"])
      await engine.maintain(name, new Date(Date.now() - 3_600_000));
    expect(await queryRows(engine, `SELECT id FROM ${name} VERSION AS OF 0`)).toEqual([["1"]]);
    await engine.maintain(name, new Date());
    expect(dataFiles()).not.toContain(first);
  });

  it("a deleted row leaves the data files and then the log of a quiet table", {
    tags: ["long"],
    timeout: 300_000,
  }, async () => {
    const { engine, name, store } = await newTable();
    const location = scratchFolder();
    await engine.query(`CREATE TABLE ${name} USING delta LOCATION '${location}' TBLPROPERTIES (
      'delta.enableDeletionVectors' = 'true', 'delta.deletedFileRetentionDuration' = 'interval 0 seconds',
      'delta.checkpointInterval' = '50') AS SELECT id, if(id = 1, 'top secret', 'a') AS name FROM range(0, 100, 1, 1)`);
    const table = new TestTable(engine, store, name, [ID, NAME]);
    await table.merge([remove("1")]);
    const files = (folder: string) =>
      readdirSync(folder, { withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => join(folder, entry.name));
    const holdsIt = (folder: string) => files(folder).some((path) => readFileSync(path).includes("top secret"));
    const log = join(location, "_delta_log");
    const soon = new Date(Date.now() + 3_600_000);
    expect(holdsIt(location)).toBe(true);

    const dueAt = await engine.maintain(name, soon, { purge: true });
    expect([holdsIt(location), holdsIt(log)]).toEqual([false, true]);
    expect(((dueAt?.getTime() ?? 0) - Date.now()) / DAY).toBeCloseTo(31, 0);

    // Delta dates a commit by its file. A copy of the table is one of which it remembers nothing.
    const agedCopy = async (folder: string, copyName: TableName) => {
      const copy = scratchFolder();
      cpSync(folder, copy, { recursive: true });
      for (const [index, path] of files(join(copy, "_delta_log")).sort().entries())
        utimesSync(path, 0, (Date.now() - 40 * DAY) / 1000 + index);
      await engine.query(`CREATE TABLE ${copyName} USING delta LOCATION '${copy}'`);
      return copy;
    };
    const aged = `${name}_aged` as const;
    const copy = await agedCopy(location, aged);
    const agedLog = join(copy, "_delta_log");
    const known = (await engine.describe(aged))?.version as number;
    await engine.maintain(aged, soon, { knownVersion: 1 });
    expect(holdsIt(agedLog)).toBe(true);
    await engine.maintain(aged, soon, { knownVersion: known });
    expect(holdsIt(agedLog)).toBe(IS_DELTA_4);
    if (IS_DELTA_4) {
      // It removes entries only up to a log checkpoint that has itself expired.
      const again = await agedCopy(copy, `${aged}_again`);
      await engine.maintain(`${aged}_again`, soon);
      expect(holdsIt(join(again, "_delta_log"))).toBe(false);
    }
    const properties = String(await queryRows(engine, `SHOW TBLPROPERTIES ${aged}`));
    expect([properties.includes("delta.checkpointInterval,50"), properties.includes("stagemerge")]).toEqual([
      true,
      false,
    ]);
    expect(await new TestTable(engine, store, aged, [ID]).lookUp(known, [["1"], ["2"]], [ID])).toEqual([["2"]]);
  });

  it("a rewrite that only adds columns keeps the table's id and its change data feed", { tags: ["long"] }, async () => {
    const table = await newTable();
    const { engine, name } = table;
    await engine.query(
      `CREATE TABLE ${name} USING delta TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true') AS SELECT 1L AS id`,
    );
    const tableId = (await engine.describe(name))?.id;
    const commit = await engine.rewrite(
      name,
      [
        { ...ID, from: "id" },
        { ...NAME, fill: "new" },
      ],
      table.nextFence(),
    );
    expect(commit).toMatchObject({ tableId, version: 1 });
    expect(
      await queryRows(
        engine,
        `SELECT id, name, _change_type FROM table_changes('${name}', 0) ORDER BY _commit_version, 3`,
      ),
    ).toEqual([
      ["1", null, "insert"],
      ["1", "new", "update_postimage"],
      ["1", null, "update_preimage"],
    ]);
  });

  it.each([0, 120])(
    "marks the old rows of a large table with %i more columns as deleted, and still finds them",
    async (more) => {
      const { engine, name, store } = await newTable();
      const location = join(scratchFolder(), "50% é #1");
      const columns = Array.from({ length: more }, (_, index) => `, id AS n${index}`).join("");
      const padding = "array_join(transform(sequence(1, 100), n -> sha2(concat(id, '-', n), 512)), '')";
      await engine.query(`CREATE TABLE ${name} USING delta LOCATION '${location}'
      TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
      AS SELECT nullif(id, 0) AS id, 'old' AS name, 'old' AS note, ${padding} AS padding ${columns} FROM range(0, 1000, 1, 2)`);
      const table = new TestTable(engine, store, name, [ID, NAME, NOTE]);

      await engine.describe(name);
      const first = await table.merge([
        put("1", "a", undefined),
        remove("2"),
        put("999", "b", "b"),
        put("1000", "c", "c"),
      ]);
      expect(first).toMatchObject({ version: 1, inserted: 1, updated: 2, deleted: 1 });
      await engine.describe(name);
      const second = await table.merge(
        [put(null, "d", undefined), put("1", undefined, "e"), put("2", "f", "f"), remove("3")],
        {
          keys: [{ name: "id", hasNull: true, range: { low: "1", high: "3" } }],
        },
      );
      expect(second).toMatchObject({ version: 2, inserted: 1, updated: 2, deleted: 1 });
      expect(await newestCommit(table)).toMatch(/numTargetRowsCopied\W+0/);

      await engine.maintain(name, new Date(Date.now() - 60_000));
      const changed = `SELECT id, name, note, length(padding) FROM ${name} WHERE name <> 'old' OR id < 5 ORDER BY id`;
      expect(await queryRows(engine, changed)).toEqual([
        [null, "d", "old", "12800"],
        ["1", "a", "e", "12800"],
        ["2", "f", "f", null],
        ["4", "old", "old", "12800"],
        ["999", "b", "b", "12800"],
        ["1000", "c", "c", null],
      ]);
      expect(await queryRows(engine, `SELECT count(name) FROM ${name}`)).toEqual([["1000"]]);
      expect((await table.lookUp(1, [["1"], ["2"], ["3"]], [ID, NAME]))?.sort()).toEqual([
        ["1", "a"],
        ["3", "old"],
      ]);
    },
  );

  it("rewrites the file of a small table, and gives a table no deletion vectors if told so", async () => {
    const small = await newTable([ID, NAME]);
    await small.merge([put("1", "a"), put("2", "b")]);
    await small.engine.describe(small.name);
    await small.merge([put("1", "c")]);
    expect(await newestCommit(small)).toMatch(/numTargetRowsCopied\W+1/);

    const plain = await tableMaker(({ store }) =>
      openSparkEngine({ url, format: "parquet", store, deletionVectors: false }),
    )([ID]);
    const readerVersion = async ({ engine, name }: TestTable) =>
      Object.fromEntries(await queryRows(engine, `SHOW TBLPROPERTIES ${name}`))["delta.minReaderVersion"];
    expect([await readerVersion(small), await readerVersion(plain)]).toEqual(["3", "1"]);
  });

  it("answers a merge with its own commit when an automatic compaction follows it", { tags: ["long"] }, async () => {
    const { engine, name, store } = await newTable();
    await engine.query(`CREATE TABLE ${name} USING delta AS SELECT id FROM range(0, 60, 1, 60)`);
    await engine.query(`ALTER TABLE ${name} SET TBLPROPERTIES ('delta.autoOptimize.autoCompact' = 'true')`);
    await engine.describe(name);
    expect(await new TestTable(engine, store, name, [ID]).merge([put("60")])).toMatchObject({
      version: 2,
      inserted: 1,
    });
    expect((await engine.describe(name))?.version).toBe(3);
  });

  it("no longer has a version whose deletion vector was vacuumed", { tags: ["long"] }, async () => {
    const { engine, name, store } = await newTable();
    await engine.query(`CREATE TABLE ${name} USING delta
      TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.deletedFileRetentionDuration' = 'interval 0 seconds')
      AS SELECT id FROM range(0, 10, 1, 1)`);
    const table = new TestTable(engine, store, name, [ID]);
    const { version } = await table.merge([remove("1")]);
    await table.merge([remove("2")]);
    await engine.query(`VACUUM ${name}`);
    expect(await table.lookUp(version, [["1"], ["2"]], [ID])).toBeUndefined();
  });

  it("maintenance purges deletion vectors that have piled up", { tags: ["long"] }, async () => {
    const { engine, name, store } = await newTable();
    await engine.query(
      `CREATE TABLE ${name} USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS SELECT id FROM range(0, 10, 1, 2)`,
    );
    const table = new TestTable(engine, store, name, [ID]);
    await table.merge([remove("1"), remove("2")]);
    await engine.maintain(name, new Date());
    const history = await queryRows(engine, `DESCRIBE HISTORY ${name}`);
    expect(JSON.stringify(history.find((entry) => entry.includes("OPTIMIZE")))).toMatch(
      /numDeletionVectorsRemoved\W+1/,
    );
    expect(await table.rows()).toHaveLength(8);
  });

  it("a query gives exact cells, JSON for nested values, and nothing for a statement without a result", async () => {
    const { engine } = await newTable();
    const sql = `SELECT NULL AS a, '\${env:HOME}' AS a, CAST('x' AS varchar(9)), TIMESTAMP '2026-03-01 09:15:02.1', 1.50,
      map(1, named_struct('n', 9007199254740993, 'none', CAST(NULL AS int))) -- the end`;
    const { columns } = await engine.query(sql);
    expect(columns.map(({ type }) => type)).toEqual([
      "void",
      "string",
      "string",
      "timestamp",
      "decimal(3,2)",
      "map<int,struct<n:bigint,none:int>>",
    ]);
    expect(await queryRows(engine, sql)).toEqual([
      [null, "${env:HOME}", "x", "2026-03-01T09:15:02.100000Z", "1.5", '{"1":{"n":9007199254740993,"none":null}}'],
    ]);
    expect((await engine.query("CREATE SCHEMA IF NOT EXISTS contract")).columns).toEqual([]);
    const pages = await queryRows(engine, "SELECT id, array(id) FROM range(25000) ORDER BY id DESC");
    expect(pages.map(([id]) => Number(id))).toEqual(Array.from({ length: 25_000 }, (_, index) => 24_999 - index));
    await expect(queryRows(engine, "SELECT raise_error(string(id)) FROM range(1)")).rejects.toMatchObject({
      kind: "engine",
    });
  });

  it("an unknown catalog, a table that is not Delta, and files out of the cluster's sight are explained", async () => {
    const table = await newTable([ID]);
    const { engine, name } = table;
    const noCatalog = { kind: "config", fix: expect.stringContaining("spark_catalog") };
    await expect(engine.describe("bronze.shop.item")).rejects.toMatchObject(noCatalog);
    await expect(engine.create("bronze.shop.item", [ID])).rejects.toMatchObject(noCatalog);
    await expect(engine.query("SELECT * FROM bronze.shop.item")).rejects.toMatchObject(noCatalog);

    await engine.query(`CREATE TABLE ${name}_plain (id int) USING parquet`);
    await expect(engine.describe(`${name}_plain`)).rejects.toMatchObject({
      kind: "engine",
      fix: expect.stringContaining("CONVERT TO DELTA"),
    });

    const request = await table.request([put("1")]);
    await expect(engine.merge({ ...request, files: { ...request.files, folder: "elsewhere" } })).rejects.toMatchObject({
      kind: "engine",
      message: expect.stringMatching(/cannot read the staged files in file:.*elsewhere/),
      fix: expect.stringContaining("stage.url"),
    });
  });
});
