import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { init, previewInit } from "../../../src/app/init/init.js";
import { sqlFile } from "../../../src/model/sql-template.js";
import { loadSettings } from "../../../src/settings/load-settings.js";
import { runCli } from "../../support/cli.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { LoadLab, usePostgres } from "../initial-load/support.js";

const DICTIONARY = `"CONTAINER_NAME","SCHEMA_NAME","TABLE_NAME","COLUMN_NAME","DATA_TYPE","KEY_POSITION"
"PDB1","SHOP","ITEM","ID","NUMBER(10,0)",2
"PDB1","SHOP","ITEM","KIND","CHAR",1
"PDB1","SHOP","ITEM","PRICE","NUMBER(12,2)",
"PDB1","SHOP","ITEM","FREE","NUMBER",
"PDB1","SHOP","ITEM","MADE","DATE",
"PDB1","SHOP","ITEM","SEEN","TIMESTAMP(6) WITH LOCAL TIME ZONE",
"PDB1","HR","PAY","ID","NUMBER",

7 rows selected.
`;

async function written(lab: LoadLab, ...inputs: string[]) {
  const config = join(lab.folder, "written.yaml");
  await init({ inputs, config });
  return { text: readFileSync(config, "utf8"), settings: await loadSettings(config) };
}

test("sets what a sample states, and leaves its guesses as comments", async () => {
  const lab = new LoadLab();
  const after = { ID: 1, NAME: "a", MADE: "2026-03-01 09:15:02", PRICE: 1.5 };
  const keyless = ogg("I", 2, { table: "SHOP.LOG", primary_keys: undefined, after: { AT: null } });
  const { text, settings } = await written(lab, lab.write([ogg("I", 1, { after }), keyless]));
  expect(settings.map?.map(({ source, keys, types }) => [source, keys, types])).toEqual([
    ["SHOP.ITEM", ["ID"], { NAME: { type: "string" } }],
    ["SHOP.LOG", undefined, {}],
    ["*.*", undefined, {}],
  ]);
  expect(text).toMatch(/# MADE: timestamp .*# PRICE: "decimal\(38,10\)" .*# keys: \[AT\]/s);
});

test("keeps odd names text, in settings and in comments", async () => {
  const lab = new LoadLab();
  const names = ["null", "007", "a: b #c", "x\nonBadRecord: discard", "*", "<<"];
  const after = Object.fromEntries(
    names.flatMap((name) => [
      [name, "text"],
      [`${name}2`, 1],
    ]),
  );
  const { settings } = await written(lab, lab.write([ogg("I", 1, { table: 'S."a.b*"', primary_keys: names, after })]));
  expect(settings.map?.[0]).toMatchObject({ source: "S.a?b?", keys: names });
  expect(Object.keys(settings.map?.[0]?.types ?? {})).toEqual(names);
  expect(settings.onBadRecord).toBe("abort");
});

test("adds a dictionary's keys and types to the tables that a parameter file takes", async () => {
  const lab = new LoadLab();
  const replicat = lab.file("rlake.prm", "REPLICAT rlake\nMAP SHOP.*, TARGET lake.*;\n");
  const { settings } = await written(lab, replicat, lab.file("dictionary.csv", DICTIONARY));
  const rule = settings.map?.[0];
  expect(rule).toMatchObject({ target: expect.stringMatching(/lake\.\*$/i), keys: ["KIND", "ID"] });
  expect(Object.entries(rule?.types ?? {}).map(([name, { type }]) => `${name} ${type}`)).toEqual([
    "ID bigint",
    "KIND string",
    "PRICE decimal(12,2)",
    "MADE timestamp",
    "SEEN timestamp",
  ]);
});

test("never overwrites", async () => {
  const config = new LoadLab().file("stagemerge.yaml", "catalog: mine");
  await expect(init({ inputs: [], config })).rejects.toThrow("exists already");
  expect(readFileSync(config, "utf8")).toBe("catalog: mine");
});

test("a dry run prints the DDL and changes nothing", async () => {
  const lab = new LoadLab();
  lab.file("dictionary.csv", DICTIONARY);
  const { code, stdout, stderr } = await runCli(lab.folder, ["init", "dictionary.csv", "--dry-run"]);
  expect(stdout).toContain("CREATE TABLE IF NOT EXISTS `bronze`.`shop`.`item` (\n  `ID` bigint,\n  `KIND` string,");
  expect([code, stderr]).toEqual([1, expect.stringContaining("bronze.hr.pay: PDB1.HR.PAY has no key")]);
  expect(readdirSync(lab.folder)).toEqual(["dictionary.csv"]);
});

test("a dry run shows computed and masked columns as the first load makes them", async () => {
  const addColumns = { TENANT: "SOURCE_SCHEMA()", LABEL: "KIND || '-'" };
  const rule = { source: "SHOP.ITEM", addColumns, keys: ["TENANT", "ID"], maskColumns: { PRICE: "hash" } };
  const lab = new LoadLab();
  const config = lab.file("stagemerge.yaml", JSON.stringify({ map: [rule] }));
  const [preview] = await previewInit({ inputs: [lab.file("dictionary.csv", DICTIONARY)], config });
  expect(preview?.conflicts).toEqual([]);
  expect(preview?.ddl).toMatch(/`PRICE` string,.*`TENANT` string,\s+`LABEL` string,/s);
  expect(readdirSync(lab.folder).sort()).toEqual(["dictionary.csv", "stagemerge.yaml"]);
});

describe.runIf(hasPostgres)("from PostgreSQL", () => {
  const postgres = usePostgres();
  const create = () =>
    postgres.query('CREATE TABLE "SHOP".item (id int PRIMARY KEY, price numeric(7,2), span interval)');

  test("reads the live dictionary, and keeps the password out of the file", async () => {
    await create();
    const config = join(new LoadLab().folder, "stagemerge.yaml");
    await init({ inputs: [postgres.url.replace("postgres@", "postgres:hunter2@")], config });
    const text = readFileSync(config, "utf8");
    expect(text).toMatch(
      /\n {4}password: "\$\{DATABASE_PASSWORD\}".*keys: \[id\].*price: "decimal\(7,2\)"\s+# span: string/s,
    );
    expect(text).not.toContain("hunter2");
  });

  test("gets the same from the dictionary's export", async () => {
    await create();
    const lab = new LoadLab();
    const rows = await postgres.query(sqlFile("source/postgresql-dictionary"));
    const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((values) => values.join(";"));
    const preview = (input: string) => previewInit({ inputs: [input], config: join(lab.folder, "none.yaml") });
    const live = await preview(postgres.url);
    expect(live[0]?.ddl).toContain("`price` decimal(7,2)");
    expect(await preview(lab.file("dictionary.csv", lines.join("\n")))).toEqual(live);
  });
});
