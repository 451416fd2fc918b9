import fc from "fast-check";
import { expect, test } from "vitest";
import { type CellOrCount, spelledOut } from "../../../src/model/cell-or-count.js";
import type { Cell, ColumnType } from "../../../src/model/column.js";
import { formatDate } from "../../../src/model/values/calendar.js";
import { floatText, fromUnscaled } from "../../../src/model/values/decimal.js";
import { formatTimestamp } from "../../../src/model/values/time.js";
import { fileFormat } from "../../../src/storage/files/file-format.js";
import { cellPages, dataFilePages } from "../../../src/storage/files/read-cells.js";
import { search } from "../../support/size.js";

const whole = (digits: number) => fc.bigInt(1n - 10n ** BigInt(digits), 10n ** BigInt(digits) - 1n);
const decimal = (scale: number) =>
  fc.oneof(whole(3), whole(15), whole(16), whole(38)).map((unscaled) => fromUnscaled(unscaled, scale));

const CELLS: [ColumnType, fc.Arbitrary<string>][] = [
  ["boolean", fc.boolean().map(String)],
  ["int", fc.integer().map(String)],
  ["bigint", fc.oneof(whole(16), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)).map(String)],
  ["float", fc.float().map(floatText)],
  ["double", fc.double().map(String)],
  ["string", fc.string()],
  ["string", fc.string({ unit: "binary", maxLength: 200, size: "max" }).map((text) => `\ufeff${text}`)],
  ["binary", fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64"))],
  ["date", fc.integer({ min: -700_000, max: 2_900_000 }).map(formatDate)],
  ["timestamp", fc.bigInt(-(6n * 10n ** 16n), 25n * 10n ** 16n).map(formatTimestamp)],
  ...[0, 2, 6, 7, 37].map((scale): (typeof CELLS)[number] => [`decimal(38,${scale})`, decimal(scale)]),
];

async function rowsIn(pages: AsyncIterable<CellOrCount[][]>, types: ColumnType[]): Promise<string[]> {
  const rows: string[] = [];
  const textOf = (cell: CellOrCount, at: number) => (cell === null ? null : spelledOut(cell, types[at]));
  for await (const page of pages) rows.push(...page.map((row) => JSON.stringify(row.map(textOf))));
  return rows;
}

test.each(["parquet", "avro"] as const)(
  "a typed %s file is read back as the cells that it was written from",
  async (format) => {
    const row = fc.tuple(...CELLS.map(([, cell]) => fc.option(cell)));
    const drawn: Cell[][] = fc.sample(row, search(1000, 20_000));
    // More than a page, and so more than is read at once.
    const rows = Array.from({ length: Math.max(drawn.length, 9000) }, (_, at) => drawn[at % drawn.length]);
    const columns = CELLS.map(([type], at) => ({ name: `c${at}`, type }));
    const bytes = Buffer.from(await (await fileFormat(format)).write(columns, rows));
    const wanted = rows.map((cells) => JSON.stringify(cells));
    const types = columns.map(({ type }) => type);
    expect(await rowsIn(cellPages(format, bytes, types), types)).toEqual(wanted);
    if (format === "parquet") expect(await rowsIn(dataFilePages(bytes), types)).toEqual(wanted);
  },
);

test("rows are read across row groups", async () => {
  const rows = Array.from({ length: 100_003 }, (_, at) => [String(at)]);
  const bytes = Buffer.from(await (await fileFormat("parquet")).write([{ name: "c0", type: "int" }], rows));
  expect((await rowsIn(cellPages("parquet", bytes, ["int"]), ["int"])).join()).toBe(
    rows.map((row) => JSON.stringify(row)).join(),
  );
});
