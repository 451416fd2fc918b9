import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import {
  alter,
  exactly,
  insert,
  labWith,
  mysqlAlter,
  mysqlInsert,
  remerge,
  statement,
  update,
  valuesOf,
} from "../records.js";

const PRICE = {
  type: "bytes",
  name: "org.apache.kafka.connect.data.Decimal",
  parameters: { scale: "2", "connect.decimal.precision": "10" },
};
const DATE = { type: "int32", name: "io.debezium.time.Date" };
const byId = { keys: ["id"] };
const twoKeys = { primary_keys: ["ID", "N"] };
const noKey = { primary_keys: undefined };

describe("the same table in one load, record by record, and after a re-merge", () => {
  test.each<[string, object, object[], unknown[][]]>([
    [
      "a column is dropped and added again",
      {},
      [insert(1, { ID: 1, A: "old" }), alter(2, "drop column a"), alter(3, "add (a varchar2(9))")],
      [["1", null]],
    ],
    [
      "a default reaches a row that an update made",
      {},
      [update(1, { ID: 1 }), alter(2, "add (a number default 5)")],
      [["1", "5"]],
    ],
    [
      "`types` names a column as it was before a rename",
      { types: { A: "timestamp" } },
      [insert(1, { ID: 1, A: "2026-03-01 09:00:00" }), alter(2, "rename column a to b")],
      [["1", "2026-03-01T09:00:00.000000Z"]],
    ],
    [
      "two columns swap names",
      {},
      [
        insert(1, { ID: 1, A: "a", B: 2 }),
        ...["a to t", "b to a", "t to b"].map((names, at) => alter(2 + at, `rename column ${names}`)),
        insert(5, { ID: 2, A: 3, B: "b" }),
      ],
      [
        ["1", "a", "2"],
        ["2", "b", "3"],
      ],
    ],
    [
      "records spell a renamed column in lower case",
      {},
      [insert(1, { ID: 1, name: "a" }), alter(2, "rename column name to title"), insert(3, { ID: 2, title: "b" })],
      [
        ["1", "a"],
        ["2", "b"],
      ],
    ],
    [
      "records spell an added column in lower case",
      {},
      [insert(1, { ID: 1 }), alter(2, "add (note varchar2(9) default 'x')"), insert(3, { ID: 2, note: "y" })],
      [
        ["1", "x"],
        ["2", "y"],
      ],
    ],
    [
      "a quoted column gets a twin",
      {},
      [insert(1, { ID: 1, note: "kept" }), alter(2, "add (note varchar2(9) default 'x')")],
      [["1", "kept", "x"]],
    ],
    [
      "MySQL renames a column in another letter case",
      byId,
      [
        mysqlInsert(1, { id: 1, name: "a" }),
        mysqlAlter(2, "RENAME COLUMN Name TO title"),
        mysqlInsert(3, { id: 2, title: "b" }),
      ],
      [
        ["1", "a"],
        ["2", "b"],
      ],
    ],
    [
      "a column becomes a bare NUMBER",
      {},
      [
        statement(1, "create table shop.item (id number(9) primary key, p number(10,2))"),
        insert(2, { ID: 1, P: 1.5 }),
        alter(3, "modify (p number)"),
        insert(4, { ID: 2, P: 1.234 }),
      ],
      [
        ["1", "1.5"],
        ["2", "1.234"],
      ],
    ],
    [
      "a date becomes a timestamp",
      byId,
      [mysqlInsert(1, { id: 1, v: 1 }, DATE), mysqlAlter(2, "MODIFY v DATETIME(6)")],
      [["1", "1970-01-02T00:00:00.000000Z"]],
    ],
    [
      "a decimal becomes text",
      byId,
      [mysqlInsert(1, { id: 1, v: "AJY=" }, PRICE), mysqlAlter(2, "MODIFY v VARCHAR(20)")],
      [["1", "1.50"]],
    ],
    [
      "a float becomes a double without DDL",
      byId,
      [
        mysqlInsert(1, { id: 1, v: 1.5 }, { type: "float" }),
        mysqlInsert(2, { id: 2, v: 0.123456789012 }, { type: "double" }),
      ],
      [
        ["1", "1.5"],
        ["2", "0.123456789012"],
      ],
    ],
    [
      "the key grows by an added column",
      {},
      [
        insert(1, { ID: 1, V: "a" }),
        update(2, { ID: 1, V: "b" }),
        alter(3, "add (n number default 1 not null)"),
        insert(4, { ID: 1, N: 2, V: "c" }, twoKeys),
      ],
      [
        ["1", "b", "1"],
        ["1", "c", "2"],
      ],
    ],
    [
      "a late record names the former key",
      {},
      [insert(4, { ID: 1, N: 2 }, twoKeys), insert(1, { ID: 1, N: 1 })],
      [
        ["1", "1"],
        ["1", "2"],
      ],
    ],
    [
      "the declared key's name goes to a new column",
      { keys: ["ID"] },
      [
        insert(1, { ID: 1 }),
        alter(2, "rename column id to old"),
        alter(3, "add (id number default 0)"),
        insert(4, { OLD: 2, ID: 0 }),
      ],
      [
        ["1", "0"],
        ["2", "0"],
      ],
    ],
    [
      "the key comes from a constraint",
      {},
      [
        statement(1, "create table shop.item (id number(9))"),
        alter(2, "add constraint pk primary key (id)"),
        insert(3, { ID: 1 }, noKey),
      ],
      [["1"]],
    ],
  ])("%s", async (_, rule, records, rows) => {
    const [together, apart] = [labWith(rule), labWith(rule)];
    await together.load(...records);
    for (const record of records) await apart.load(record);
    expect(await valuesOf(together)).toEqual(rows);
    expect(await valuesOf(apart)).toEqual(rows);
    await remerge(apart);
    expect(await valuesOf(apart)).toEqual(rows);
  });
});

test.each<[string, object, object[], string]>([
  [
    "a column is narrowed",
    byId,
    [mysqlInsert(1, { id: 1, v: "AJs=" }, PRICE), mysqlAlter(2, "MODIFY v DECIMAL(10,1)")],
    "no widening",
  ],
  [
    "a declared column is narrowed",
    { ...byId, types: { v: "decimal(10,2)" } },
    [mysqlInsert(1, { id: 1, v: "AJs=" }, PRICE), mysqlAlter(2, "MODIFY v DECIMAL(10,1)")],
    "no widening",
  ],
  [
    "decimals sent as text are narrowed",
    byId,
    [mysqlInsert(1, { id: 1, v: "1.55" }), mysqlAlter(2, "MODIFY v DECIMAL(10,1)")],
    "no widening",
  ],
  [
    "a number becomes a code",
    byId,
    [mysqlInsert(1, { id: 1, v: 5 }, { type: "int32" }), mysqlInsert(2, { id: 2, v: "01234" }, { type: "string" })],
    '"01234"',
  ],
  [
    "a boolean becomes a number",
    byId,
    [mysqlInsert(1, { id: 1, v: true }, { type: "boolean" }), mysqlInsert(2, { id: 2, v: 1 }, { type: "int32" })],
    "neither true",
  ],
  [
    "an inferred boolean meets a number",
    {},
    [insert(1, { ID: 1, V: true }), insert(2, { ID: 2, V: 1 })],
    "neither true",
  ],
  [
    "the key shrinks",
    {},
    [
      insert(1, { ID: 1, N: 1 }, twoKeys),
      ogg("D", 2, { before: { ID: 1, N: 2 }, ...twoKeys }),
      insert(3, { ID: 2, N: 1 }),
    ],
    "names the key (ID)",
  ],
])("the table is held when %s", async (_, rule, records, cause) => {
  expect((await labWith(rule).tryLoad(...records)).errors[0]?.message).toContain(cause);
});

describe("a setting that changes after rows were merged", () => {
  test.each([
    [{}, "#10.00", "10.00"],
    [{ types: { ID: "int" } }, "007", "007"],
  ])("a key declared string is spelled as the source has it: %j, %s", async (rule, ID, text) => {
    const lab = labWith(rule);
    await lab.load(exactly(insert(1, { ID, V: "a" })));
    lab.settings.map = [{ types: { ID: "string" } }];
    await lab.load(exactly(update(2, { ID, V: "b" })));
    expect(await valuesOf(lab)).toEqual([[text, "b"]]);
  });

  test("a corrected time zone moves keys instead of doubling them", async () => {
    const lab = labWith({ types: { ID: "timestamp" } });
    await lab.load(insert(1, { ID: "2026-03-01 09:00:00" }));
    lab.settings.timeZone = "Europe/Berlin";
    await remerge(lab);
    expect(await valuesOf(lab)).toEqual([["2026-03-01T08:00:00.000000Z"]]);
  });

  test.each([
    ["number(1) default 1", "boolean", "true", undefined],
    ["varchar2(20) default '2020-01-02'", "timestamp", "2020-01-02T00:00:00.000000Z", undefined],
    ["varchar2(5) default 'none'", "int", "none", expect.stringContaining('its default "none" is not a number')],
  ])("the default of %s follows the type %s", async (definition, type, cell, hold) => {
    const lab = new Lab();
    await lab.load(insert(1, { ID: 1 }), alter(2, `add (a ${definition})`));
    lab.settings.map = [{ types: { A: type } }];
    expect((await lab.tryLoad(insert(3, { ID: 2 }))).errors[0]?.message).toEqual(hold);
    expect((await lab.rows())[0].A).toBe(cell);
  });

  test("a default that does not fit asks for another type, and then fills the rows", async () => {
    const lab = labWith({ types: { A: "int" } });
    await lab.load(insert(1, { ID: 1 }));
    const { errors } = await lab.tryLoad(alter(2, "add (a varchar2(5) default 'none')"));
    expect(errors[0]?.fix).toMatch(/^Declare A under `types` .*string/);
    lab.settings.map = [{ types: { A: "string" } }];
    await lab.load();
    expect((await lab.rows())[0].A).toBe("none");
  });

  test("leave to truncate times ends when it is taken out", async () => {
    const lab = labWith({ types: { A: "timestamp(truncate)" } });
    await lab.load(insert(1, { ID: 1, A: "2026-03-01 09:00:00" }));
    lab.settings.map = undefined;
    expect((await lab.tryLoad(insert(2, { ID: 2, A: "2026-03-01 09:00:00.123456789" }))).errors[0].message).toContain(
      "microsecond",
    );
  });
});

test("a MySQL DDL that is sent again with another `row` is applied once", async () => {
  const lab = labWith({ keys: ["id"] });
  const rename = mysqlAlter(2, "RENAME COLUMN a TO b, RENAME COLUMN c TO a");
  await lab.load(mysqlInsert(1, { id: 1, a: "x", c: "y" }), { ...rename, source: { ...rename.source, row: 1 } });
  await lab.load(rename);
  expect(await lab.rows()).toEqual([{ id: "1", b: "x", a: "y" }]);
});
