import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matchesTable, patternsOverlap } from "../../../src/settings/map/table-pattern.js";
import { Lab, ogg } from "../../support/lab.js";
import { read, refusalOf, routeOf } from "./support.js";

const FILE = `REPLICAT r
MAP shop.log, TARGET lake.log, INSERTALLRECORDS, COLMAP (USEDEFAULTS, optype = @GETENV ('GGHEADER', 'OPTYPE'));
GETTRUNCATES
MAP shop.*, TARGET lake.*;
MAP pdb1.shop.item, TARGET lake.item, KEYCOLS (id, cost), COLMAP (USEDEFAULTS, cost = price);
IGNORETRUNCATES
INSERTALLRECORDS
MAP hr.*, TARGET lake.hr_*;
MAPEXCLUDE shop.tmp_?
`;

describe("MAP", () => {
  test.each([
    ["*.*, TARGET *.*", "SHOP.ITEM", "bronze.shop.item"],
    ["*.*, TARGET silver.*.*", "SHOP.ITEM", "silver.shop.item"],
    ["*.*, TARGET lake.bronze.*", "PDB1.SHOP.ITEM", "lake.bronze.item"],
    ["pdb1.*.*, TARGET *.*", "PDB2.SHOP.ITEM", undefined],
    ["shop.item, TARGET goods", "SHOP.ITEM", "bronze.default.goods"],
    ["a.t_*, TARGET b.t_*", "A.T_X", "bronze.b.t_t_x"],
    ['"Shop"."Order Line", TARGET lake.line$', "Shop.Order Line", "bronze.lake.line_"],
  ])("%s sends %s to %s", async (map, table, target) => {
    expect(routeOf(await read(`MAP ${map};`), table)?.target).toBe(target);
  });

  test("options and the switches above it make its rule; a named table beats a wildcard", async () => {
    const settings = await read(FILE);
    const ruleOf = (table: string) => routeOf(settings, table)?.rule;
    expect(ruleOf("SHOP.LOG")).toMatchObject({ mode: "append", truncates: "ignore", renameColumns: {} });
    expect(ruleOf("SHOP.CART")).toMatchObject({ mode: "mirror", truncates: "apply" });
    expect(ruleOf("SHOP.ITEM")).toMatchObject({ keys: ["id", "price"], renameColumns: { price: "cost" } });
    expect(ruleOf("HR.JOB")).toMatchObject({ mode: "append", truncates: "ignore" });
    expect([ruleOf("SHOP.TMP_1"), ruleOf("OTHER.ITEM")]).toEqual([undefined, undefined]);
  });

  test("schemas and containers are excluded, and a MAP for exceptions takes no rows", async () => {
    const settings = await read(`SCHEMAEXCLUDE tmp*\nCATALOGEXCLUDE pdb2
MAP *.*, TARGET *.*, MAPEXCEPTION (TARGET gg.errors, COLMAP (E = @GETENV ('LASTERR', 'DBERRNUM')));
MAP shop.item, TARGET gg.errors, COLMAP (E = @GETENV ('LASTERR', 'DBERRNUM')), EXCEPTIONSONLY;`);
    const targets = ["PDB1.SHOP.ITEM", "PDB2.SHOP.ITEM", "TMP1.ITEM"].map((table) => routeOf(settings, table)?.target);
    expect(targets).toEqual(["bronze.shop.item", undefined, undefined]);
    expect(settings.notices).toEqual([expect.stringContaining("MAPEXCEPTION, EXCEPTIONSONLY")]);
  });

  test("renames, keys and truncates reach the table", async () => {
    const lab = new Lab({ replicat: "r.prm" });
    lab.write([FILE], "r.prm");
    const insert = (pos: number, PRICE: number) => ogg("I", pos, { after: { ID: 1, PRICE } });
    await lab.load(insert(1, 4), ogg("T", 2), insert(3, 5), insert(4, 6));
    expect(await lab.rows("bronze.lake.item")).toEqual([
      { ID: "1", cost: "5" },
      { ID: "1", cost: "6" },
    ]);
  });

  test("two patterns overlap exactly if some name matches both", () => {
    const pattern = fc.string({ unit: fc.constantFrom("a", "b", "*", "?"), minLength: 1, maxLength: 3 });
    const names = Array.from({ length: 127 }, (_, n) =>
      (n + 1)
        .toString(2)
        .slice(1)
        .replace(/./g, (bit) => "ab"[+bit] ?? ""),
    );
    fc.assert(
      fc.property(pattern, pattern, (a, b) => {
        const shared = names.some((name) => [a, b].every((part) => matchesTable(`s.${part}`, { schema: "s", name })));
        expect(patternsOverlap(`s.${a}`, `s.${b}`)).toBe(shared);
      }),
      { numRuns: 500 },
    );
  });
});

test.each<[string, (text: string) => string]>([
  ["Windows line ends and a byte order mark", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["lone carriage returns", (text) => text.replaceAll("\n", "\r")],
  ["lower case", (text) => text.toLowerCase()],
  ["tabs and no-break spaces", (text) => text.replaceAll(" ", "\t\u00a0")],
  ["no spaces", (text) => text.replace(/ ?([,(=]) ?/g, "$1")],
  ["wrapped lines", (text) => text.replaceAll(", T", ",\n  T").replace("MAPEXCLUDE", "MAPEXCLUDE & -- on\n\n")],
  ["switches that share a line", (text) => text.replace("GETTRUNCATES", "GETINSERTS GETTRUNCATES, GETUPDATEBEFORES")],
  ["comments", (text) => `COMMENT it's; on\n${text.replaceAll("\n", "-- it's (a; MAP) &\n")}`],
  ["semicolons after everything", (text) => text.replaceAll("\n", ";")],
])("a file with %s gives the same rules", async (_, save) => {
  expect((await read(save(FILE))).map).toEqual((await read(FILE)).map);
});

test.each([
  ["MAP a.b, TARGET c.d,\n SQLEXEC (SPNAME p);", "r.prm:3: SQLEXEC would change the data"],
  ["CUSEREXIT x.so f", "r.prm:2: CUSEREXIT would change the data"],
  ["MAP a.b, TARGET c.d, FILTER (RAISEERROR 1, n > 1);", "r.prm:2: RAISEERROR would change the data"],
  ["MAP a.b, TARGET c.d, COLMAP (n = m, N = 1);", "r.prm:2: COLMAP fills N twice"],
  ["MAP a.b, TARGET c.d, COLSEXCEPT (m), COLMAP (USEDEFAULTS, n = m);", "COLMAP maps m, which COLS or COLSEXCEPT"],
  ["INSERTUPDATES\nMAP a.b, TARGET c.d;", "r.prm:3: INSERTUPDATES gives one key several rows"],
  ["INSERTDELETES\nUPDATEDELETES\nUPDATEINSERTS\nMAP a.b, TARGET c.d;", "are both in force"],
  ["ALLOWDUPTARGETMAP\nMAP a.b, TARGET c.d;\nMAP a.b, TARGET c.d, KEYCOLS (k);", "r.prm:4: this MAP repeats"],
  ["MAP a.b, TARGET c.d\nMAP e.f, TARGET g.h;", "r.prm:3: found MAP where a supported option or the MAP's ;"],
  ["MAP a.x*, TARGET c.*;\nMAP a.*y, TARGET d.*;", "r.prm:3: this MAP and the one at r.prm:2 have two targets"],
  ["MAP “a”.b, TARGET c.d;", "r.prm:2: found “a”.b where SCHEMA.TABLE"],
  ["GETTRUNCATE", "r.prm:2: GETTRUNCATE is not known"],
  ["GROUPTRANSOPS 10 &\nGETTRUNCATES", "r.prm:3: GROUPTRANSOPS runs on into another parameter"],
  ["EXTRACT e", "r.prm:2: this is an Extract's file"],
  ["DDL INCLUDE ALL INSTRCOMMENTS 'x'", "r.prm:2: found INSTRCOMMENTS where a supported option of DDL INCLUDE"],
  ["DDL INCLUDE ALL EVENTACTIONS (SHELL 'x')", "r.prm:2: found SHELL where one of REPORT"],
  ["DDL\nDDL", "r.prm:3: a file can have only one DDL"],
  ["GETTRUNCATES", "r.prm has no MAP"],
])("refuses %j", async (lines, message) => {
  expect(await refusalOf(`REPLICAT r\n${lines}`)).toContain(message);
});

test("all faults are reported at once, also within one MAP", async () => {
  const refusal = await refusalOf(`TRIMSPACES
INCLUDE lost.mac
MAP a.b, TARGET c.d, SQLEXEC (ID q, QUERY 'select 1'),
  COLMAP (x = @GETVAL (q.x), y = 1,
    z = @GETENV ('LAG', 'SEC')),
  FILTER (@BINTOHEX (n) > 1);
GETTRUNCATE`);
  expect(refusal.match(/^r\.prm:\d+/gm)).toEqual([1, 2, 3, 4, 5, 6, 7].map((line) => `r.prm:${line}`));
});

test("a file in another encoding is refused", async () => {
  expect(await refusalOf(Buffer.from(FILE, "utf16le"))).toContain("saved as UTF-8");
});

test("what does not affect data is one notice, without arguments", async () => {
  const harmless = `USERID gg, PASSWORD "hunter2;("\nDISCARDFILE ./r.dsc, PURGE\nReportCount Every 1 Minutes, Rate\n`;
  expect((await read(harmless + FILE)).notices).toEqual([
    "r.prm: skipped, as not affecting data: USERID, DISCARDFILE, REPORTCOUNT",
  ]);
  expect((await read(`BATCHSQL\n  BATCHTRANSOPS 1000\n${FILE}`)).notices).toEqual([
    "r.prm: skipped, as not affecting data: BATCHSQL, BATCHTRANSOPS",
  ]);
  expect((await read(`${FILE}MAP shop.tmp_1, TARGET lake.*;`)).notices).toEqual([
    "r.prm:10: shop.tmp_1 is not taken, since a MAPEXCLUDE covers it",
  ]);
});

test.each([
  "USERID gg, PASSWORD\nhunter2",
  "USERID gg, PASSWORD a;hunter2",
  "MAP a.b, TARGET c.d\nUSERID gg, PASSWORD hunter2",
  "PASSWORD=hunter2",
  "USERID gg,\nPASSWORD\nhunter2;hunter2",
  "MAP a.b, TARGET c.d, SQLEXEC (QUERY 'connect gg/hunter2')\nUSERID gg, PASSWORD hunter2",
  "SQLEXEC 'connect gg/hunter2'",
])("the refusal of %j shows no password", async (lines) => {
  const refusal = await refusalOf(lines);
  expect(refusal).toMatch(/^r\.prm:\d/);
  expect(refusal).not.toMatch(/hunter2/i);
});

describe("the user's own settings", () => {
  test("a map rule adds to the MAP of its tables, and wins where it is written", async () => {
    const settings = await read(FILE, {
      map: [
        { source: "SHOP.ITEM", types: { PRICE: "decimal(12,2)" }, renameColumns: { A: "B" } },
        { source: "*.C*", mode: "history", target: "gold.*" },
      ],
    });
    expect(routeOf(settings, "SHOP.ITEM")).toMatchObject({
      target: "bronze.lake.item",
      rule: {
        keys: ["id", "price"],
        types: { PRICE: { type: "decimal(12,2)" } },
        renameColumns: { price: "cost", A: "B" },
      },
    });
    expect(routeOf(settings, "SHOP.CART")).toMatchObject({
      target: "bronze.gold.cart",
      rule: { mode: "history", truncates: "apply" },
    });
    expect(routeOf(settings, "SHOP.USER")?.rule.mode).toBe("mirror");
    expect(routeOf(settings, "OTHER.CART")).toBeUndefined();
  });

  test("truncates and ddl win", async () => {
    const settings = await read(FILE, { truncates: "apply", ddl: "stop" });
    expect(routeOf(settings, "HR.JOB")?.rule.truncates).toBe("apply");
    expect(settings.ddl).toEqual([{ action: "stop" }]);
  });

  test("a rule that no MAP covers, or that covers one in part, is refused", async () => {
    expect(await refusalOf(FILE, { map: { source: "SHOPP.ITEM" } })).toContain("which no MAP of the Replicat takes");
    expect(await refusalOf("MAP a.x*, TARGET b.*;", { map: { source: "a.*y" } })).toContain("overlaps only in part");
  });
});

test("a MAP's threads and error handling are passed over, and what follows them is read", async () => {
  const settings = await read("MAP a.b, TARGET c.d, THREADRANGE (1-3, ID), REPERROR (1403, DISCARD), KEYCOLS (ID);");
  expect(routeOf(settings, "A.B")?.rule.keys).toEqual(["ID"]);
  expect(settings.notices.join()).toContain("THREADRANGE, REPERROR");
});
