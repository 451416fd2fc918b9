import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { describe, expect, test } from "vitest";
import type { SourceType } from "../../../src/model/change.js";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import { openCsvExport } from "../../../src/sources/exports/csv-export.js";
import type { CsvOptions } from "../../../src/sources/exports/csv-values.js";
import { ogg } from "../../support/lab.js";
import { ITEM, LoadLab } from "./support.js";

describe("CSV as people save it", () => {
  const TYPES: Record<string, SourceType> = {
    ID: "bigint",
    NAME: "string",
    PRICE: "decimal(12,3)",
    MADE: "timestamp",
    RAW: "binary",
  };

  async function read(content: string | Uint8Array, options: CsvOptions = {}): Promise<string> {
    const columnsOf = (header: string[]) => header.map((name) => ({ name, type: TYPES[name] }));
    const expected = {
      names: Object.keys(TYPES),
      required: [],
      columnsOf,
      keysOf: () => ["ID"],
      sentAsText: new Set<string>(),
    };
    const file = await openCsvExport(new LoadLab().file("t.csv", content), expected, options);
    const rows: string[] = [];
    for await (const page of file.read()) rows.push(...page.map(({ values }) => stringifyExact(values)));
    return rows.join("");
  }

  test.each<[string, string, string, CsvOptions?]>([
    ["a BOM, CRLF and blank rows", "\ufeffID,NAME\r\n\r\n1,a\r\n,\r\n2,b", '[1,"a"][2,"b"]'],
    ["title rows", 'sep=;\nItems, 5" disks;;\n\nID;NAME;\n1;a,b;\n', '[1,"a,b"]'],
    ["tabs and a line break in a value", 'ID\tNAME\n1\t"a\r\nb"\n', '[1,"a\\r\\nb"]'],
    [
      "a spool",
      'SQL> select * from t;\n\n"ID","NAME"\n1,"a"\n"ID","NAME"\n2,\n\n2 rows selected.\nSQL> spool off\n',
      '[1,"a"][2,null]',
    ],
    ["spaces after the separators", 'ID, "NAME"\n1, a\n2, " b"\n', '[1,"a"][2," b"]'],
    ["psql's footer", "ID|NAME\n1| a \n(1 row)\n", '[1," a "]'],
    ["decimal commas", "ID;PRICE\n1;1,234\n2;1.234,5\n3;,5\n", "[1,1.234][2,1234.5][3,0.5]"],
    ["thousands", 'ID,PRICE\n1,"1,234"\n2,"1,234.50"\n3,NULL\n', "[1,1234][2,1234.50][3,null]"],
    ["a given decimal mark", "ID;PRICE\n1;1.234\n", "[1,1234]", { decimal: "," }],
    ["leading zeros", "ID,NAME,ZIP\n007,007,01234\n8,8,12345\n", '[7,"007","01234"][8,"8","12345"]'],
    ["named months", "ID,MADE\n1,01-MAR-2026 09.15.02.000001000 PM\n", '[1,"2026-03-01 21:15:02.000001000"]'],
    ["short years", "ID,MADE\n1,01-MAR-26\n2,01-Mar-51\n", '[1,"2026-03-01"][2,"1951-03-01"]', { firstYear: 1950 }],
    [
      "a date order that one value shows",
      "ID,MADE\n1,1/2/2026 12:05 AM\n2,1/13/2026\n",
      '[1,"2026-01-02 00:05:00"][2,"2026-01-13"]',
    ],
    ["dotted dates", "ID,MADE\n1,01.02.2026 09:15\n", '[1,"2026-02-01 09:15:00"]'],
    ["PostgreSQL's empty text", 'ID,NAME\n1,""\n2,\n', '[1,""][2,null]'],
    [
      "quotes after quotes",
      'NAME,ID,NOTE\r\n"a ""b""",1,""\r\n"",2,\r\n,3,"c,d"\r\n',
      '["a \\"b\\"",1,""]["",2,null][null,3,"c,d"]',
    ],
    ["Oracle's NULL", 'ID,NAME\n1,""\n2,"a"\n', '[1,null][2,"a"]', { null: '""' }],
    ["a word for NULL", 'ID,NAME\n1,\\N\n2,\n3,"\\N"\n', '[1,null][2,""][3,"\\\\N"]', { null: "\\N" }],
    ["doubtful lines as rows", "NAME\nNAME\n\n(1 row)\n", '["NAME"][null]["(1 row)"]', { doubtfulLines: "keep" }],
    ["a total that is to be skipped", "ID,PRICE\n1,2\n,2\n", "[1,2]", { doubtfulLines: "skip" }],
    ["a header that is pointed out", "Made,today\nID,NAME\n1,a\n", '[1,"a"]', { headerLine: 2 }],
    ["binary", "ID,RAW\n1,\\x00ff10\n2,AP8Q\n", '[1,"AP8Q"][2,"AP8Q"]'],
  ])("reads %s", async (_, content, rows, options) => {
    expect(await read(content, options)).toBe(rows);
  });

  test.each<[string | Uint8Array, RegExp, string]>([
    ["ID,MADE\n1,01-MAR-26\n", /:2, column MADE, value "01-MAR-26": the year has no century/, "--first-year"],
    ["ID,MADE\n1,01/02/2026\n", /:2, .* 2026-02-01 or 2026-01-02/, "--date-order"],
    ["ID,MADE\n1,31-FEB-2026\n", /:2, .* not a date/, "Fix the value"],
    ["ID;PRICE\n1;1.234\n", /:2, .* 1.234 or 1234/, "--decimal"],
    ['ID,PRICE\n1,1.234\n2,"1,5"\n3,1.5\n', /:2, .* both spellings/, "--decimal"],
    ["ID,NAME\n1.23457E+15,a\n", /:2, .* lost digits/, "spreadsheet"],
    ["ID,NAME\n1,NULL\n", /:2, .* NULL or text/, "--null 'NULL'"],
    ['ID,NAME\n1,"a"\n2,""\n', /:3, .* NULL or an empty text/, "--null"],
    ["ID,RAW\n1,00FF\n", /:2, .* hex or Base64/, "--binary"],
    [
      "ID,ZIP\n1,12345\n",
      /:2, column ZIP, value "12345": CSV has no types, and none is known for ZIP/,
      "{ ZIP: bigint }",
    ],
    ["ID,NAME\n1,a,b\n", /:2: the row has 3 values/, "quote"],
    ['ID,NAME\n1,"a\n', /:2: a quote/, "double its quotes"],
    ["ID,NAME\n1,a\n2 rows selected.\n", /:3: the footer counts 2 rows, but 1/, "again"],
    ["  ID,NAME\n----,----\n   1,a   \n", /:1: this is a padded listing/, "MARKUP CSV"],
    ['Title\r\n\r\nID,NAME\r\n1,"a\r\nb"\r\n\r\nx,c\r\n', /:7, column ID/, "Fix the value"],
    ["1,a\n", /no header/, "with a header"],
    ["1,a\nID,NAME\n2,b\n", /:2: .* line 1 above it may be a header or a row/, "--header-line"],
    ["ID,NAME,PRICE\n1,a,2\n,Total,2\n", /:3: this may be a row or a line without a key/, "--doubtful-lines"],
    ["NAME,PRICE\na,2\nTotal,2\n", /:3: this may be a row or a total/, "--doubtful-lines"],
    ["NAME,PRICE\na,2\n,\n", /:3: this may be a row or an empty line/, "--doubtful-lines"],
    ["NAME\na\n\nb\n", /:3: this may be a row or an empty line/, "--doubtful-lines"],
    ["NAME,NOTE\nNAME,NOTE\n", /:2: this may be a row or a repeated header/, "--doubtful-lines"],
    ["NAME,NOTE\nSQL> quit,\n", /:2: this may be a row or a tool's output/, "--doubtful-lines"],
    [Buffer.from("ID,NAME\n1,ä\n", "latin1"), /:2: the text is not UTF-8/, "iconv"],
  ])("refuses %j", async (content, message, fix) => {
    await expect(read(content)).rejects.toMatchObject({
      message: expect.stringMatching(message),
      fix: expect.stringContaining(fix),
    });
  });
});

describe("snapshot from exports", () => {
  const map = { source: "SHOP.ITEM", keys: ["ID"], types: { ID: "bigint" } };
  const DICTIONARY = `CONTAINER_NAME,SCHEMA_NAME,TABLE_NAME,COLUMN_NAME,DATA_TYPE,KEY_POSITION
PDB1,SHOP,ITEM,ID,NUMBER,1
PDB1,SHOP,ITEM,ZIP,VARCHAR2,
PDB1,SHOP,ITEM,PRICE,NUMBER,
`;

  test.each(["before", "after"])("gives the table that the stream alone would, loaded %s the stream", async (when) => {
    const inserts = [1, 2].map((ID) => ogg("I", ID, { after: { ID, ZIP: "12345", PRICE: 1.5 } }));
    const changes = [
      ogg("U", 3, { before: { ID: 1 }, after: { ID: 3, PRICE: 2.25 } }),
      ogg("U", 4, { after: { ID: 2, ZIP: "00123" } }),
    ];
    const [alone, lab] = [new LoadLab(), new LoadLab()];
    await alone.load(...inserts, ...changes);
    const exports = [lab.file("shop.item.csv", "id;zip;price\n1;12345;1,5\n2;12345;1,5\n")];
    if (when === "after") await lab.load(...changes);
    await lab.snapshot({ exports, dictionary: lab.file("dictionary.csv", DICTIONARY) });
    if (when === "before") await lab.load(...changes);

    const columnsOf = (one: LoadLab) =>
      one.use(async (stagemerge) => new Set((await (await stagemerge.withEngine()).engine.describe(ITEM))?.columns));
    expect(await lab.rows()).toEqual(await alone.rows());
    expect(await columnsOf(lab)).toEqual(await columnsOf(alone));
  });

  test("resumes within a file, and does not append it twice", async () => {
    const lab = new LoadLab({ stage: { maxBytes: "150KB" }, map: { mode: "append" } });
    const exports = [lab.file("SHOP.ITEM.csv", `NAME\n${"same\n".repeat(2500)}`)];
    expect(await lab.snapshotPart(1, { exports })).toMatchObject([{ state: "unfinished" }]);
    expect(await lab.snapshot({ exports })).toMatchObject([{ state: "loaded", rows: 2500 }]);
    expect(await lab.snapshot({ exports })).toMatchObject([{ state: "filled before" }]);
    expect(await lab.rows()).toHaveLength(2500);
  });

  test.each([
    ["WHO,PATH\nann,home\ncy,a|b|c|d\n", ["ann home", "cy a|b|c|d"]],
    ["People\n\nWHO;PATH\nann;a,b,c\n", ["ann a,b,c"]],
    ["WHO\nann\n", ["ann"]],
    ["WHO\nann\na|b\ncy\n", /:3: .* line 1 above it/],
    ["1,ann\n2,bob\n", /:1: this may be the header or a row/],
    ["As of March, final\n\nWHO,PATH\nann,home\n", /:1: this may be the header or a title/],
  ])("without any known name, takes no row for the header: %j", async (content, expected) => {
    const lab = new LoadLab({ map: { mode: "append" } });
    const loading = lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", content)] });
    if (expected instanceof RegExp) return expect(loading).rejects.toThrow(expected);
    await loading;
    expect((await lab.rows()).map(({ WHO, PATH = "" }) => `${WHO} ${PATH}`.trim())).toEqual(expected);
  });

  test("counts and shows the lines that it skips", async () => {
    const lab = new LoadLab({ map });
    await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "Items\nID,NAME\n1,a\n,\nID,NAME\n2,b\n\n(2 rows)\n")] });
    expect(
      lab.events.flatMap((event) => (event.type === "notice" ? event.message.split(".csv:").slice(1) : [])),
    ).toEqual([
      "1: skipped a line above the header",
      "4: skipped an empty line, and 1 more",
      "5: skipped a repeated header",
      "8: skipped a tool's output",
    ]);
    expect(await lab.rows()).toHaveLength(2);
  });

  test("refuses a key that repeats, and stages nothing", async () => {
    const lab = new LoadLab({ map });
    const exports = [lab.file("SHOP.ITEM.csv", "ID,NAME\n1,a\n01,b\n")];
    await expect(lab.snapshot({ exports })).rejects.toThrow(/csv:3: a second row has the key ID = 1/);
    expect(await lab.use((stagemerge) => stagemerge.status())).toEqual([]);
  });

  test("refuses an export that lacks a column of the stream's", async () => {
    const lab = new LoadLab({ map });
    await lab.load(ogg("I", 1, { after: { ID: 3, NAME: "streamed" } }));
    await expect(lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID\n1\n")] })).rejects.toThrow("lacks NAME");
  });

  test("takes another export only to replace, and keeps what the stream has brought", async () => {
    const lab = new LoadLab({ map });
    await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID,NAME\n1,a\n2,b\n")] });
    await lab.load(ogg("I", 1, { after: { ID: 3, NAME: "streamed" } }));
    const exports = [lab.file("SHOP.ITEM.csv", "ID,NAME\n1,changed\n")];
    await expect(lab.snapshot({ exports })).rejects.toMatchObject({ fix: expect.stringContaining("--replace") });
    await lab.snapshot({ exports, replace: [ITEM] });
    expect((await lab.rows()).map(({ NAME }) => NAME)).toEqual(["changed", "streamed"]);
  });

  test("reads a folder of Parquet files exactly, and a zoneless time in timeZone", async () => {
    const lab = new LoadLab({ timeZone: "Europe/Berlin", map: { keys: ["ID"], excludeColumns: ["CARD"] } });
    const folder = join(lab.folder, "SHOP.ITEM");
    mkdirSync(folder);
    const duckdb = await (await DuckDBInstance.create()).connect();
    for (const part of [1, 2]) {
      await duckdb.run(`COPY (SELECT 9007199254740991 + ${part} AS ID, 'x' AS CARD, '\\x00\\xFF'::BLOB AS RAW,
        1234567890123456789012345678.0123456789::DECIMAL(38,10) AS EXACT, TIMESTAMP '2026-07-01 09:15:02.000001' AS WALL,
        TIMESTAMPTZ '2026-07-01 09:15:02+00' AS INSTANT, [1, 2] AS LIST
      ) TO '${folder}/part-${part}.c000.zstd.parquet' (COMPRESSION zstd)`);
    }
    await lab.snapshot({ exports: [folder] });
    expect((await lab.rows())[1]).toEqual({
      ID: "9007199254740993",
      RAW: "AP8=",
      EXACT: "1234567890123456789012345678.0123456789",
      WALL: "2026-07-01T07:15:02.000001Z",
      INSTANT: "2026-07-01T09:15:02.000000Z",
      LIST: "[1,2]",
    });
    expect(await lab.verify({ exports: [folder] })).toMatchObject({ sourceRows: 2, differences: [] });
  });
});

test("an export may leave out an excluded column that the stream has had", async () => {
  const lab = new LoadLab({
    map: [{ source: "SHOP.ITEM", keys: ["ID"], types: { ID: "bigint" }, excludeColumns: ["PIN"] }],
  });
  await lab.load(ogg("U", 1, { after: { ID: 1, PIN: 7 } }));
  await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID,NAME\n2,b\n")] });
  expect((await lab.rows()).at(-1)).toEqual({ ID: "2", NAME: "b" });
});

test("the stream may spell an export's table and columns in another letter case", async () => {
  const lab = new LoadLab({ map: [{ keys: ["ID"], types: { ID: "bigint" } }] });
  await lab.snapshot({ exports: [lab.file("shop.item.csv", "id,name\n1,a\n2,b\n")] });
  await lab.load(ogg("U", 1, { before: { ID: 1 }, after: { ID: 3, NAME: "c" } }));
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  expect((await lab.rows()).map(Object.values)).toEqual([
    ["2", "b"],
    ["3", "c"],
  ]);
});
