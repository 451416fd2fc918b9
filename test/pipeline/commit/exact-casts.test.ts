import fc from "fast-check";
import type { Zone } from "luxon";
import { afterAll, expect, test } from "vitest";
import { parsedImage } from "../../../src/model/change.js";
import type { Cell, ColumnType } from "../../../src/model/column.js";
import { ConversionError } from "../../../src/model/types/to-cell.js";
import { zoneNamed } from "../../../src/model/values/zones.js";
import { exactCast, extremesOf, wallClockOf } from "../../../src/pipeline/commit/exact-casts.js";
import { zoneShift } from "../../../src/pipeline/commit/zone-shift.js";
import { CellReader } from "../../../src/pipeline/schema/cell-reader.js";
import type { SchemaColumn } from "../../../src/pipeline/schema/schema.js";
import { imageWriter, type NamedColumn } from "../../../src/pipeline/stage/loaded-changes.js";
import { cellsOf } from "../../../src/storage/duckdb/cells.js";
import { Database } from "../../../src/storage/duckdb/database.js";
import { INSTANT, literal, withoutZone } from "../../../src/storage/duckdb/sql-text.js";

const database = await Database.open();
afterAll(() => database.close());

/** `number` is a column whose type is inferred. */
type Target = ColumnType | "number";

interface Case {
  source: Pick<NamedColumn, "sqlType" | "spelling">;
  target: Target;
  texts: string[];
  timeZone?: string;
}

function columnOf(target: Target): SchemaColumn {
  const column = { id: 0, name: "V", source: "V" };
  if (target !== "number") return { ...column, type: target, origin: "source" };
  return { ...column, type: "bigint", origin: "inferred", digits: { whole: 0, fraction: 0 } };
}

/** Casts the texts as a plan would, and checks the cells against those of each value alone. False if it gave up. */
async function castsAsTheFoldDoes({ texts, target, timeZone = "UTC", ...rest }: Case): Promise<boolean> {
  const source = { ...rest.source, name: "V", stored: "c0" };
  const values = [...texts.map(literal), "NULL"].map((text) => `(TRY_CAST(${text} AS ${source.sqlType}))`);
  const from = `(VALUES ${values.join(", ")}) AS staged(c0)`;
  const select = async (sql: string): Promise<Cell[]> => (await cellsOf(database, `SELECT ${sql} FROM ${from}`)).flat();
  const convert = (column: SchemaColumn, cells: Cell[]): (Cell | ConversionError)[] => {
    const reader = new CellReader(timeZone);
    return cells.map((cell) => reader.read(column, parsedImage(imageWriter([source])([cell])).V ?? null));
  };

  const column = columnOf(target);
  const extremes = extremesOf(source, column);
  const converted = extremes.length > 0 ? convert(column, await select(extremes.join(", "))) : [];
  if (converted.some((cell) => cell instanceof ConversionError)) return false;
  const wallClock = wallClockOf(source, column);
  const days = wallClock ? await select(`${wallClock}::DATE - DATE '1970-01-01'`).catch(() => []) : [];
  const inYears = days.map(Number).filter((day) => day >= -719_162 && day < 2_932_897);
  const shift = timeZone === "UTC" ? String : zoneShift(zoneNamed(timeZone) as Zone, inYears);
  const cast = exactCast(source, column, shift);
  const cells = cast === undefined ? undefined : await select(cast).catch(refusedValue);
  if (!cells) return false;

  // A cell would not show the sign of a zero.
  if (target === "float" || target === "double") expect(await select(`(${cast})::VARCHAR`)).not.toContain("-0.0");
  const folded = columnOf(target);
  expect(cells).toEqual(convert(folded, await select(withoutZone("c0", source.sqlType))));
  // The scale of an inferred decimal depends on the order of the values.
  const settled = ({ type, ...others }: SchemaColumn) => ({ ...others, isDecimal: type.startsWith("decimal") });
  expect(settled(column)).toEqual(settled(folded));
  return true;
}

function refusedValue(error: Error): undefined {
  expect(error.message).toMatch(/^(Conversion|Invalid Input|Out of Range) Error/);
}

const TEXT = { sqlType: "VARCHAR", spelling: "text" } as const;
const JSON_TEXT = { sqlType: "VARCHAR", spelling: "json" } as const;

const oneOf = (words: string): fc.Arbitrary<string> => fc.constantFrom(...words.split("|"));
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(""));
const digits = (maxLength: number) => fc.string({ unit: oneOf("0|0|1|5|9|9"), minLength: 1, maxLength, size: "max" });

const WHOLE = fc.oneof(
  digits(3).map((text) => String(BigInt(text))),
  digits(39).map((text) => String(BigInt(text))),
  oneOf("127|128|2147483647|2147483648|9223372036854775807|9223372036854775808|9007199254740993|16777217"),
);
const FRACTION = fc.oneof(oneOf("||.0|.5|.50"), joined(oneOf("."), fc.oneof(digits(3), digits(30))));
const DECIMALS = joined(oneOf("||-"), WHOLE, FRACTION);
const FLOATS = fc.oneof(
  fc.double().map(String),
  fc.float().map((float) => String(Number(float.toPrecision(8)))),
  joined(oneOf("1|-1.5|9.9999|1.234567"), oneOf("e"), oneOf("5|+20|-07|+38|-45|+39|+99|-324|+308")),
  oneOf("NaN|Infinity|-Infinity|-0|-0.0|0.1|0.30000000000000004|0.10000000000000001"),
);
const ODD_NUMBERS = oneOf(" 1|1 |+1|007|1_000|0x10|1e2|1E2|.5|5.|1,5||-|inf|nan|true|١|1\n");

const DAYS = oneOf(
  "2026-03-29|2026-10-25|2026-04-05|2026-10-04|1893-03-31|1893-04-01|1969-12-31|2011-12-30|1582-10-10|0001-01-01|9999-12-31|2024-02-29",
);
const CLOCKS = joined(oneOf("00|01|02|03|23"), oneOf(":00|:06|:29|:30|:59"), oneOf(":00|:31|:32|:59"));
const TIMES = joined(DAYS, oneOf(" |T"), CLOCKS, oneOf("||.5|.999999|.123456000"), oneOf("||Z"));
const ODD_TIMES = oneOf(
  "2026-02-30|0000-01-01|10000-01-01|0044-03-15 (BC)|infinity|-infinity|epoch|2026-3-1|2026-03-01 24:00:00|2026-03-01 23:59:60|2026-03-01 09:15:02.1234567|2026-03-01 09:15:02+02|2026-03-01 09:15| 2026-03-01|2026-03-01Z",
);
const ZONES = oneOf("UTC|Europe/Berlin|Australia/Lord_Howe|Pacific/Apia|America/St_Johns|-03:30");

const mostly = (usual: fc.Arbitrary<string>, odd: fc.Arbitrary<string>) =>
  fc.array(fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: odd, weight: 1 }), { minLength: 1, maxLength: 3 });
const targets = (words: string) => oneOf(words) as fc.Arbitrary<Target>;
const typed = (words: string, spelling: NamedColumn["spelling"]) =>
  oneOf(words).map((sqlType) => ({ sqlType, spelling }));
const EXACT = targets("number|number|tinyint|int|bigint|decimal(5,2)|decimal(2,2)|decimal(38,0)|decimal(38,10)|string");

test.each<[string, fc.Arbitrary<Case>]>([
  [
    "texts as exact numbers",
    fc.record({ source: fc.constant(TEXT), target: EXACT, texts: mostly(DECIMALS, ODD_NUMBERS) }),
  ],
  [
    "JSON as exact numbers",
    fc.record({
      source: fc.constant(JSON_TEXT),
      target: EXACT,
      texts: mostly(DECIMALS, oneOf('NaN|"1"|"a"|true|1e2|[1]')),
    }),
  ],
  [
    "numbers as other numbers",
    fc.record({
      source: typed("TINYINT|BIGINT|UBIGINT|DECIMAL(4,1)|DECIMAL(18,3)|DECIMAL(38,10)|DECIMAL(38,30)", "json"),
      target: EXACT,
      texts: mostly(DECIMALS, DECIMALS),
    }),
  ],
  [
    "floats",
    fc.record({
      source: fc.oneof(fc.constant(JSON_TEXT), typed("FLOAT|DOUBLE", "json")),
      target: targets("float|double"),
      texts: mostly(FLOATS, DECIMALS),
    }),
  ],
  [
    "times",
    fc.record({
      source: fc.oneof(fc.constant(TEXT), typed(`TIMESTAMP|${INSTANT}`, "text")),
      target: targets("timestamp|timestamp|timestamp|string"),
      texts: mostly(TIMES, fc.oneof(ODD_TIMES, DAYS)),
      timeZone: ZONES,
    }),
  ],
  [
    "dates",
    fc.record({
      source: typed("VARCHAR|DATE", "text"),
      target: targets("date"),
      texts: mostly(DAYS, fc.oneof(ODD_TIMES, TIMES)),
    }),
  ],
  [
    "bytes and booleans",
    fc.record({
      source: typed("VARCHAR|BLOB", "text"),
      target: targets("binary|binary|boolean"),
      texts: mostly(oneOf("|AA==|//8A|true|false"), oneOf(`AB==|AA|_-8A|A A=|TRUE|1|${"0a".repeat(12)}`)),
    }),
  ],
])("a cast gives the fold's cells and schema, or gives up: %s", async (_, cases) => {
  const numRuns = Number(process.env.CASTS ?? 300);
  let cast = 0;
  const property = fc.asyncProperty(cases, async (one) => {
    if (await castsAsTheFoldDoes(one)) cast++;
  });
  await fc.assert(property, { seed: 1, numRuns });
  expect(cast).toBeGreaterThan(numRuns / 6);
  expect(cast).toBeLessThan(numRuns);
});

test.each<[Target, string[], string?]>([
  ["decimal(12,2)", ["1.50", "-0.01", "9999999999.99"]],
  ["number", ["1", "123456789012345678901234567890", "0.25"]],
  ["double", ["1", "0.30000000000000004", "1e+15", "1.4285714285714285e+15", "1.7976931348623157e+308", "NaN"]],
  ["float", ["0.1", "1234567", "3.4028235e+38"]],
  [
    "timestamp",
    ["2026-10-25 02:30:00", "2026-03-29 03:00:00", "1880-01-01 00:00:00.5", "2026-03-29T02:30:00Z"],
    "Europe/Berlin",
  ],
])("what a database prints is cast: %s", async (target, texts, timeZone) => {
  const source = target === "timestamp" ? TEXT : JSON_TEXT;
  expect(await castsAsTheFoldDoes({ source, target, texts, timeZone })).toBe(true);
});
