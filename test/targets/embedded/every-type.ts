import type { Cell, Column } from "../../../src/model/column.js";
import { Lake, put, TABLE } from "./lake.js";

const LONG_TEXT = `${"é".repeat(127)}😀${"z".repeat(300)}`;

const VALUES: [Column["type"], Cell[]][] = [
  ["int", ["1", "2", "3", "4"]],
  ["boolean", ["false", "true", "true", null]],
  ["tinyint", ["-128", "127", "0", null]],
  ["smallint", ["-32768", "32767", "0", null]],
  ["bigint", ["-9223372036854775808", "9223372036854775807", "9007199254740993", null]],
  ["float", ["0.1", "3.4028235e+38", "-1.5", null]],
  ["double", ["NaN", "-Infinity", "0.30000000000000004", null]],
  ["decimal(2,2)", ["-0.99", "0.5", "0", null]],
  ["decimal(12,2)", ["-9999999999.99", "100", "0.01", null]],
  ["decimal(38,10)", [`-${"9".repeat(28)}.${"9".repeat(10)}`, "1234567890123456789012345678.0000000001", "0", null]],
  ["string", ["", `\ufeffit's "q" \\ \0`, LONG_TEXT, null]],
  ["binary", ["", "AP+A", "aGk=", null]],
  ["date", ["0001-01-01", "1582-10-10", "9999-12-31", null]],
  ["timestamp", ["0001-01-01T00:00:00.000001Z", "1582-10-10T12:00:00.000000Z", "9999-12-31T23:59:59.999999Z", null]],
];

/** A key, then a column of each type. */
export const EVERY_TYPE: Column[] = VALUES.map(([type], index) => ({ name: index === 0 ? "id" : `v${index}`, type }));

/** The values at which types end or readers differ. */
export const EDGE_ROWS: Cell[][] = [0, 1, 2, 3].map((row) => VALUES.map(([, cells]) => cells[row] ?? null));

/** A lake whose table holds `EDGE_ROWS`, in files that a merge has written anew. */
export async function lakeOfEveryType(): Promise<Lake> {
  const lake = await Lake.with(
    EVERY_TYPE,
    EDGE_ROWS.map((row) => put(...row)),
  );
  await lake.merge(EVERY_TYPE, [put(...(EDGE_ROWS[2] as Cell[]))]);
  return lake;
}

/** Widens the key and adds a column, and answers with the rows that the table must then have. */
export async function rewriteEveryType(lake: Lake): Promise<Cell[][]> {
  const copied = EVERY_TYPE.map(({ name, type }) => ({ name, from: name, type: name === "id" ? "bigint" : type }));
  await lake.engine.rewrite(TABLE, [...copied, { name: "added", type: "string", fill: "x" }], lake.nextFence());
  return EDGE_ROWS.map((row) => [...row, "x"]);
}
