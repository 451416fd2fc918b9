import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { insert, mysqlInsert, mysqlStatement, statement, update } from "../records.js";

const ITEM = { source: "shop.item", keys: "id", excludeColumns: ["secret"] };
const OTHERS = { source: "*.*", keys: "id" };
const MAPS = [
  ["left out", [ITEM]],
  ["under another entry", [ITEM, OTHERS]],
  ["under the same entry", [{ ...ITEM, source: "shop.*" }]],
] as const;

const labOf = (map: readonly object[]) => new Lab({ ddl: "report", map: structuredClone(map) });
const on = (table: string, record: { source: object }) => ({ ...record, source: { ...record.source, table } });

/** Whether any file of the stage or of the lake has the value. */
function isStored(lab: Lab) {
  return [".stagemerge", "lake"]
    .flatMap((name) => readdirSync(join(lab.folder, name), { recursive: true, withFileTypes: true }))
    .some((file) => file.isFile() && readFileSync(join(file.parentPath, file.name)).includes("hunter2"));
}

function migration(shadow: string, clause: string | undefined, row: object) {
  const statements = [`CREATE TABLE ${shadow} LIKE item`, `ALTER TABLE ${shadow} ${clause}`];
  return [
    mysqlInsert(1, { id: 1, secret: "hunter2" }),
    ...(clause ? statements.map((text, index) => on(shadow, mysqlStatement(2 + index, text))) : []),
    on(shadow, mysqlInsert(4, { id: 1, ...row })),
    mysqlStatement(5, `RENAME TABLE item TO _item_del, ${shadow} TO item`),
    mysqlInsert(6, { id: 2, ...row }),
  ];
}

describe.each(MAPS)("with the shadow table %s", (_, map) => {
  test.each([
    ["_item_gho", "CHANGE secret secret2 text"],
    ["__item_new", "RENAME COLUMN secret TO secret2"],
    ["_item_gho", undefined],
  ])("an excluded column is not staged under a new name: %s %s", async (shadow, clause) => {
    const lab = labOf(map);
    const records = migration(shadow, clause, { secret2: "hunter2", extra: 1 });
    const { errors } = await lab.tryLoad(...records);
    expect(errors[0]?.fix).toMatch(/secret2.* to `excludeColumns`/);
    expect(isStored(lab)).toBe(false);
    lab.settings.map[0].excludeColumns.push("secret2");
    await lab.load(...records);
    expect((await lab.rows()).at(-1)).toEqual({ id: "2", extra: "1" });
    expect(isStored(lab)).toBe(false);
  });

  test.each([
    ["ADD extra int", { secret: "hunter2", extra: 1 }],
    ["DROP secret, ADD extra int", { extra: 1 }],
  ])("a migration by %s goes through, without the excluded values", async (clause, row) => {
    const lab = labOf(map);
    for (const record of migration("_item_gho", clause, row)) await lab.load(record);
    expect((await lab.rows()).at(-1)).toEqual({ id: "2", extra: "1" });
    expect(isStored(lab)).toBe(false);
  });
});

describe("a new column where an excluded one is missing", () => {
  const first = insert(1, { ID: 1, PIN: 7 });

  test("stops until the settings say what it is", async () => {
    const lab = labOf([{ excludeIfPresent: "PIN" }]);
    await lab.load(first);
    const { staged, errors } = await lab.tryLoad(insert(2, { ID: 2, CODE: 8 }));
    expect([staged, errors[0]?.fix]).toEqual([0, expect.stringContaining("renameColumns: { CODE: CODE }")]);
    lab.settings.map[0].renameColumns = { CODE: "CODE" };
    await lab.load(insert(2, { ID: 2, CODE: 8 }));
    expect((await lab.rows()).at(-1)).toEqual({ ID: "2", CODE: "8" });
  });

  test.each([
    ["u", "after"],
    ["d", "before"],
  ])("stops Debezium's operation %s, with no DDL", async (op, image) => {
    const lab = labOf([ITEM]);
    const change = { source: mysqlInsert(2, {}).source, op, [image]: { id: 1, secret2: "hunter2" } };
    const { errors } = await lab.tryLoad(mysqlInsert(1, { id: 1, secret: "hunter2" }), change);
    expect([errors[0]?.message, isStored(lab)]).toEqual([expect.stringContaining("secret2 is new"), false]);
  });

  test("stops a partial update only after a swap of tables", async () => {
    const lab = labOf([{ excludeColumns: "PIN" }]);
    await lab.load(first, update(2, { ID: 1, NOTE: "a" }), insert(3, { ID: 2, PIN: 7, NOTE: "b" }));
    await lab.load(statement(4, "alter table SHOP.COPY rename to ITEM"), update(5, { ID: 1, NOTE: "c" }));
    expect((await lab.tryLoad(update(6, { ID: 1, CODE: 8 }))).errors[0]?.message).toMatch(/PIN.*CODE/);
  });
});
