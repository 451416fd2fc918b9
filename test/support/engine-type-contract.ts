import { describe, expect, it, type TestOptions } from "vitest";
import type { Cell, Column } from "../../src/model/column.js";
import { quoted } from "../../src/model/sql-template.js";
import { deltaType, sqlType } from "../../src/storage/delta/schema.js";
import { type EngineFactory, ID, NOTE, put, tableMaker } from "./engine-table.js";

/** Each type with its least value, its greatest, and an awkward one. */
const EXTREMES: [Column["type"], Cell, Cell, Cell][] = [
  ["boolean", "false", "true", "true"],
  ["tinyint", "-128", "127", "0"],
  ["smallint", "-32768", "32767", "0"],
  ["int", "-2147483648", "2147483647", "0"],
  ["bigint", "-9223372036854775808", "9223372036854775807", "9007199254740993"],
  ["float", "-Infinity", "3.4028235e+38", "0.1"],
  ["double", "-1.7976931348623157e+308", "NaN", "5e-324"],
  ["decimal(5,2)", "-999.99", "999.99", "100"],
  ["decimal(18,10)", "-99999999.9999999999", "99999999.9999999999", "0.0000000001"],
  ["decimal(38,0)", `-${"9".repeat(38)}`, "9".repeat(38), "0"],
  ["string", "", "😀 it's \\ ${env:HOME}\n\0", "NULL"],
  ["binary", "", "//8A", "AA=="],
  ["date", "0001-01-01", "9999-12-31", "1582-10-10"],
  ["timestamp", "0001-01-01T00:00:00.000000Z", "9999-12-31T23:59:59.999999Z", "1582-10-10T01:02:03.000400Z"],
];

/** A cell as a column of a DuckDB query. Bytes stand in for its text, which may have a NUL. */
function typed(cell: Cell, { name, type }: Column): string {
  const text = cell === null ? "NULL::VARCHAR" : `decode(from_hex('${Buffer.from(cell).toString("hex")}'))`;
  return `${type === "binary" ? `from_base64(${text})` : `${text}::${sqlType(deltaType(type))}`} AS ${quoted(name)}`;
}

/** The part of `engineContract` that depends on the format of the staged files. */
export function typeContract(open: EngineFactory, variants: TestOptions = {}): void {
  const newTable = tableMaker(open);

  describe("a table", () => {
    it("keeps the extremes of every type", async () => {
      const columns = [ID, ...EXTREMES.map(([type], index): Column => ({ name: `v${index}`, type }))];
      const table = await newTable(columns);
      const rows = [1, 2, 3, 4].map((row) => [String(row), ...EXTREMES.map((values) => values[row] ?? null)]);
      await table.merge(rows.map((row) => put(...row)));
      expect(await table.rows()).toEqual(rows);
      expect((await table.engine.describe(table.name))?.columns).toEqual(columns);
      expect((await table.engine.query(`SELECT * FROM ${table.name} LIMIT 0`)).columns).toEqual(columns);
    });

    it("takes data files with the extremes of every type, whether or not it has their keys", async ({ skip }) => {
      const names = ["a.b", "tick`s", "c1", "deleted", "absent", `it's"`];
      const columns = [ID, ...EXTREMES.map(([type], index): Column => ({ name: names[index] ?? `v${index}`, type }))];
      const table = await newTable(columns);
      if (table.engine.format !== "parquet") skip();
      const rowOf = (id: number, which: number) => [String(id), ...EXTREMES.map((values) => values[which] ?? null)];
      const merge = (...rows: Cell[][]) => {
        const selects = rows.map((row) => `SELECT ${columns.map((column, at) => typed(row[at] ?? null, column))}`);
        return table.mergeDataFile(selects.join(" UNION ALL "), [{ name: "id", hasNull: false }]);
      };
      expect(await merge(rowOf(1, 1), rowOf(2, 2), rowOf(3, 1))).toMatchObject({ inserted: 3, updated: 0 });
      expect(await merge(rowOf(3, 3), rowOf(4, 4))).toMatchObject({ inserted: 1, updated: 1 });
      expect(await table.rows()).toEqual([1, 2, 3, 4].map((id) => rowOf(id, id)));
    });

    const findsKey = async (which: number) => {
      const columns = EXTREMES.map(([type], index): Column => ({ name: `k${index}`, type }));
      const key = EXTREMES.map((values) => values[which] as string);
      const keys = columns.map(({ name, type }, index) => {
        const ranged = !["boolean", "binary"].includes(type) && key[index] !== "NaN";
        return { name, hasNull: false, ...(ranged && { range: { low: key[index] ?? "", high: key[index] ?? "" } }) };
      });
      const table = await newTable([...columns, NOTE]);
      await table.merge([put(...key, "old")], { keys });
      expect(await table.merge([put(...key, "new")], { keys })).toMatchObject({ inserted: 0, updated: 1 });
    };
    it.each([1, 2])("finds a key of every type within its range (%i)", variants, findsKey);
    it.each([3])("finds a key of every type within its range (%i)", findsKey);
  });
}
