import { expect, test } from "vitest";
import { cellsOf } from "../../../src/storage/duckdb/cells.js";
import { withSharedDatabase } from "../../../src/storage/duckdb/shared-database.js";

/** A whole number of up to this many digits and of either sign, for the row `i`. */
const digits = (most: number): string =>
  `(if(i % 2 = 0, '', '-') || left(hash(i)::VARCHAR || hash(-i - 1) || hash(i + 0.5), 1 + i // 2 % ${most}))`;
const decimal = (width: number, scale: number): string =>
  `regexp_replace(printf('%040d', ${digits(width)}::HUGEINT), '.{${scale}}$', '.\\0')::DECIMAL(${width}, ${scale})`;
const DECIMAL_TEXT = "regexp_replace(regexp_replace(v::VARCHAR, '^(-?)[.]', '\\10.'), '[.]0*$|([.].*[1-9])0+$', '\\1')";

/** Each is SQL for a value, and for DuckDB's own spelling of it. */
const CASES: [string, string, string][] = [
  ["ASCII text", "left(repeat(md5(i::VARCHAR), 4), i % 100)", "v"],
  ["other text", "left(repeat(if(i % 5 = 0, '\uFEFFé😀', 'a' || chr(0)) || i, 20), i % 30)", "v"],
  ["long text", "repeat(i::VARCHAR, if(i % 500 = 1, 30000, 1))", "v"],
  ["text that many rows share", "['the first of two long texts', 'the second of them'][1 + i % 2]", "v"],
  ["bigint", `${digits(18)}::BIGINT`, "v"],
  ["decimal(9,2)", decimal(9, 2), DECIMAL_TEXT],
  ["decimal(18,9)", decimal(18, 9), DECIMAL_TEXT],
  ["decimal(38,2)", decimal(38, 2), DECIMAL_TEXT],
  ["decimal(38,20)", decimal(38, 20), DECIMAL_TEXT],
  ["decimal(38,30)", decimal(38, 30), DECIMAL_TEXT],
  ["date", `if(i = 1, DATE 'infinity', DATE '1970-01-01' + ${digits(5)}::INT)`, "v"],
  ["timestamp", `make_timestamp(${digits(16)}::BIGINT)`, "strftime(v, '%Y-%m-%dT%H:%M:%S.%fZ')"],
  [
    "timestamp near a whole second",
    "make_timestamp((9007190000 + i) * if(i % 2 = 0, 1000000, -1000000) + i % 3 - 1)",
    "strftime(v, '%Y-%m-%dT%H:%M:%S.%fZ')",
  ],
];

test.each(CASES)("a result's cells are spelled as DuckDB spells them: %s", (_, value, spelling) =>
  withSharedDatabase(async (database) => {
    const values = `SELECT if(i % 7 = 3, NULL, ${value}) AS v FROM range(5000) AS numbers (i)`;
    // Bytes are read by DuckDB's client.
    const rows = await cellsOf(database, `SELECT v, encode((${spelling})::VARCHAR) FROM (${values})`);
    expect(rows).toHaveLength(5000);
    const expected = rows.map(([, bytes]) => bytes && Buffer.from(bytes, "base64").toString());
    expect(rows.map(([cell]) => cell)).toEqual(expected);
  }),
);
