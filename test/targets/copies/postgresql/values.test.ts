import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Cell, ColumnType } from "../../../../src/model/column.js";
import { fromUnscaled } from "../../../../src/model/values/decimal.js";
import { formatTimestamp } from "../../../../src/model/values/time.js";
import { column, failureOf, ID, NAME, put, remove } from "../../../support/copy-table.js";
import { hasPostgres } from "../../../support/postgres.js";
import { TestServer } from "./support.js";

/** A type, its name in PostgreSQL, and cells, each with SQL for the value that it must become. */
const TYPES: [ColumnType, string, Record<string, string>][] = [
  ["tinyint", "smallint", { "-128": "-128" }],
  ["bigint", "bigint", { "9007199254740993": "9007199254740992 + 1" }],
  ["boolean", "boolean", { true: "1 = 1", false: "1 = 0" }],
  ["decimal(38,10)", "numeric(38,10)", { [`-${"9".repeat(28)}.${"9".repeat(10)}`]: "1e-10 - 1e28" }],
  ["float", "real", { NaN: "'NaN'", "-Infinity": "'-Infinity'", "0.1": "0.100000001490116" }],
  ["double", "double precision", { NaN: "'NaN'", "-0": "-(0::float8)", "5e-324": "2::float8 ^ -1074" }],
  ["string", "text", { "\\N": "chr(92) || 'N'", "\t\n\r": "chr(9) || chr(10) || chr(13)", "😀": "chr(128512)" }],
  ["binary", "bytea", { "AFwK/w==": "decode('005c0aff', 'hex')", "": "''" }],
  [
    "date",
    "date",
    {
      "0000-02-29": "make_date(-1, 2, 29)",
      "-000043-03-15": "make_date(-44, 3, 15)",
      "-004712-01-01": "make_date(-4713, 1, 1)",
      "1582-10-10": "make_date(1582, 10, 10)",
      "+010000-01-01": "make_date(10000, 1, 1)",
      "+5874897-12-31": "make_date(5874897, 12, 31)",
    },
  ],
  [
    "timestamp",
    "timestamp with time zone",
    {
      "1969-12-31T23:59:59.999999Z": "to_timestamp(0) - interval '1 microsecond'",
      "-000043-03-15T08:09:10.500000Z": "make_timestamptz(-44, 3, 15, 8, 9, 10.5, 'UTC')",
      "+294247-01-10T04:00:54.775806Z": "make_timestamptz(294247, 1, 10, 4, 0, 54.775806, 'UTC')",
    },
  ],
];

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  const server = new TestServer();
  const columnsOf = (table: string): Promise<string[]> =>
    server.lines(`SELECT attname FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0`);

  test.each(TYPES)("stores %s as %s, whatever the session's settings are", async (type, sqlType, values) => {
    const options = "-c DateStyle=German -c TimeZone=Asia/Kolkata -c extra_float_digits=-5 -c bytea_output=escape";
    const url = `${server.postgres.url}?options=${encodeURIComponent(`${options} -c client_encoding=LATIN1`)}`;
    const { copy, table } = server.newCopy({ columns: [ID, column("V", type)] }, { url });
    const rows = Object.keys(values).map((cell, id) => [String(id), cell]);
    const expected = Object.values(values).map((sql, id) => `(${id}, (${sql})::${sqlType}, '${sqlType}')`);
    const stored = `SELECT id, v, format_type(atttypid, atttypmod) FROM ${table}, pg_attribute
      WHERE attrelid = ${table}.tableoid AND attname = 'v'`;
    const fill = () => copy.refill(rows);
    const merge = () => copy.refill([]).then(() => copy.merge(rows.map((cells) => put(...cells))));
    for (const write of [fill, merge]) {
      await write();
      expect(await server.lines(stored)).toEqual(await server.lines(`VALUES ${expected}`));
      expect(await copy.rows()).toEqual(rows);
    }
  });

  test("stores numbers and times of every length as PostgreSQL reads their text", async () => {
    const types: ColumnType[] = ["bigint", "decimal(38,19)", "timestamp"];
    const { copy, table } = server.newCopy({ columns: [ID, ...types.map((type, at) => column(`V${at}`, type))] });
    const number = (digits: number) =>
      fc
        .integer({ min: 0, max: digits })
        .chain((count) => fc.bigInt(1n - 10n ** BigInt(count), 10n ** BigInt(count) - 1n));
    const row = fc.tuple(
      number(18).map(String),
      fc
        .tuple(number(19), fc.nat(19), fc.nat(19))
        .map(([n, up, down]) => fromUnscaled(n * 10n ** BigInt(up), Math.max(up, down))),
      number(16).map(formatTimestamp),
    );
    const rows = fc.sample(row, { numRuns: 3000, seed: 1 }).map((cells, id) => [String(id), ...cells]);
    await copy.refill(rows);
    const texts = rows.map((cells) => `('${cells.join("', '")}')`);
    expect(await server.lines(`TABLE ${table}`)).toEqual(
      await server.lines(
        `SELECT a::int, b::bigint, c::numeric(38,19), d::timestamptz FROM (VALUES ${texts}) AS v (a, b, c, d)`,
      ),
    );
  });

  test("keeps the last microsecond of a count that is no safe integer when it is counted from 2000", async () => {
    const { copy } = server.newCopy({ columns: [ID, column("AT", "timestamp")] });
    await copy.refill([]);
    await copy.merge([put(1, -(2 ** 53 - 1))]);
    expect(await copy.rows()).toEqual([["1", "1684-07-28T00:12:25.259009Z"]]);
  });

  test("replaces a NUL only with leave, and never in a key", async () => {
    const shape = { columns: [column("ID"), NAME] };
    expect((await failureOf(server.newCopy(shape).copy.refill([["1", "a\0b"]]))).fix).toContain("replaceNul");
    const { copy } = server.newCopy(shape, { replaceNul: "\\$&" });
    await copy.refill([["1", "a\0b\0"]]);
    expect(await copy.rows()).toEqual([["1", "a\\$&b\\$&"]]);
    const { asStored } = await copy.target.read(copy.table);
    expect(asStored?.(["1", "a\0b\0"])).toEqual(["1", "a\\$&b\\$&"]);
    expect((await failureOf(copy.merge([put("1\0", "a")]))).message).toContain("the key column id");
  });

  test("stops at a character that the database's encoding lacks, and does not quote it", async () => {
    await server.run("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
    const { copy } = server.newCopy({}, { url: server.postgres.url.replace(/postgres$/, "latin") });
    await copy.refill([["1", "größe"]]);
    expect(await failureOf(copy.merge([put("1", "日本")]))).toMatchObject({
      kind: "engine",
      message: "a text has a character that the database's encoding lacks (SQLSTATE 22P05)",
    });
    expect(await copy.rows()).toEqual([["1", "größe"]]);
  });

  test.each([3, 20_000])("matches NULL in a key with NULL, among %i rows", async (count) => {
    const { copy, table } = server.newCopy({ columns: [ID, column("PART"), NAME], keys: ["ID", "PART"] });
    await copy.refill(Array.from({ length: count }, (_, id) => [String(id), "p", "x".repeat(50)]));
    await copy.merge([put("1", null, "a"), put(null, null, "b"), put(null, "", "c")]);
    await copy.merge([put("1", null, "A"), remove(null, null, null)]);
    const found = `SELECT * FROM ${table} WHERE id IS NULL OR part IS NULL`;
    expect(await server.lines(found)).toEqual([',"",c', "1,,A"]);
    await copy.refill([["1", null, "B"]]);
    expect(await server.lines(`TABLE ${table}`)).toEqual(["1,,B"]);
  });

  test("keeps apart columns whose names differ only after 63 bytes, or are those of system columns", async () => {
    const [long, wide] = ["L".repeat(63), "名".repeat(21)];
    const names = [`${long}_1`, `${long}_2`, long, `a${wide}`, "XMIN", "a\n-- b\\"];
    const { copy, table } = server.newCopy({ columns: names.map((name) => column(name)), keys: [`${long}_1`] });
    const row: Cell[] = ["1", "2", "3", "4", "5", "6"];
    await copy.refill([row]);
    await copy.merge([put("1", undefined, "three", undefined, undefined, undefined)]);
    const digest = async (name: string) => server.lines(`SELECT left(encode(sha256('${name}'), 'hex'), 8)`);
    const shortened = `${"l".repeat(54)}_${await digest(`${"l".repeat(63)}_2`)}`;
    const query = `SELECT ${shortened}, ${long}, "a${"名".repeat(17)}_${await digest(`a${wide}`)}", xmin_ FROM ${table}`;
    expect(await server.lines(query)).toEqual(["2,three,4,5"]);

    copy.alter({ columns: names.with(1, `${long}_3`).map((name) => column(name)) });
    await copy.refill([row], { renamed: [{ from: `${long}_2`, to: `${long}_3` }] });
    expect(await copy.rows()).toEqual([row]);
    expect(await columnsOf(table)).toHaveLength(names.length);

    copy.alter({ columns: [...copy.table.columns, column("XMIN_")] });
    expect((await failureOf(copy.refill([]))).message).toBe("two columns would have the name xmin_");
  });

  test("keeps apart tables whose names differ only after 63 bytes", async () => {
    const schema = `it's "${"s".repeat(70)}`;
    const copies = ["1", "2"].map((end) => server.newCopy({ name: { schema, table: "t".repeat(63) + end } }).copy);
    for (const [id, copy] of copies.entries()) await copy.refill([[String(id), "a"]]);
    for (const [id, copy] of copies.entries()) await copy.merge([put(String(id), "b")]);
    expect(await Promise.all(copies.map((copy) => copy.rows()))).toEqual([[["0", "b"]], [["1", "b"]]]);
  });
});
