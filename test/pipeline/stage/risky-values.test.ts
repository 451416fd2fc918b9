import { describe, expect, test } from "vitest";
import type { Lab } from "../../support/lab.js";
import { keyed, mysql, postgres, rowsOf } from "../order/records.js";

const risksOf = (lab: Lab) => lab.use(async (stagemerge) => (await stagemerge.status()).flatMap(({ risks }) => risks));

function withSchema(v: object | undefined, payload: object) {
  const fields = [
    { field: "id", type: "int32" },
    { field: "v", ...v },
  ];
  return v ? { schema: { type: "struct", fields: [{ field: "after", type: "struct", fields }] }, payload } : payload;
}

describe("a null array of PostgreSQL", () => {
  const arrayOf = (type: string) => ({ type: "array", items: { type }, optional: true });
  const FLOATS = arrayOf("double");
  const LARGE = Array(300).fill(1);
  const row = (id: number, v: unknown = null) => ({ id, v });
  const UPDATE = { op: "u", after: row(1) };
  const keyChange = (old: unknown) => [
    { op: "d", before: row(1, old) },
    { op: "c", after: row(2) },
  ];

  test.each([
    ["an update", 1, FLOATS, LARGE, [UPDATE]],
    ["an update without a schema", 1, undefined, LARGE, [UPDATE]],
    ["a key change", 1, FLOATS, LARGE, keyChange(null)],
    ["a key change with its old row", 0, FLOATS, LARGE, keyChange(LARGE)],
    ["an update with its old row", 0, FLOATS, LARGE, [{ ...UPDATE, before: row(1) }]],
    ["an insert", 0, FLOATS, LARGE, [{ op: "c", after: row(2) }]],
    ["a column of small arrays", 0, FLOATS, [1.5], [UPDATE]],
    ["a type that has a placeholder", 0, arrayOf("int32"), LARGE, [UPDATE]],
  ])("in %s gives %i risks", async (_, count, schema, first, later) => {
    const lab = keyed();
    await lab.load(withSchema(schema, postgres({ op: "c", after: row(1, first) }, 1, [1, 2])));
    await lab.load(...later.map((change) => withSchema(schema, postgres(change, 2, [3, 4]))));
    expect(await risksOf(lab)).toEqual(Array(count).fill(expect.stringContaining("REPLICA IDENTITY FULL")));
  });

  test("is a risk where the large array came from an export", async () => {
    const lab = keyed({ source: "shop.item", types: { id: "int", v: "string" } });
    const exports = [lab.write(["id,v", "0,{}", `1,"{${LARGE}}"`], "shop.item.csv")];
    expect((await lab.use((stagemerge) => stagemerge.snapshot({ exports }))).errors).toEqual([]);
    await lab.load(withSchema(FLOATS, postgres(UPDATE, 2, [3, 4])));
    expect(await risksOf(lab)).toHaveLength(1);
  });

  test("is no risk in an excluded column", async () => {
    const lab = keyed({ excludeColumns: ["v"] });
    const changes = [postgres({ op: "c", after: row(1, LARGE) }, 1, [1, 2]), postgres(UPDATE, 2, [3, 4])];
    await lab.load(...changes.map((change) => withSchema(FLOATS, change)));
    expect(await risksOf(lab)).toEqual([]);
  });
});

describe("1970 in a date of MySQL", () => {
  const DATE = { type: "int32", name: "io.debezium.time.Date", optional: false };
  const DATETIME = { type: "int64", name: "io.debezium.time.Timestamp", optional: false };
  const TIMESTAMP = { type: "string", name: "io.debezium.time.ZonedTimestamp", optional: false };
  const insert = (schema: object, v: unknown) =>
    withSchema(schema, mysql({ op: "c", after: { id: 1, v } }, 2, { pos: 2 }));

  test.each([
    ["date NOT NULL", 1, DATE, 0],
    ["datetime NOT NULL DEFAULT '0000-00-00 00:00:00'", 1, DATETIME, 0],
    ["timestamp NOT NULL", 1, TIMESTAMP, "1970-01-01T00:00:00Z"],
    ["datetime NOT NULL DEFAULT '1970-01-01 00:00:00'", 0, DATETIME, 0],
    ["datetime NOT NULL", 0, DATETIME, 1000],
    ["date", 0, { ...DATE, optional: true }, 0],
  ])("of the type %s gives %i risks", async (type, count, schema, value) => {
    const lab = keyed();
    await lab.load(mysql({ ddl: `CREATE TABLE item (id int PRIMARY KEY, v ${type})` }, 1, { pos: 1 }));
    await lab.load(insert(schema, value));
    expect(await risksOf(lab)).toEqual(Array(count).fill(expect.stringContaining("zero date")));
  });

  test("is a risk until a snapshot can send NULL for it", async () => {
    const lab = keyed();
    await lab.load(insert(DATE, 0));
    expect(await risksOf(lab)).toHaveLength(1);
    const reads = ["first", "last"].map((snapshot, index) =>
      mysql({ op: "r", after: { id: index + 1, v: null } }, 9, { pos: 9, snapshot, server_id: 0 }),
    );
    await lab.load(...reads.map((read) => withSchema({ ...DATE, optional: true }, read)));
    expect([await risksOf(lab), await rowsOf(lab)]).toEqual([[], ["1 null", "2 null"]]);
  });
});
