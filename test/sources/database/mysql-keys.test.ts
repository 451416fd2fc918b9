import { describe, expect, test } from "vitest";
import type { Cell } from "../../../src/model/column.js";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import type { Value } from "../../../src/model/values/value.js";
import type { DatabaseTable } from "../../../src/sources/database/database-table.js";
import { MYSQL_SERVERS, useMysqlServer } from "./mysql-servers.js";
import { valuesOf, withTable } from "./support.js";

const TEXTS = [
  "''",
  "'a'",
  "'a\\t'",
  "'a '",
  "'A'",
  "'á'",
  "'B'",
  "'c'",
  "'ß'",
  "'ss'",
  "'it''s \\\\ ?'",
  "'€'",
  "'1'",
];

/** Values that a float, another collation or the order of text would confuse. Those that are equal are left out. */
const KEYS: [type: string, values: string[]][] = [
  ["bigint unsigned", ["0", "9007199254740992", "9007199254740993", "18446744073709551614", "18446744073709551615"]],
  ["bigint", ["-9223372036854775808", "-9223372036854775807", "9223372036854775806", "9223372036854775807"]],
  ["int(5) zerofill", ["0", "9", "10"]],
  ["decimal(65,30)", ["-1", `0.${"1".repeat(29)}`, `0.${"1".repeat(30)}`, `${"9".repeat(35)}.${"9".repeat(30)}`]],
  ["float", ["1.1", "1.2345678", "1.2345679", "-3e38"]],
  ["float(7,2)", ["1.1", "1.11", "12345.67"]],
  ["double", ["0.3", "0.30000000000000004", "5e-324", "1e308"]],
  ["binary(2)", ["x''", "x'0001'", "x'20'", "x'ff'", "x'ffff'"]],
  ["varbinary(3)", ["x''", "x'00'", "x'0000'", "x'20'", "x'61'", "x'41'", "x'ff'"]],
  ["varchar(20)", [...TEXTS, "'😀'"]],
  ["varchar(20) collate utf8mb4_general_ci", TEXTS],
  ["varchar(20) collate utf8mb4_bin", TEXTS],
  ["char(20) collate latin1_german2_ci", TEXTS],
  ["varchar(20) character set utf16", TEXTS],
  ["enum('z','2','it''s','a,b','1')", ["1", "2", "3", "4", "5", "'none'"]],
  ["set('z','a','m')", ["0", "1", "2", "3", "4", "7"]],
  ["bit(1)", ["0", "1"]],
  ["bit(64)", ["0", "1", "256", "9223372036854775808", "18446744073709551615"]],
  ["year", ["0", "1901", "2000", "2155"]],
  ["time(6)", ["'-838:59:59'", "'-00:00:00.5'", "'00:00:00'", "'99:00:00'", "'100:00:00.000001'"]],
  ["date", ["'0000-00-00'", "'0001-01-01'", "'9999-12-31'"]],
  ["datetime(6)", ["'0000-00-00'", "'2026-03-01 09:15:02'", "'2026-03-01 09:15:02.000001'"]],
  ["timestamp(3) default '2001-01-01'", ["0", "'1970-01-01 00:00:01'", "'2026-10-25 02:30:00.5'"]],
];

const sorted = (rows: Value[][]): string[] => rows.map((row) => stringifyExact(row)).sort();

/** Takes one page from each read, and resumes from the mark of its first row. */
async function rowByRow(table: DatabaseTable): Promise<Value[][]> {
  const all: Value[][] = [];
  for (let mark: Cell[] | undefined; all.length < 100; ) {
    const reading = table.readAfter(mark, async () => {})[Symbol.asyncIterator]();
    const [row] = (await reading.next()).value ?? [];
    await reading.return?.();
    if (!row) break;
    all.push(row.values);
    mark = row.mark;
  }
  return all;
}

describe.each(MYSQL_SERVERS.filter(({ isThere }) => isThere))("keys in $kind", ({ kind, start }) => {
  const server = useMysqlServer(start);
  const use = <Result>(chunkRows: number, work: (table: DatabaseTable) => Promise<Result>) =>
    withTable({ url: `${server.url}/shop`, chunkRows }, "t", work);
  const count = async () => Number((await server.query<{ n: number }>("SELECT COUNT(*) AS n FROM t"))[0]?.n);

  test.each(KEYS)("a key with a %s is read in chunks, and looked up, exactly", async (type, values) => {
    await server.query(`CREATE TABLE t (k ${type}, n int, PRIMARY KEY (k, n));
      INSERT IGNORE INTO t VALUES ${values.flatMap((value) => [`(${value}, 1)`, `(${value}, 2)`])}`);
    const whole = await use(1000, (table) => valuesOf(table.read()));
    expect(whole).toHaveLength(await count());
    await use(1, async (table) => {
      expect(await valuesOf(table.read())).toEqual(whole);
      for (const row of whole) expect(await valuesOf(table.rowsWithKeys(table.columns, [row]))).toEqual([row]);
      const firsts = whole.map((row) => row.slice(0, 1));
      expect(sorted(await valuesOf(table.rowsWithKeys(table.columns.slice(0, 1), firsts)))).toEqual(sorted(whole));
    });
  });

  test("text that does not come back from Unicode is no obstacle to chunks", async () => {
    // In cp932, 8790 and 81E0 are the same character.
    await server.query(`CREATE TABLE t (k varchar(2) character set cp932 collate cp932_bin PRIMARY KEY);
      INSERT INTO t VALUES (x'81e0'), (x'82a0'), (x'8790'), (x'889f')`);
    expect(await use(1, rowByRow)).toEqual([["≒"], ["あ"], ["≒"], ["亜"]]);
  });

  test.each([
    ["bigint unsigned", "n + 18446744073709000000"],
    ["decimal(30,10)", "n / 4"],
    ["varchar(20) character set latin1", "concat('é', n)"],
    ["varbinary(20)", "n"],
    ["datetime(6)", "'2026-01-01' + INTERVAL n SECOND"],
    ["enum('c','b','a')", "n % 3 + 1"],
  ])("chunks and look-ups by a %s go by the index", async (type, value) => {
    await server.query(`CREATE TABLE t (k ${type}, n int, other int, PRIMARY KEY (k, n));
      INSERT INTO t WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 99)
      SELECT ${value}, n, 0 FROM (SELECT a.i * 100 + b.i AS n FROM s a, s b) numbers; ANALYZE TABLE t`);
    const visited = async (): Promise<number> => {
      const counters = await server.query<{ Value: string }>("SHOW GLOBAL STATUS LIKE 'Handler_read%'");
      return counters.reduce((sum, { Value }) => sum + Number(Value), 0);
    };
    await use(250, async (table) => {
      const before = await visited();
      const rows = await valuesOf(table.read());
      expect(rows).toHaveLength(10_000);
      // The rows are also counted once.
      const afterRead = await visited();
      expect(afterRead - before).toBeLessThan(25_000);
      const keys = rows.slice(5000, 5600).map((row) => row.slice(0, 2));
      expect(await valuesOf(table.rowsWithKeys(table.columns.slice(0, 2), keys))).toHaveLength(600);
      expect((await visited()) - afterRead).toBeLessThan(3000);
    });
  });

  test.each<[string, string, Value[], Value]>([
    ["int", "0", ["x", "0.4", "1e30", "0 OR 1", null], "0"],
    ["bigint unsigned", "18446744073709551615", [-1, "18446744073709551616", "1e90"], "18446744073709551615"],
    ["decimal(5,2)", "1.5", ["1.501", "NaN"], "1.50"],
    ["varchar(5) character set latin1", "'?'", ["注", "😀", "' OR ''='", 0], "?"],
    ["varchar(5)", "'01'", [1], "01"],
    ["enum('a','b')", "'a'", [1, "1", "c"], "a"],
    ["year", "2026", [26, 99999], 2026],
    ["time", "'838:59:59'", ["900:00:00", "noon"], "838:59:59.000000"],
    ["datetime", "'2026-03-01 09:15:02'", ["2026-03-01T09:15:02.400000Z", "soon"], "2026-03-01T09:15:02.000000Z"],
    ["timestamp", "'2026-03-01 09:15:02'", ["9999-01-01T00:00:00.000000Z"], "2026-03-01T09:15:02.000000Z"],
  ])("what a %s cannot hold matches nothing", async (type, stored, strangers, key) => {
    await server.query(`CREATE TABLE t (k ${type} PRIMARY KEY, n int); INSERT INTO t VALUES (${stored}, 7)`);
    await use(10, async (table) => {
      const find = (keys: Value[]) =>
        valuesOf(
          table.rowsWithKeys(
            table.columns.slice(0, 1),
            keys.map((one) => [one]),
            { keysOnly: true },
          ),
        );
      for (const stranger of strangers) expect([stranger, await find([stranger])]).toEqual([stranger, []]);
      expect(await find(strangers)).toEqual([]);
      expect(await find([...strangers, key])).toEqual([[expect.anything(), null]]);
    });
  });

  test.each([
    ["no key", "", "(1, 'a', NULL), (1, 'a', NULL), (1, 'a', NULL), (1, NULL, 'a'), (1, 'A', NULL), (2, '', '')"],
    ["a key of a prefix", ", PRIMARY KEY (a(3))", "(1, 'ccc1', NULL), (1, 'aaa2', NULL), (1, 'bbb', NULL)"],
    ["a descending key", ", PRIMARY KEY (n, b DESC)", "(1, NULL, 'a'), (1, NULL, 'b'), (2, NULL, 'a')"],
  ])("a read of a table with %s resumes after any row", async (_, key, rows) => {
    await server.query(`CREATE TABLE t (n int, a text, b varchar(5) ${key}); INSERT INTO t VALUES ${rows}`);
    await use(2, async (table) => {
      expect(table.isChunked).toBe(false);
      const whole = await valuesOf(table.read());
      expect(whole).toHaveLength(await count());
      expect(sorted(await rowByRow(table))).toEqual(sorted(whole));
    });
  });

  test.runIf(kind === "mariadb")("a UUID key is read in MariaDB's own order of it", async () => {
    const uuids = ["1", "2", "3"].map((digit) => `${digit.repeat(8)}-0000-1000-8000-${`${9 - +digit}`.repeat(12)}`);
    await server.query(`CREATE TABLE t (k uuid PRIMARY KEY); INSERT INTO t VALUES ${uuids.map((one) => `('${one}')`)}`);
    await use(1, async (table) => {
      expect((await valuesOf(table.read())).flat().sort()).toEqual(uuids);
      expect(await valuesOf(table.rowsWithKeys(table.columns, [["x"], [uuids[1] ?? ""]]))).toEqual([[uuids[1]]]);
    });
  });
});
