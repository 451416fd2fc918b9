import { describe, expect, test } from "vitest";
import { diagnose } from "../../../../src/app/doctor/doctor.js";
import { checkSettings } from "../../../../src/settings/load-settings.js";
import { alter, insert, TABLE, takenOver, update } from "../../../pipeline/records.js";
import { captureLabs } from "../../../sources/capture/support.js";
import { Lab, ogg } from "../../../support/lab.js";
import { hasPostgres } from "../../../support/postgres.js";
import { TestServer } from "./support.js";

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  const server = new TestServer();

  test("has the rows of an append table that another tool has begun, and loses just the erased one", async () => {
    const other = new Lab();
    await other.load(...[1, 2, 3].map((ID) => insert(0, { ID }, { pos: undefined })));
    const lab = await takenOver(other, { mode: "append" });
    lab.settings = { ...lab.settings, afterScn: 9, copies: [{ url: server.postgres.url, target: "taken.*" }] };
    for (const ID of [4, 5]) await lab.load(insert(ID, { ID }, { csn: 10 + ID }));
    expect(await server.lines("SELECT id FROM taken.item")).toEqual(["1", "2", "3", "4", "5"]);
    await lab.use((stagemerge) => stagemerge.erase(TABLE, { keys: [{ ID: "2" }] }));
    expect(await server.lines("SELECT id FROM taken.item")).toEqual(["1", "3", "4", "5"]);
    expect(await lab.use((stagemerge) => stagemerge.verifyCopies())).toMatchObject({ copies: [{ differingRows: 0 }] });
  });

  test("has the source's columns first", async () => {
    const lab = new Lab({ copies: [{ url: server.postgres.url, target: "ordered.*" }] });
    await lab.load(insert(1, { ID: 1, NAME: "lamp" }));
    const [row] = await server.postgres.query("TABLE ordered.item");
    expect(Object.keys(row).slice(0, 3)).toEqual(["id", "name", "_cdc_op"]);
  });

  test("doctor names a missing privilege before any table is staged", async () => {
    await server.run("CREATE ROLE guest LOGIN; CREATE SCHEMA mine AUTHORIZATION guest");
    const url = server.postgres.url.replace("postgres@", "guest@");
    const copies = [{ tables: "bronze.hr.*" }, { target: "public.*" }, {}, { tables: "bronze.mine.*" }];
    const settings = { copies: copies.map((entry) => ({ url, ...entry })) };
    const findings = await diagnose(() => checkSettings(settings, new Lab().folder));
    expect(findings.filter(({ check }) => check === "copy").map(({ status, fix }) => [status, fix])).toEqual([
      ["failed", "Grant it CREATE on the database."],
      ["failed", "Grant it CREATE on the schema public."],
      ["warning", "Grant it CREATE on the database."],
      ["ok", undefined],
    ]);
  });

  test.each([
    ["mirror", {}, "id"],
    ["keyless", { keys: "none" }, "_cdc_change_id"],
    ["soft_delete", { mode: "soft-delete" }, "id"],
    ["history", { mode: "history" }, "id, _cdc_change_id"],
    ["append", { mode: "append" }, "_cdc_change_id"],
  ] as const)("is created and follows DDL in the mode %s", async (schema, rule, key) => {
    const lab = new Lab({
      map: [rule],
      ddl: [{ action: "apply" }],
      copies: [{ url: server.postgres.url, target: `${schema}.*` }],
    });
    const loadAndCompare = async (...records: object[]): Promise<void> => {
      await lab.load(...records);
      const rows = await lab.use(async (stagemerge) => {
        const { columns, rows } = await stagemerge.query(`SELECT * FROM ${TABLE}`);
        const objects = [];
        for await (const row of rows)
          objects.push(Object.fromEntries(columns.map(({ name }, at) => [name.toLowerCase(), row[at]])));
        const [stored] = await server.postgres.query(`SELECT * FROM ${schema}.item`);
        expect(Object.keys(stored ?? {}).sort()).toEqual(columns.map(({ name }) => name.toLowerCase()).sort());
        return objects;
      });
      const delta = `SELECT * FROM json_populate_recordset(NULL::${schema}.item, '${JSON.stringify(rows)}')`;
      expect(await server.lines(`TABLE ${schema}.item`)).toEqual(await server.lines(delta));
    };

    const [lamp, desk] = [
      { ID: 1, NAME: "lamp", PRICE: 1 },
      { ID: 2, NAME: "desk", PRICE: 2 },
    ];
    await loadAndCompare(insert(1, lamp), insert(2, desk));
    const keys = `SELECT pg_get_constraintdef(oid) AS key FROM pg_constraint WHERE conrelid = '${schema}.item'::regclass`;
    expect(await server.postgres.query(keys)).toEqual([{ key: `PRIMARY KEY (${key})` }]);
    await loadAndCompare(
      update(3, { ...lamp, ID: 3 }, lamp),
      ogg("D", 4, { before: desk }),
      alter(5, "add (SIZE varchar2(9))"),
      insert(6, { ID: 4, NAME: "sofa", PRICE: 4, SIZE: "L" }),
    );
    await loadAndCompare(
      alter(7, "rename column NAME to TITLE"),
      alter(8, "add (STOCK number(5) default 7 not null)"),
      alter(9, "drop column SIZE"),
      insert(10, { ID: 5, TITLE: "rug", PRICE: 5.25, STOCK: 1 }),
    );
    expect(await server.lines(`SELECT title, price::float, stock FROM ${schema}.item WHERE id = 5`)).toEqual([
      "rug,5.25,1",
    ]);
    await loadAndCompare(ogg("T", 11), insert(12, { ID: 6, TITLE: "bin", PRICE: 6, STOCK: 2 }));
  });
});

describe.runIf(hasPostgres)("a copy in the database that is captured", () => {
  const newLab = captureLabs();

  test.each([
    ["the same URL", "127.0.0.1"],
    ["another URL", "127.1"],
  ])("does not feed itself, under %s", async (_, host) => {
    const lab = await newLab("CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'a')");
    lab.settings.copies = [{ url: lab.url.replace("127.0.0.1", host), target: "*.*_copy" }];
    for (const name of ["b", "c", "d"]) {
      await lab.sql(`UPDATE item SET name = '${name}'`);
      await lab.catchUp();
      expect(await lab.sql("SELECT id, name FROM item_copy")).toEqual([{ id: 1, name }]);
    }
    expect(Object.keys(await lab.states())).toEqual(["item"]);
    expect(await lab.sql("SELECT tablename FROM pg_publication_tables")).toEqual([{ tablename: "item" }]);
  });

  test("stops while a user's comment lets capture follow it, and then goes on", async () => {
    const lab = await newLab("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    lab.settings.copies = [{ url: lab.url, tables: "bronze.public.*", target: "reporting.*" }];
    await lab.catchUp();
    await lab.sql("COMMENT ON TABLE reporting.item IS 'Our items'", "INSERT INTO item VALUES (2)");
    const { errors } = await lab.start({ untilCaughtUp: true }).result;
    expect(errors).toMatchObject([{ fix: expect.stringContaining("`skip: true`") }]);
    lab.settings.map = [{ source: "reporting.*", skip: true }, { source: "public.*" }];
    await lab.catchUp();
    expect(await lab.sql("TABLE item EXCEPT SELECT id FROM reporting.item")).toEqual([]);
  });

  test("does not write over its source, even with `overwrite` and under another URL", async () => {
    const lab = await newLab("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    lab.settings.copies = [{ url: lab.url.replace("127.0.0.1", "127.1"), overwrite: true }];
    expect(await lab.tryCatchUp()).toEqual([expect.stringContaining("the table is a source of stagemerge")]);
    expect(await lab.sql("TABLE item")).toEqual([{ id: 1 }]);
  });
});
