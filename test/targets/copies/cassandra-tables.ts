import { describe, expect, it } from "vitest";
import type { Cell, ColumnType } from "../../../src/model/column.js";
import { type CopyRow, type CopyTable, type CopyTarget, FENCE_STEP } from "../../../src/model/copy.js";
import type { Cassandra } from "../../support/cassandra.js";
import { column, failureOf, ID, NAME, NOTE, pausedRows, put, remove, TestCopy } from "../../support/copy-table.js";

/** What the parts of cassandra.test.ts share, since a node takes long to start. */
export interface SharedCassandra {
  server: Cassandra;
  keyspace: string;
  /** `entry` adds to the copy's settings. The target is closed when the test ends. */
  open(entry?: object): CopyTarget;
}

/** Cassandra's type, Delta's, a value, and that value as Cassandra itself spells it in JSON. */
const FITTING: [string, ColumnType, string, string][] = [
  ["int", "decimal(38,0)", "-2147483648", "-2147483648"],
  ["varint", "decimal(38,0)", "9".repeat(38), "9".repeat(38)],
  ["varint", "int", "-129", "-129"],
  ["decimal", "double", "0.1", "0.1"],
  ["decimal", "decimal(10,2)", "-128.05", "-128.05"],
  ["double", "decimal(10,2)", "19.99", "19.99"],
  ["boolean", "tinyint", "1", "true"],
  ["text", "timestamp", "2026-03-01T09:00:00.123456Z", '"2026-03-01T09:00:00.123456Z"'],
  ["timestamp", "timestamp", "1969-12-31T23:59:59.999000Z", '"1969-12-31 23:59:59.999Z"'],
  ["timestamp", "string", "2026-03-01 09:00:00", '"2026-03-01 09:00:00.000Z"'],
  ["timestamp", "date", "2026-03-01", '"2026-03-01 00:00:00.000Z"'],
  ["date", "timestamp", "2026-03-01T00:00:00.000000Z", '"2026-03-01"'],
  ["time", "string", "09:08:07.5", '"09:08:07.500000000"'],
  ["inet", "string", "192.0.2.1", '"192.0.2.1"'],
  ["uuid", "string", "0123ABCD-0000-4000-8000-00000000000F", '"0123abcd-0000-4000-8000-00000000000f"'],
  ["uuid", "binary", "AAECAwQFBgcICQoLDA0ODw==", '"00010203-0405-0607-0809-0a0b0c0d0e0f"'],
];

/** The last is what a value becomes with the user's leave, where there is such a leave. */
const UNFIT: [string, ColumnType, string, string?][] = [
  ["timestamp", "timestamp", "1969-12-31T23:59:59.999999Z", '"1969-12-31 23:59:59.999Z"'],
  ["timestamp", "string", "2026-03-01 09:00:00.123456789", '"2026-03-01 09:00:00.123Z"'],
  ["float", "double", "0.123456789012", "0.12345679"],
  ["double", "bigint", "9007199254740993", "9.007199254740992E15"],
  ["int", "decimal(10,2)", "7777.75"],
  ["varint", "decimal(10,2)", "7777.75"],
  ["int", "bigint", "2147483648"],
  ["float", "double", "1e+300"],
  ["decimal", "double", "Infinity"],
  ["boolean", "int", "7777"],
  ["date", "timestamp", "2026-03-01T09:00:00.000000Z"],
  ["ascii", "string", "größe"],
  ["timeuuid", "string", "0123abcd-0000-4000-8000-00000000000f"],
  ["inet", "string", "192.0.2.777"],
];

export function tableTests(shared: SharedCassandra): void {
  const nameOf = ({ table: { name } }: TestCopy): string => `${name.schema}.${name.table}`;
  const usersTable = async (body: string, shape: Partial<CopyTable> = {}, entry = {}): Promise<TestCopy> => {
    const copy = new TestCopy(shared.open(entry), shared.keyspace, shape);
    await shared.server.query(`CREATE TABLE ${nameOf(copy)} (${body})`);
    return copy;
  };
  const select = async (copy: TestCopy, what: string): Promise<string[]> =>
    (await shared.server.query(`SELECT ${what} FROM ${nameOf(copy)}`)).map((row) => row.values().join(" ")).sort();
  const tableOfTypes = (cases: [string, ColumnType, ...unknown[]][], entry = {}): Promise<TestCopy> =>
    usersTable(
      `id int PRIMARY KEY, ${cases.map(([type], index) => `v${index} ${type}`)}`,
      { columns: [ID, ...cases.map(([, type], index) => column(`V${index}`, type))] },
      entry,
    );

  describe("timestamps", () => {
    it("come from the fence, and an absent column keeps its value and its time", async () => {
      const copy = new TestCopy(shared.open(), shared.keyspace, { columns: [ID, NAME, NOTE] });
      await copy.refill([["1", "a", "x"]]);
      const time = (copy.mark?.fence as number) + 1;
      await copy.merge([put("1", "b", undefined), put("2", "c", undefined)]);
      // An older value would not show through a tombstone.
      await shared.server.query(`UPDATE ${nameOf(copy)} USING TIMESTAMP 1 SET note = 'old' WHERE id = 2`);
      expect(await select(copy, "id, name, WRITETIME(name), note, WRITETIME(note)")).toEqual([
        `1 b ${time + FENCE_STEP} x ${time}`,
        `2 c ${time + FENCE_STEP} old 1`,
      ]);
    });

    it("let the next refill remove the rows of a worker that woke during one, and nothing else", async () => {
      const copy = await usersTable("id int PRIMARY KEY, name text, mine text");
      const rows = [put("1", "a"), put("2", null), put("3", "c")];
      const refill = (pages?: AsyncIterable<CopyRow[]>): Promise<boolean> =>
        copy.refill(
          rows.map(({ cells }) => cells as Cell[]),
          pages && { rows: pages },
        );
      await refill();
      const time = (copy.mark?.fence as number) + 2;
      await shared.server.query(
        `UPDATE ${nameOf(copy)} USING TIMESTAMP ${time} SET mine = 'kept' WHERE id IN (1, 2, 3)`,
      );
      const kept = ["1 a kept", "2  kept", "3 c kept"];

      const [early, late, filling] = [pausedRows(put("8", "old")), pausedRows(put("9", null)), pausedRows(...rows)];
      const slowWrites = [early, late].map(({ pages }) => copy.rival(shared.open()).merge([], { rows: pages }));
      await Promise.all([early.begun, late.begun]);
      await copy.write({ kind: "mark" });
      const refilled = refill(filling.pages);
      await filling.begun;
      early.go();
      expect(await slowWrites[0]).toBe(false);
      filling.go();
      expect(await refilled).toBe(true);
      late.go();
      expect(await slowWrites[1]).toBe(false);
      expect(await select(copy, "id, name, mine")).toEqual([...kept, "9  "]);

      expect((await copy.inspect()).isLost).toBe(true);
      await refill();
      expect(await select(copy, "id, name, mine")).toEqual(kept);
      expect((await copy.inspect()).isLost).toBe(false);
    });

    it("of another writer that would hide ours stop a refill", async () => {
      const copy = await usersTable("id int PRIMARY KEY, name text", {}, { overwrite: true });
      const later = (Date.now() + 3_600_000) * 1000;
      await shared.server.query(`INSERT INTO ${nameOf(copy)} (id, name) VALUES (1, 'theirs') USING TIMESTAMP ${later}`);
      expect((await failureOf(copy.refill([["1", "ours"]]))).message).toContain("another writer");
      await shared.server.query(`TRUNCATE ${nameOf(copy)}`);
      expect(await copy.refill([["1", "ours"]])).toBe(true);
      expect(await select(copy, "id, name")).toEqual(["1 ours"]);
    });
  });

  describe("a table that the user made", () => {
    it("takes values in its own types, and compares as equal", async () => {
      const copy = await tableOfTypes(FITTING);
      const row = ["1", ...FITTING.map(([, , value]) => value)];
      await copy.refill([row]);
      const selectors = FITTING.map((_, index) => `toJson(v${index})`);
      expect(await select(copy, selectors.join())).toEqual([FITTING.map(([, , , json]) => json).join(" ")]);
      expect(await copy.rows()).toEqual([(await copy.target.read(copy.table)).asStored?.(row)]);
    });

    it("stops at a value that does not fit, and offers a leave just where one helps", async () => {
      const strict = await tableOfTypes(UNFIT);
      const lenient = await tableOfTypes(UNFIT, { allow: ["truncated-times", "rounded-numbers"] });
      for (const copy of [strict, lenient]) await copy.refill([]);
      for (const [index, [type, , value, allowed]] of UNFIT.entries()) {
        const what = `${value} as ${type}`;
        const rows = [put("1", ...UNFIT.map((_, at) => (at === index ? value : undefined)))];
        const { kind, message, fix = "" } = await failureOf(strict.merge(rows));
        expect([kind, message], what).toEqual(["engine", expect.stringContaining(`${type} column v${index} `)]);
        expect(message + fix, what).not.toContain(value);
        expect(fix.includes("`allow: "), what).toBe(allowed !== undefined);
        const outcome = await lenient.merge(rows).then(
          () => select(lenient, `toJson(v${index})`),
          () => [undefined],
        );
        expect(outcome, what).toEqual([allowed]);
      }
      expect(await strict.rows()).toEqual([]);
    });

    it("in the place of a copy keeps its rows, unless they may be overwritten", async () => {
      const copy = new TestCopy(shared.open(), shared.keyspace);
      await copy.refill([["1", "ours"]]);
      await shared.server.query(`DROP TABLE ${nameOf(copy)}`);
      await shared.server.query(`CREATE TABLE ${nameOf(copy)} (id int PRIMARY KEY, name text)`);
      await shared.server.query(`INSERT INTO ${nameOf(copy)} (id, name) VALUES (2, 'theirs') USING TIMESTAMP 1`);
      const refusal = { kind: "config", message: "it has rows that stagemerge has not written" };
      expect(await failureOf(copy.target.inspect(copy.table.name, copy.table))).toMatchObject(refusal);
      expect(await failureOf(copy.refill([["1", "ours"]]))).toMatchObject(refusal);
      expect(await select(copy, "*")).toEqual(["2 theirs"]);
      await copy.rival(shared.open({ overwrite: true })).refill([["1", "ours"]]);
      expect(await select(copy, "*")).toEqual(["1 ours"]);
    });

    it("takes a first fill again that has ended halfway", async () => {
      const copy = await usersTable("id int PRIMARY KEY, name ascii");
      await failureOf(
        copy.refill([
          ["1", "a"],
          ["2", "ä"],
        ]),
      );
      expect(await select(copy, "*")).toEqual(["1 a"]);
      expect(await copy.refill([["2", "b"]])).toBe(true);
      expect(await select(copy, "*")).toEqual(["2 b"]);
    });

    it("never has its keys rounded, since two rows would become one", async () => {
      const shape = { columns: [column("AT", "timestamp"), NAME], keys: ["AT"] };
      const copy = await usersTable("at timestamp PRIMARY KEY, name text", shape, { allow: "truncated-times" });
      const { message, fix } = await failureOf(copy.refill([["2026-03-01T09:00:00.000001Z", "a"]]));
      expect(message).toContain("has digits below a millisecond");
      expect(fix).not.toContain("allow");
    });

    it("keeps its key's order and its other columns, and follows a new column", async () => {
      const shape = { columns: [ID, NAME, NOTE, column("_cdc_op")], keys: ["ID", "NAME"] };
      const copy = await usersTable('"Name" text, id bigint, note text, mine text, PRIMARY KEY ("Name", id)', shape);
      await copy.refill(["1", "2", "3"].map((id) => [id, "a", "x", "I"]));
      await shared.server.query(`UPDATE ${nameOf(copy)} SET mine = 'kept' WHERE "Name" = 'a' AND id = 1`);
      copy.alter({ columns: [...shape.columns, column("N", "int")] });
      await copy.merge([put("1", "a", "y", "U", "7"), remove("2", "a", null, null, null)], { added: ["N"] });
      expect(await select(copy, "*")).toEqual(["a 1 kept 7 y", "a 3   x"]);

      copy.alter({ columns: [ID, NAME] });
      await copy.refill([["1", "a"]], { dropped: ["NOTE", "N"] });
      expect(await select(copy, "*")).toEqual(["a 1 kept  "]);
    });

    it.each([
      ["only NULLs", [ID, NAME, NOTE]],
      ["only a key", [ID, NAME]],
    ])("keeps its own values through a refill, in a row that has %s", async (_, columns) => {
      const shape = { columns, keys: ["ID", "NAME"] };
      const copy = await usersTable("id int, name text, note text, mine text, PRIMARY KEY (name, id)", shape);
      const rowsOf = (...ids: string[]) => ids.map((id) => [id, "a", null].slice(0, columns.length));
      await copy.refill(rowsOf("1", "2"));
      const update = `UPDATE ${nameOf(copy)} USING TIMESTAMP ${copy.mark?.fence} SET mine = 'kept'`;
      await shared.server.query(`${update} WHERE name = 'a' AND id IN (1, 2)`);
      await copy.refill(rowsOf("1", "3"));
      expect(await select(copy, "id, mine")).toEqual(["1 kept", "3 "]);
    });

    it("may lack a column only with the user's leave", async () => {
      const copy = await usersTable("id int PRIMARY KEY");
      expect((await failureOf(copy.refill([["1", "a"]]))).message).toBe("it has no column NAME");
      const lenient = copy.rival(shared.open({ allow: "missing-columns" }));
      await lenient.refill([["1", "a"]]);
      await lenient.merge([put("2", "b")]);
      expect(await select(copy, "*")).toEqual(["1", "2"]);

      expect(await lenient.inspect()).toMatchObject({ isLost: false });
      await shared.server.query(`ALTER TABLE ${nameOf(copy)} ADD name text`);
      expect(await lenient.inspect()).toMatchObject({ isLost: true });
      await lenient.refill([["1", "a"]]);
      expect(await lenient.inspect()).toMatchObject({ isLost: false });
    });

    it("shows its rows if it has taken the place of a copy", async () => {
      const copy = new TestCopy(shared.open(), shared.keyspace);
      await copy.refill([]);
      await shared.server.query(`DROP TABLE ${nameOf(copy)}`);
      await shared.server.query(`CREATE TABLE ${nameOf(copy)} (id int PRIMARY KEY, name text)`);
      await shared.server.query(`INSERT INTO ${nameOf(copy)} (id, name) VALUES (1, 'mine')`);
      expect(await copy.inspect()).toMatchObject({ isLost: true, hasRows: true });
    });

    it.each([
      ["id int, name text PRIMARY KEY", "its primary key has the columns name"],
      ["id int PRIMARY KEY, name list<text>", "its column name is list<text>"],
      ["id int PRIMARY KEY, name counter", "its column name is counter"],
      ["id uuid PRIMARY KEY, name text", "its column id is uuid, which holds no int"],
    ])("is refused before any write if it is (%s)", async (body, cause) => {
      const { target, table } = await usersTable(body);
      expect((await failureOf(target.inspect(table.name, table))).message).toContain(cause);
    });
  });
}
