import { createHmac } from "node:crypto";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { hideDefaults } from "../../../src/model/ddl/hide-defaults.js";
import { ExactNumber } from "../../../src/model/values/value.js";
import { Masker } from "../../../src/settings/map/masks.js";
import { placesOf } from "../../support/all-values.js";
import { Lab, ogg } from "../../support/lab.js";
import { Binlog, tablesOf } from "../migrate/binlog.js";
import { alter, insert, labWith, remerge, statement, update, valuesOf } from "../records.js";

const KEY = "a key that nobody guesses";
const hashOf = (text: string) => createHmac("sha256", KEY).update(text).digest("hex");
const HASHED = { source: "SHOP.ITEM", maskColumns: { EMAIL: "hash" } };
const stored = (lab: Lab, ...values: string[]) =>
  placesOf(values, join(lab.folder, ".stagemerge"), join(lab.folder, "lake"));
const stopOf = async (lab: Lab, ...records: object[]) => (await lab.tryLoad(...records)).errors[0];

beforeEach(() => void vi.stubEnv("STAGEMERGE_MASK_KEY", KEY));
afterEach(() => void vi.unstubAllEnvs());

test("no masked value, and not the key, is in any file of the stage or the lake, or in a message", async () => {
  const maskColumns = { ID: "hash", card: "last4", SALARY: "redact" };
  const lab = new Lab({ map: [{ maskColumns, mode: "history" }], onBadRecord: "discard" });
  const row = { ID: "secret-1", CARD: "secret-1234", SALARY: 987654321 };
  await lab.load(
    statement(1, "create table SHOP.ITEM (ID varchar2(20) primary key, CARD varchar2(20), SALARY number(12))"),
    insert(2, row),
    update(3, { ID: "secret-2", SALARY: null }, row),
    ogg("X", 4, { after: row }),
  );
  await remerge(lab);
  expect((await valuesOf(lab)).sort()).toEqual(
    [
      [hashOf("secret-1"), "****1234", "****"],
      [hashOf("secret-2"), "****1234", null],
    ].sort(),
  );
  expect(await stored(lab, "secret", "987654321", KEY)).toEqual([]);
  expect(JSON.stringify(lab.events)).not.toContain("secret");
});

test.each([
  [[10.5, new ExactNumber("10.50"), new ExactNumber("1.05E1"), "10.5"]],
  [[true, 1, "1"]],
  [["2026-03-01 10:00:00", "2026-03-01:10:00:00.000", "2026-03-01T09:00:00Z"]],
])("the spellings of %j have one hash", (spellings) => {
  const masker = new Masker(Buffer.from(KEY), "Europe/Berlin");
  expect(new Set(spellings.map((value) => masker.mask("hash", value))).size).toBe(1);
});

test("a type under `types` says what a value means before it is masked", async () => {
  const lab = labWith({ maskColumns: { BORN: "hash" }, types: { BORN: "date" } });
  await lab.load(insert(1, { ID: 1, BORN: 20513 }), insert(2, { ID: 2, BORN: "2026-03-01" }));
  expect((await lab.rows()).map(({ BORN }) => BORN)).toEqual(Array(2).fill(hashOf("2026-03-01T00:00:00.000000Z")));
});

test("texts that differ have different hashes, and last4 never shows a whole value", () => {
  const masker = new Masker(Buffer.from(KEY), "UTC");
  expect(new Set(["7", "007", "7.0", "7 "].map((value) => masker.mask("hash", value))).size).toBe(4);
  expect(["1234", "12345  ", "a😀😀😀😀"].map((value) => masker.mask("last4", value))).toEqual([
    "****",
    "****2345",
    "****😀😀😀😀",
  ]);
});

test("another key stops the run, and the same one from a file, as an editor saves it, goes on", async () => {
  const lab = labWith(HASHED);
  await lab.load(insert(1, { ID: 1, EMAIL: "a" }));
  vi.stubEnv("STAGEMERGE_MASK_KEY", "another key that is long enough");
  expect((await stopOf(lab, insert(2, { ID: 2, EMAIL: "a" })))?.message).toContain("another key");
  vi.stubEnv("STAGEMERGE_MASK_KEY", "");
  expect((await stopOf(lab, insert(2, { ID: 2, EMAIL: "a" })))?.message).toContain("none is given now");
  writeFileSync(join(lab.folder, "key.txt"), `\uFEFF${KEY}\r\n`, "utf16le");
  vi.stubEnv("STAGEMERGE_MASK_KEY_FILE", join(lab.folder, "key.txt"));
  await expect(lab.load(insert(2, { ID: 2, EMAIL: "a" }))).rejects.toMatchObject({ fix: "Save the file as UTF-8." });
  writeFileSync(join(lab.folder, "key.txt"), `\uFEFF${KEY}\r\n`);
  await lab.load(insert(2, { ID: 2, EMAIL: "a" }));
  expect((await lab.rows()).map(({ EMAIL }) => EMAIL)).toEqual([hashOf("a"), hashOf("a")]);
});

test("without a key, one is made beside the settings, and never a second", async () => {
  vi.stubEnv("STAGEMERGE_MASK_KEY", "");
  const lab = labWith(HASHED);
  await lab.load(insert(1, { ID: 1, EMAIL: "a" }));
  const path = join(lab.folder, "stagemerge.key");
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await stored(lab, readFileSync(path, "utf8").trim())).toEqual([]);
  rmSync(path);
  expect((await stopOf(lab, insert(2, { ID: 2, EMAIL: "a" })))?.message).toContain("none is given now");
});

test.each([
  ["is misspelled", [insert(2, { ID: 2, E_MAIL: "secret" })], "move it to `maskIfPresent`", false],
  ["is renamed by DDL", [alter(2, "rename column EMAIL to CONTACT")], "Add CONTACT to `maskColumns`", true],
  ["is renamed without DDL", [insert(2, { ID: 2, CONTACT: "secret" })], "(CONTACT) to `maskColumns`", true],
])("the run stops if a masked column %s", async (_, records, fix, isLoaded) => {
  const lab = new Lab({ map: [HASHED, {}] });
  await lab.load(isLoaded ? insert(1, { ID: 1, EMAIL: "secret" }) : insert(1, { ID: 1 }, { table: "SHOP.OTHER" }));
  expect((await stopOf(lab, ...records))?.fix).toContain(fix);
  expect(await stored(lab, "secret")).toEqual([]);
});

test("a shadow table gets the masks and the filter of its original", async () => {
  const lab = new Lab({ map: [{ ...HASHED, where: "ID = 1" }, {}] });
  const shadow = { table: "SHOP._ITEM_gho" };
  await lab.load(insert(1, { ID: 1, EMAIL: "secret" }, shadow), insert(2, { ID: 2, EMAIL: "secret" }, shadow));
  expect(await lab.rows("bronze.shop._item_gho")).toEqual([{ ID: "1", EMAIL: hashOf("secret") }]);
});

test("an online schema change keeps the masks, and a rename to a name without them stops the run", async () => {
  const shaping = { where: "id < 3", addColumns: { src: "SOURCE_TABLE()" }, maskColumns: { v: "hash" } } as const;
  const [lab, log] = [new Lab({ map: [{ source: "shop.item", ...shaping }, {}] }), new Binlog()];
  const values = ["secret1", "secret2", "secret3"];
  await lab.load(...log.filled("item", ...values), ...log.filled("_item_gho", ...values));
  await lab.load(...log.rename("item _item_del", "_item_gho item"), log.delete("item", { id: 2 }));
  expect((await tablesOf(lab)).item).toEqual([`1 ${hashOf("secret1")} item`]);
  expect((await stopOf(lab, ...log.rename("item article")))?.message).toContain("their entries differ");
  expect(await stored(lab, "secret")).toEqual([]);
});

test("a mask that is added later takes the loaded values out of the table, for good, and puts it in doubt", async () => {
  const lab = labWith({});
  await lab.load(insert(1, { ID: 1, Email: 42 }));
  lab.settings.map = [HASHED];
  await lab.tryLoad();
  expect(await lab.rows()).toEqual([{ ID: "1" }]);
  await lab.tryLoad(insert(2, { ID: 2, Email: 43 }));
  await remerge(lab);
  expect(await valuesOf(lab)).toEqual([
    ["1", null],
    ["2", hashOf("43")],
  ]);
  expect((await lab.use((stagemerge) => stagemerge.status()))[0]?.state).toBe("untrusted");
});

test("a key column takes only a hash, and only from the start", async () => {
  const lab = labWith({ maskColumns: { ID: "last4" } });
  expect((await stopOf(lab, insert(1, { ID: 1 })))?.message).toContain("would give different rows the same ID");
  lab.settings.map = [{}];
  await lab.load(insert(1, { ID: 1 }));
  lab.settings.map = [{ maskColumns: { ID: "hash" } }];
  const { errors } = await lab.tryLoad(insert(2, { ID: 2 }));
  expect(errors.map(({ fix }) => fix).join()).toContain("a new `target`");
  expect(await valuesOf(lab)).toEqual([["1"]]);
});

test("old rows get a new column's default masked, and it is neither stored nor shown", async () => {
  const lab = labWith({ maskIfPresent: { PIN: "hash", PAY: "hash", CARD: "last4" }, excludeIfPresent: ["NOTE"] });
  const added = "PIN varchar2(9) default 'secret', PAY number(12,2) default 987654321.50, N number(3) default 7";
  await lab.load(insert(1, { ID: 1 }));
  await lab.load(alter(2, `add (${added}, CARD varchar2(20) default 'secret-1234', NOTE clob default 'secret')`));
  await lab.load(insert(3, { ID: 2, PIN: "secret", PAY: 987654321.5, N: 7, CARD: "secret-1234", NOTE: "secret" }));
  const masked = [hashOf("secret"), hashOf("987654321.5"), "7", "****1234"];
  expect(await valuesOf(lab)).toEqual(["1", "2"].map((id) => [id, ...masked]));
  expect(await stored(lab, "secret", "987654321")).toEqual([]);
  expect(JSON.stringify(lab.events)).toMatch(/PIN varchar2\(9\) default hidden, .* default 7/);

  lab.settings.ddl = [{ action: "abort" }];
  const { message } = await stopOf(lab, alter(4, "modify PIN default 'secret'"));
  expect(message).toContain("default hidden");
  expect(await stored(lab, "secret")).toEqual([]);
});

test.each([
  "create table SHOP.ITEM (ID number primary key, PIN varchar2(9) default 'secret')",
  "alter table SHOP.ITEM add PIN varchar2(20) default upper('secret')",
  "alter table SHOP.ITEM add PIN date default 'secret'",
  "alter table SHOP.ITEM add PIN varchar2(9) default 'secret' with what is not understood",
  "alter table SHOP.ITEM modify PIN default on null 'secret'",
])("nor is the default in: %s", async (text) => {
  const lab = labWith({ maskIfPresent: { PIN: "hash" } });
  const { errors } = await lab.tryLoad(insert(1, { ID: 1 }), statement(2, text));
  expect(JSON.stringify([lab.events, errors.map(({ message, fix }) => [message, fix])])).not.toContain("secret");
  expect(await stored(lab, "secret")).toEqual([]);
});

test("nor is a default that gh-ost gives to its copy", async () => {
  const [lab, log] = [labWith({ maskIfPresent: { pin: "hash" } }), new Binlog()];
  await lab.load(log.ddl("item", "CREATE TABLE item (id int PRIMARY KEY)"), log.insert("item", { id: 1 }));
  await lab.load(
    log.ddl("_item_gho", "CREATE TABLE _item_gho LIKE item"),
    log.ddl("_item_gho", "ALTER TABLE _item_gho ADD pin varchar(9) DEFAULT 'secret'"),
  );
  expect(await stored(lab, "secret")).toEqual([]);
});

test.each([
  ["sqlserver", "ADD CONSTRAINT d DEFAULT (N'x') FOR [pin]", "ADD CONSTRAINT d DEFAULT (hidden) FOR [pin]"],
  [
    "postgresql",
    "ALTER pin SET DEFAULT f($$x$$, (1)), ADD n int DEFAULT 1",
    "ALTER pin SET DEFAULT f(hidden, (hidden)), ADD n int DEFAULT 1",
  ],
  [
    "mysql",
    `(pin char(1) DEFAULT "x" COMMENT 'c') DEFAULT KEY_BLOCK_SIZE=8`,
    "(pin char(1) DEFAULT hidden COMMENT 'c') DEFAULT KEY_BLOCK_SIZE=8",
  ],
  ["mysql", "ADD `PIN` blob DEFAULT 0x78", "ADD `PIN` blob DEFAULT hidden"],
  ["oracle", "ADD (pin char DEFAULT 'cut off", "ADD (pin char DEFAULT hidden"],
] as const)("%s's %s loses its default", (dialect, sent, shown) => {
  expect(hideDefaults(sent, dialect, ["pin"])).toBe(shown);
});
