import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { TableName } from "../../src/model/table-name.js";
import { alter, insert, mysqlInsert, mysqlStatement, TABLE, takenOver, update } from "../pipeline/records.js";
import { runCli } from "../support/cli.js";
import { Lab, ogg } from "../support/lab.js";
import { hasPostgres, startPostgres } from "../support/postgres.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../support/spark.js";
import { commandsIn, contents, expireBatches, fixOf, paste, run } from "./follow.js";

const types = { ID: "int" };

async function labOn(engine: string, rule: object = {}) {
  const schema = uniqueSchema();
  const settings = { map: [{ target: `${schema}.*`, types, ...rule }] };
  const lab = new Lab(engine === "Spark" ? { ...settings, engine: { url: await sparkUrl() } } : settings);
  const change = (settings: object): void => void Object.assign(lab.settings.map[0], settings);
  return { lab, table: `${schema}.item` as TableName, change };
}

/** Adds a column of a type that stagemerge does not write, as another tool would. */
async function addArrayColumn(lab: Lab, table: TableName): Promise<void> {
  if (lab.settings.engine) {
    return lab.use(async (stagemerge) => {
      for await (const _row of (await stagemerge.query(`ALTER TABLE ${table} ADD COLUMNS (tags ARRAY<STRING>)`)).rows);
    });
  }
  const log = join(lab.folder, "lake", ...table.split("."), "_delta_log");
  const commit = (version: number): string => join(log, `${String(version).padStart(20, "0")}.json`);
  const actions = readFileSync(commit(0), "utf8").trim().split("\n");
  const { metaData } = JSON.parse(actions.find((line) => line.startsWith('{"metaData"')) as string);
  const schema = JSON.parse(metaData.schemaString);
  const type = { type: "array", elementType: "string", containsNull: true };
  schema.fields.push({ name: "tags", type, nullable: true, metadata: {} });
  const next = readdirSync(log).filter((name) => /^\d+\.json$/.test(name)).length;
  writeFileSync(commit(next), JSON.stringify({ metaData: { ...metaData, schemaString: JSON.stringify(schema) } }));
}

describe.each(["embedded", ...(hasSpark ? ["Spark"] : [])])("on %s", { timeout: 600_000 }, (engine) => {
  const tags = engine === "Spark" ? ["long"] : [];

  test("a table is dropped and built in another mode", async () => {
    const { lab, table, change } = await labOn(engine);
    await lab.load(insert(1, { ID: 1 }), ogg("D", 2, { before: { ID: 1 } }));
    change({ mode: "soft-delete" });
    await run(lab, await fixOf(lab, insert(3, { ID: 2 })), /./);
    expect((await lab.rows(table, ["_cdc_deleted"])).map(Object.values).join(" ")).toBe("1,true 2,false");
  });

  test("a table is built without the column that keeps a key from changing", { tags }, async () => {
    const { lab, table } = await labOn(engine);
    await lab.load(insert(1, { ID: 1, V: "a" }));
    await addArrayColumn(lab, table);
    await run(lab, await fixOf(lab, update(2, { ID: 2 }, { ID: 1 })), /./);
    expect(await contents(lab, table)).toBe("2,a");
  });

  test("a value that only the source knows comes from an export", { tags }, async () => {
    const { lab, table } = await labOn(engine, { keys: "ID" });
    await lab.load(insert(1, { ID: 1, V: "a" }));
    const fix = await fixOf(lab, alter(2, "add (N varchar2(9) default user not null)"));
    await run(lab, fix, /^ddl|EXPORT/, "ID,V,N\n1,a,ann\n");
    await lab.load(insert(3, { ID: 2, V: "b", N: "bob" }));
    expect(await contents(lab, table)).toBe("1,a,ann 2,b,bob");
  });

  test("a table that the batches cannot rebuild is not left to a re-merge", { tags }, async () => {
    const { lab: first, table } = await labOn(engine);
    await first.load(insert(1, { ID: 1, R: "x" }), insert(2, { ID: 2, R: "x" }));
    const lab = new Lab({ ...first.settings, lake: `${first.folder}/lake` });
    lab.settings.map[0].keys = "R";
    const fix = await fixOf(lab, update(3, { ID: 2, R: "x" }));
    expect(fix).not.toContain("remerge");
    await run(lab, fix, /./, "ID,R\n2,x\n3,y\n");
    await lab.load();
    expect(await contents(lab, table)).toBe("2,x 3,y");
  });
});

test("the rows that an earlier key left behind are removed", async () => {
  const { lab, table, change } = await labOn("embedded", { keys: ["ID", "R"] });
  await lab.load(insert(1, { ID: 1, R: "x" }), update(2, { ID: 1, R: "y" }));
  change({ keys: "ID" });
  await run(lab, await fixOf(lab, insert(3, { ID: 2, R: "z" })), /./);
  expect(await contents(lab, table)).toBe("1,y 2,z");
});

test("a table whose Delta log is damaged is built anew", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  writeFileSync(join(lab.folder, "lake/bronze/shop/item/_delta_log/00000000000000000001.json"), "{broken");
  await run(lab, await fixOf(lab, insert(2, { ID: 2 })), /./);
  expect(await contents(lab)).toBe("1 2");
});

test("a table that was taken over gets another mode from an export", async () => {
  const first = new Lab();
  await first.load(insert(1, { ID: 1, V: "a" }));
  const lab = await takenOver(first, { keys: "ID", types: { ID: "bigint", V: "string" } });
  await lab.load(insert(2, { ID: 2, V: "b" }));
  lab.settings.map[0].mode = "soft-delete";
  await run(lab, await fixOf(lab, insert(3, { ID: 3, V: "c" })), /./, "ID,V\n1,a\n2,b\n3,c\n");
  expect(await contents(lab)).toBe("1,a 2,b 3,c");
});

test("an append table is loaded into a new target", async () => {
  const { lab, table } = await labOn("embedded", { mode: "append", types: { ID: "int", N: "string" } });
  await lab.load(insert(1, { ID: 1 }));
  const fix = await fixOf(lab, alter(2, "add (N varchar2(9) default user not null)"));
  expect(fix).not.toContain("--replace");
  paste(lab, fix);
  await run(lab, fix, /^(ddl|snapshot)/, "ID,N\n1,ann\n");
  await lab.load(insert(3, { ID: 2, N: "bob" }));
  expect((await lab.rows(`${table}_2`)).map(({ N }) => N)).toEqual(["ann", "bob"]);
});

describe("after retention", () => {
  async function heldByNewType(settings = {}) {
    const lab = new Lab({ ...settings, map: [{ keys: "ID", types: { ID: "int", V: "string" } }] });
    await lab.load(insert(1, { ID: 1, V: "10" }));
    await expireBatches(lab, TABLE);
    lab.settings.map[0].types.V = "int";
    return { lab, fix: await fixOf(lab, insert(2, { ID: 2, V: 20 })) };
  }

  test("an export goes into a new target", async () => {
    const { lab, fix } = await heldByNewType();
    paste(lab, fix);
    await run(lab, fix, /EXPORT/, "ID,V\n1,10\n2,20\n");
    const { errors } = await lab.tryLoad(insert(3, { ID: 3, V: 30 }));
    expect(await contents(lab, `${TABLE}_2`)).toBe("1,10 2,20 3,30");
    expect(errors.filter(({ message }) => !message.startsWith(`${TABLE} is held`))).toEqual([]);
  });

  test.runIf(hasPostgres)("the table is dropped and loaded from the database", async ({ onTestFinished }) => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    await postgres.query(`CREATE SCHEMA "SHOP"; CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY, "V" int);
      INSERT INTO "SHOP"."ITEM" VALUES (1, 10), (2, 20)`);
    const { lab, fix } = await heldByNewType();
    expect(fix).toContain("needs `source.database`");
    lab.settings.source = { database: { url: postgres.url } };
    await run(lab, fix, /^drop|--replace/);
    expect(await contents(lab)).toBe("1,10 2,20");
  });

  test("a table that is gone is not offered --accept, and is built from what is kept", async () => {
    const lab = new Lab();
    await lab.load(insert(1, { ID: 1 }));
    await expireBatches(lab, TABLE);
    await lab.use((stagemerge) => stagemerge.drop(TABLE));
    await run(lab, await fixOf(lab, insert(2, { ID: 2 })), /^remerge/);
    expect(await contents(lab)).toBe("2");
  });
});

test("a source table's name stays one argument in a shell", async () => {
  const lab = new Lab({ map: [{ keys: "ID", types, target: TABLE }] });
  await lab.load(insert(1, { ID: 1 }, { table: `SHOP."it's $A.b"` }));
  const taken = await takenOver(lab, lab.settings.map[0]);
  await taken.load(insert(2, { ID: 2 }, { table: `SHOP."it's $A.b"` }));
  await run(taken, (await taken.use((stagemerge) => stagemerge.drop(TABLE))).fix, /./, "ID\n1\n2\n");
  expect(await contents(taken)).toBe("1 2");
});

test("another writer's rows are put right by the notice's command", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1, V: "a" }));
  await new Lab({ lake: `${lab.folder}/lake` }).load(update(5, { ID: 1, V: "theirs" }));
  await lab.load(insert(2, { ID: 2, V: "b" }));
  const notices = lab.events.flatMap((event) => (event.type === "notice" ? event.message : []));
  await run(lab, notices.join(), /./);
  expect(await contents(lab)).toBe("1,a 2,b");
});

test("a notice's commands give a column the source's type", async () => {
  const first = new Lab({ map: [{ keys: "id" }] });
  await first.load(mysqlInsert(2, { id: 1, w: 1 }));
  const lab = await takenOver(first, { keys: "id" });
  await lab.load(mysqlInsert(3000, { id: 2, v: 20513 }));
  await lab.load(mysqlStatement(4000, "CREATE TABLE IF NOT EXISTS item (id int, w int, v date)"));
  const notices = lab.events.flatMap((event) => (event.type === "notice" ? event.message : []));
  await run(lab, notices.join(), /./, "id,w,v\n1,1,2026-01-01\n2,,2026-03-01\n");
  expect(await contents(lab)).toBe("1,1,2026-01-01 2,,2026-03-01");
});

test("drop changes nothing without a yes, and leaves the table held with the way back", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  expect(await runCli(lab.folder, ["drop", TABLE])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--yes"),
  });
  expect(await contents(lab)).toBe("1");
  expect((await runCli(lab.folder, ["drop", TABLE, "--yes"])).code).toBe(0);
  await expect(lab.rows()).rejects.toThrow();
  const [{ state, hold }] = await lab.use((stagemerge) => stagemerge.status());
  expect([state, commandsIn(hold.fix)]).toEqual(["held", [`remerge ${TABLE}`]]);
});
