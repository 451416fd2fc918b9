import { describe, expect, it, onTestFinished } from "vitest";
import type { Cell, ColumnType } from "../../src/model/column.js";
import type { CopyName, CopyRow, CopyTable, CopyTarget } from "../../src/model/copy.js";
import { column, failureOf, ID, NAME, NOTE, pausedRows, put, remove, sorted, TestCopy } from "./copy-table.js";

/** Values that every database must give back as they are. */
const VALUES: [ColumnType, string[]][] = [
  ["boolean", ["true", "false"]],
  ["tinyint", ["-128", "127", "0"]],
  ["smallint", ["-32768", "32767"]],
  ["int", ["-2147483648", "2147483647"]],
  ["bigint", ["-9223372036854775808", "9223372036854775807", "9007199254740993"]],
  ["float", ["0.1", "-0", "1e-45", "3.4028235e+38", "7.038531e-26", "NaN", "Infinity", "-Infinity"]],
  ["double", ["0.30000000000000004", "-0", "5e-324", "1.7976931348623157e+308", "1e+21", "NaN", "-Infinity"]],
  ["decimal(38,0)", ["9".repeat(38), `-${"9".repeat(38)}`, "0", "1000", "128", "-129"]],
  ["decimal(38,38)", [`0.${"0".repeat(37)}1`, `-0.${"9".repeat(38)}`, "0"]],
  ["decimal(10,2)", ["1.5", "100", "-0.01", "99999999.99"]],
  ["string", ["", " a ", "\\N", "\\.", "a\tb\nc\r\\", `'"?$1`, "null", "\uFEFFgröße 日本 😀", "x".repeat(100_000)]],
  ["binary", ["", "AA==", "XAoJ/w==", Buffer.alloc(70_000, 0xfe).toString("base64")]],
  ["date", ["0001-01-01", "1582-10-10", "1969-12-31", "2024-02-29", "9999-12-31"]],
  ["timestamp", ["0001-01-01T00:00:00.000000Z", "1969-12-31T23:59:59.999000Z", "9999-12-31T23:59:59.120000Z"]],
];

/** Values that a database gives back as they are, or refuses. A key's cell is in the column TAG. */
const HARD_VALUES = {
  "a NUL in text": ["NOTE", "secret\0text"],
  microseconds: ["AT", "1969-12-31T23:59:59.123456Z"],
  "the year 0": ["DAY", "0000-02-29"],
  "a date before the year 0": ["DAY", "-000043-03-15"],
  "a date after 9999": ["DAY", "+012345-06-07"],
  "a time after 9999": ["AT", "+012345-06-07T08:09:10.000000Z"],
  "a date before 4713 BC": ["DAY", "-271000-06-07"],
  "NULL in a key": ["TAG", null],
  "an empty key": ["TAG", ""],
} satisfies Record<string, [string, Cell]>;

export interface CopyDatabase {
  /** A schema or keyspace in which the tests may create tables. */
  schema(): string;
  /** A new target, with default settings. The contract closes it. */
  open(): CopyTarget | Promise<CopyTarget>;
  /** Drop and empty a table, as a user would. */
  drop(name: CopyName): Promise<unknown>;
  truncate(name: CopyName): Promise<unknown>;
  refuses: (keyof typeof HARD_VALUES)[];
}

/** What `CopyTarget` promises, as tests that every database must pass. */
export function copyContract(database: CopyDatabase): void {
  const open = async (): Promise<CopyTarget> => {
    const target = await database.open();
    onTestFinished(() => target.close());
    return target;
  };
  const newCopy = async (shape?: Partial<CopyTable>): Promise<TestCopy> =>
    new TestCopy(await open(), database.schema(), shape);

  describe("the mark", () => {
    it("moves only from where it stands, and outlasts its table", async () => {
      const copy = await newCopy();
      const first = copy.rival(await open());
      expect(await copy.target.inspect(copy.table.name, copy.table)).toEqual({
        mark: undefined,
        isLost: true,
        hasRows: false,
      });
      expect(await copy.write({ kind: "mark" })).toBe(true);
      expect(await copy.inspect()).toEqual({ mark: copy.mark, isLost: true, hasRows: false });
      expect(await first.refill([["9", "stale"]])).toBe(false);

      expect(await copy.refill([])).toBe(true);
      expect(await copy.inspect()).toEqual({ mark: copy.mark, isLost: false, hasRows: false });
      const second = copy.rival(first.target);
      expect(await copy.merge([put("1", "a")])).toBe(true);
      expect(await copy.merge([put("1", "b")])).toBe(true);
      expect(await second.merge([put("1", "a")])).toBe(false);
      expect(await second.refill([])).toBe(false);
      expect(await second.write({ kind: "mark" })).toBe(false);
      expect(await copy.inspect()).toEqual({ mark: copy.mark, isLost: false, hasRows: true });
      expect(await copy.rows()).toEqual([["1", "b"]]);

      for (const spoil of [database.truncate, database.drop]) {
        await spoil(copy.table.name);
        expect(await copy.inspect()).toEqual({ mark: copy.mark, isLost: true, hasRows: false });
        expect(await copy.refill([["2", "c"]])).toBe(true);
        expect(await copy.inspect()).toEqual({ mark: copy.mark, isLost: false, hasRows: true });
        expect(await copy.rows()).toEqual([["2", "c"]]);
      }
    });

    it("stays where it is if the rows fail, and their error is passed on", async () => {
      const copy = await newCopy();
      await copy.refill([["1", "a"]]);
      const error = new RangeError("the stage is gone");
      async function* rows(): AsyncGenerator<CopyRow[]> {
        yield [put("1", "b")];
        throw error;
      }
      await expect(copy.merge([put("1", "b"), put("2", "c")], { rows: rows() })).rejects.toBe(error);
      await expect(copy.refill([], { rows: rows() })).rejects.toBe(error);
      expect((await copy.inspect()).mark).toEqual(copy.mark);
      expect(await copy.refill([["1", "b"]])).toBe(true);
      expect(await copy.rows()).toEqual([["1", "b"]]);
    });

    it("keeps a worker that wakes in the middle of a write from undoing later ones", async () => {
      const copy = await newCopy();
      await copy.refill([]);
      const plan = [put("1", "old"), put("2", "old"), put("3", "old")];
      const paused = pausedRows(...plan);
      const slow = copy.rival(await open());
      const slowWrite = slow.merge(plan, { rows: paused.pages });
      await paused.begun;
      const later = [put("2", "new"), remove("3", null)];
      // A database with locks turns the second worker away. Any other lets it overtake the first.
      const hasOvertaken = await copy.merge(plan);
      if (hasOvertaken) expect(await copy.merge(later)).toBe(true);
      paused.go();
      expect(await slowWrite).toBe(!hasOvertaken);
      if (!hasOvertaken) expect(await slow.merge(later)).toBe(true);
      expect((await copy.inspect()).mark).toEqual((hasOvertaken ? copy : slow).mark);
      expect(await copy.rows()).toEqual([
        ["1", "old"],
        ["2", "new"],
      ]);
    });
  });

  describe("a merge", () => {
    it("inserts, updates and deletes, keeps what is absent, and adds columns", async () => {
      const copy = await newCopy({ columns: [ID, NAME, NOTE] });
      await copy.refill(["1", "2", "3", "4"].map((id) => [id, "a", "x"]));
      await copy.merge([
        put("1", undefined, null),
        put("2", "b", undefined),
        remove("3", "ignored\0", null),
        put("4", undefined, undefined),
        put("5", undefined, "y"),
        put("6", null, null),
        remove("7", null, null),
      ]);
      copy.alter({ columns: [ID, NAME, NOTE, column("PRICE", "decimal(10,2)")] });
      await copy.merge([], { added: ["PRICE"] });
      copy.alter({ columns: [ID, column("DAY", "date"), ...copy.table.columns.slice(1)] });
      await copy.merge([put("3", "2026-03-01", undefined, undefined, "1.5")], { added: ["PRICE", "DAY"] });
      expect(await copy.rows()).toEqual([
        ["1", null, "a", null, null],
        ["2", null, "b", "x", null],
        ["3", "2026-03-01", null, null, "1.5"],
        ["4", null, "a", "x", null],
        ["5", null, null, "y", null],
        ["6", null, null, null, null],
      ]);
      expect(await copy.inspect()).toMatchObject({ isLost: false, hasRows: true });
    });

    it("tells rows apart by all of their key, which may be all of their columns", async () => {
      const columns = [column("_cdc_change_id"), ID, NAME];
      const copy = await newCopy({ mode: "history", columns, keys: ["NAME", "ID", "_cdc_change_id"] });
      await copy.refill([["c1", "1", "a"]]);
      await copy.merge([put("c1", "1", "a"), put("c2", "1", "a"), put("c1", "1", "A"), put("c1", "1", "a ")]);
      await copy.merge([remove("c1", "1", "a"), remove("c1", "2", "A")]);
      expect(await copy.rows()).toEqual([
        ["c1", "1", "A"],
        ["c1", "1", "a "],
        ["c2", "1", "a"],
      ]);
    });
  });

  describe("a refill", () => {
    it("leaves exactly its rows, over many pages", async () => {
      const copy = await newCopy();
      const numbered = (first: number, name: Cell): Cell[][] =>
        Array.from({ length: 5200 }, (_, index) => [String(first + index), index % 2 ? name : "same"]);
      await copy.refill(numbered(0, "a"));
      await copy.refill(numbered(100, null));
      expect(await copy.rows()).toEqual(sorted(numbered(100, null)));
      for await (const _ of (await copy.target.read(copy.table)).rows) break;
      await copy.refill([]);
      expect(await copy.rows()).toEqual([]);
    });

    it("follows renames, drops, new types and another key", async () => {
      const copy = await newCopy({ columns: [ID, NAME, NOTE, column("N", "int")] });
      const refill = async (row: Cell[], fields = {}): Promise<void> => {
        expect(await copy.refill([row], fields)).toBe(true);
        expect(await copy.rows()).toEqual([row]);
        expect(await copy.inspect()).toMatchObject({ isLost: false, hasRows: true });
      };
      await refill(["1", "a", "x", "7"]);
      const change = { renamed: [{ from: "NAME", to: "TITLE" }], dropped: ["NOTE"] };
      copy.alter({ columns: [ID, column("TITLE"), column("N", "decimal(20,2)")] });
      await refill(["1", "a", "7.5"], change);
      await refill(["1", "b", "7.5"], change);

      // A column that comes back has none of its old values.
      copy.alter({ columns: [...copy.table.columns, NOTE] });
      await copy.merge([], { added: ["NOTE"] });
      expect(await copy.rows()).toEqual([["1", "b", "7.5", null]]);

      copy.alter({ columns: [column("ID", "bigint"), column("TITLE", "date"), column("N"), NOTE] });
      await refill(["5000000000", "2026-03-01", "seven", "y"]);
      copy.alter({ keys: ["N", "NOTE"] });
      await refill([null, "2026-03-01", "seven", "y"]);
      await copy.merge([put("1", undefined, "seven", "y")]);
      expect(await copy.rows()).toEqual([["1", "2026-03-01", "seven", "y"]]);
    });
  });

  describe("values", () => {
    it("of every type come back exactly, from a refill and from a merge", async () => {
      const copy = await newCopy({ columns: [ID, ...VALUES.map(([type], index) => column(`V${index}`, type))] });
      const rowsFrom = (shift: number): Cell[][] =>
        Array.from({ length: 10 }, (_, id) => [String(id), ...VALUES.map(([, all]) => all[(id + shift) % 10] ?? null)]);
      await copy.refill(rowsFrom(0));
      expect(await copy.rows()).toEqual(rowsFrom(0));
      await copy.merge(rowsFrom(1).map((cells) => put(...cells)));
      expect(await copy.rows()).toEqual(rowsFrom(1));
      await copy.refill(rowsFrom(2));
      expect(await copy.rows()).toEqual(rowsFrom(2));
    });

    it("that come as counts are those that their text would give, also in a key", async () => {
      const types = ["bigint", "timestamp", "int", "smallint", "tinyint"] as const;
      const copy = await newCopy({ columns: types.map((type, at) => column(`V${at}`, type)), keys: ["V0", "V1"] });
      await copy.refill([]);
      await copy.merge([
        put(-(2 ** 53 - 1), -9_007_199_254_739_000, -(2 ** 31), -32_768, -128),
        put(0, 0, 0, 0, 0),
        put(1, -1000, 1, 1, 1),
        put(2 ** 53 - 1, 9_007_199_254_739_000, 2 ** 31 - 1, 32_767, 127),
      ]);
      await copy.merge([remove("1", "1969-12-31T23:59:59.999000Z", null, null, null)]);
      expect(await copy.rows()).toEqual([
        ["-9007199254740991", "1684-07-28T00:12:25.261000Z", "-2147483648", "-32768", "-128"],
        ["0", "1970-01-01T00:00:00.000000Z", "0", "0", "0"],
        ["9007199254740991", "2255-06-05T23:47:34.739000Z", "2147483647", "32767", "127"],
      ]);
    });

    it("that are hard come back exactly, or stop the write with the column's name and without the value", async () => {
      const columns = [column("TAG"), NOTE, column("AT", "timestamp"), column("DAY", "date")];
      const copy = await newCopy({ columns, keys: ["TAG"] });
      await copy.refill([]);
      const refused: string[] = [];
      for (const [what, [name, value]] of Object.entries(HARD_VALUES)) {
        const row = columns.map((one) => (one.name === name ? value : one.name === "TAG" ? "key" : null));
        const write = copy.merge([put(...row)]);
        if (await write.catch(() => false)) {
          expect(await copy.rows(), what).toEqual([row]);
          await copy.merge([remove(...row)]);
        } else {
          refused.push(what);
          const { kind, message, fix } = await failureOf(write);
          expect(kind, what).not.toBe("transient");
          expect(message, what).toMatch(new RegExp(`\\b${name}\\b`, "i"));
          expect(fix, what).toMatch(/\w/);
          if (value) expect(message + fix, what).not.toContain(value.slice(0, 6));
        }
        expect(await copy.rows(), what).toEqual([]);
        expect((await copy.inspect()).mark).toEqual(copy.mark);
      }
      expect(refused.sort()).toEqual([...database.refuses].sort());
    });

    it("keep to their columns, whatever these are called", async () => {
      const names = ["select", "a.b", `it's"`, "$1?", "größe 名", "{{table}}", "c0", "deleted", "absent", "old"];
      const copy = await newCopy({ columns: names.map((name) => column(name)), keys: ["select"] });
      await copy.refill([names]);
      await copy.merge([put("select", undefined, ...names.slice(2).map(() => "new"))]);
      expect(await copy.rows()).toEqual([["select", "a.b", ...names.slice(2).map(() => "new")]]);
    });
  });

  it("ends a write that is under way when it is closed", async () => {
    const copy = await newCopy();
    await copy.refill([]);
    const paused = pausedRows(put("1", "a"), put("2", "b"));
    const closing = copy.rival(await open());
    const failure = failureOf(closing.merge([put("1", "a"), put("2", "b")], { rows: paused.pages }));
    await paused.begun;
    await closing.target.close();
    expect((await failure).kind).toBe("transient");
    expect((await failureOf(closing.inspect())).kind).toBe("transient");
    expect((await copy.inspect()).mark).toEqual(copy.mark);
  });
}
