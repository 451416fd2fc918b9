import { createHmac } from "node:crypto";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { Binlog, tablesOf } from "../migrate/binlog.js";

const KEY = "a key that nobody guesses";
const hashOf = (text: string) => createHmac("sha256", KEY).update(text).digest("hex");
const DAY = hashOf("2026-03-01T00:00:00.000000Z");
const CREATE = "CREATE TABLE item (id int PRIMARY KEY, born date, pay decimal(10,2), at datetime(6))";
/** 2026-03-01, 10.50 and 09:00 of that day. */
const SENT = { born: 20513, pay: "BBo=", at: 1772355600000000 };
const HASHED = { source: "shop.item", maskColumns: { born: "hash", pay: "hash", at: "hash" } } as const;
const HASHES = `${DAY} ${hashOf("10.5")} ${hashOf("2026-03-01T09:00:00.000000Z")}`;

beforeEach(() => void vi.stubEnv("STAGEMERGE_MASK_KEY", KEY));
afterEach(() => void vi.unstubAllEnvs());

test("hashes are those of the plain values, by the types that DDL had stated at each record's place", async () => {
  const [lab, log] = [new Lab({ map: [HASHED] }), new Binlog()];
  await lab.load(log.ddl("item", CREATE), log.insert("item", { id: 1, ...SENT }));
  const late = log.insert("item", { id: 2, ...SENT });
  await lab.load(log.ddl("item", "ALTER TABLE item MODIFY pay decimal(12,3)"));
  await lab.load(log.insert("item", { id: 3, ...SENT, pay: "KQQ=" }), late);
  expect((await tablesOf(lab)).item).toEqual([1, 2, 3].map((id) => `${id} ${HASHES}`));
});

test("expressions read the plain values, also of a table that took its name by a rename", async () => {
  const shaping = { where: "born > '2000-01-01' AND pay > 10", addColumns: { text: "pay || ' on ' || born" } };
  const [lab, log] = [new Lab({ map: [shaping] }), new Binlog()];
  await lab.load(log.ddl("item", CREATE), log.insert("item", { id: 1, ...SENT, born: 1 }));
  await lab.load(...log.rename("item article"), log.insert("article", { id: 2, ...SENT }));
  expect(await lab.rows("bronze.shop.article")).toMatchObject([{ id: "2", pay: "10.5", text: "10.5 on 2026-03-01" }]);
});

test.each([0, 1])("a mask that is added to a table of %i rows knows the types too", async (count) => {
  const [lab, log] = [new Lab(), new Binlog()];
  await lab.load(
    log.ddl("item", CREATE),
    ...Array.from({ length: count }, () => log.insert("item", { id: 1, ...SENT })),
  );
  lab.settings.map = [HASHED];
  await lab.tryLoad(log.update("item", { id: 1, ...SENT }));
  expect(await lab.rows()).toMatchObject([{ born: DAY, pay: hashOf("10.5") }]);
});

test("types that come after the rows put the table in doubt", async () => {
  const [lab, log] = [new Lab({ map: [HASHED] }), new Binlog()];
  const create = log.ddl("item", CREATE);
  lab.settings.map = [{ ...HASHED, keys: ["id"] }];
  await lab.load(log.insert("item", { id: 1, ...SENT }));
  await lab.tryLoad(create);
  expect((await lab.use((stagemerge) => stagemerge.status()))[0]?.state).toBe("untrusted");
});

test("a value that its declared type cannot read is not hashed as it is", async () => {
  const lab = new Lab({ map: [{ ...HASHED, keys: ["id"], types: { pay: "decimal(10,2)" } }] });
  const { errors } = await lab.tryLoad(new Binlog().insert("item", { id: 1, ...SENT }));
  expect(errors[0]?.message).toContain("Base64");
});

test("after an export, a count or Base64 of an unknown unit stops the run, and a declared one gets the export's hash", async () => {
  const entry = { source: "shop.item", keys: ["id"], maskColumns: { born: "hash", pay: "hash" } } as const;
  const types = { id: "bigint", born: "date", pay: "decimal(10,2)" };
  const [lab, log] = [new Lab({ map: [{ ...entry, types }] }), new Binlog()];
  const exports = [lab.write(["id,born,pay", "1,2026-03-01,10.50"], "shop.item.csv")];
  await lab.use((stagemerge) => stagemerge.snapshot({ exports }));
  lab.settings.map = [entry];
  const stopAt = async (row: object) => (await lab.tryLoad(log.insert("item", row))).errors[0]?.message;
  expect(await stopAt({ id: 2, born: SENT.born, pay: null })).toContain("a count of an unknown unit");
  lab.settings.map = [{ ...entry, types: { born: "date" } }];
  expect(await stopAt({ id: 2, born: SENT.born, pay: SENT.pay })).toContain("in Base64");
  await lab.load(log.insert("item", { id: 2, born: SENT.born, pay: "10.50" }));
  const [loaded, streamed] = await lab.rows();
  expect(streamed).toEqual({ ...loaded, id: "2" });
});

describe("where nothing has stated a masked column's type", () => {
  const entry = { source: "shop.item", keys: ["id"], maskColumns: { value: "hash" } } as const;
  const debezium = (value: unknown) => new Binlog().insert("item", { id: 2, value });
  const goldenGate = (value: unknown) => ogg("I", 1, { table: "shop.item", after: { id: 2, value } });
  const statusOf = (lab: Lab) => lab.use((stagemerge) => stagemerge.status());

  /** The type is declared for the load alone, as if the export had stated it. */
  async function load(lab: Lab, text: string, type?: string): Promise<void> {
    const exports = [lab.write(["id,value", `1,${text}`], "shop.item.csv")];
    lab.settings.map = [{ ...entry, types: { id: "bigint", ...(type && { value: type }) } }];
    const { errors } = await lab.use((stagemerge) => stagemerge.snapshot({ exports }));
    lab.settings.map = [entry];
    if (errors[0]) throw errors[0];
  }

  test("a CSV file's date is not hashed as the text that the table has", async () => {
    const lab = new Lab({ map: [entry] });
    await lab.load(debezium(SENT.born));
    await expect(load(lab, "2026-03-01")).rejects.toThrow("none is known for value");
  });

  test.each([
    ["date", "2026-03-01", debezium(SENT.born), "untrusted"],
    ["decimal(10,2)", "10.5", debezium(SENT.pay), "untrusted"],
    ["decimal(10,2)", "10.5", debezium("10.50"), "untrusted"],
    ["decimal(10,2)", "10.5", goldenGate("10.50"), "untrusted"],
    ["decimal(10,2)", "7", debezium(7), "merged"],
    ["string", "10.5", goldenGate("10.50"), "merged"],
  ])("an export's %s %s shows whether the stream's hash was right (%#)", async (type, text, record, state) => {
    const lab = new Lab({ map: [entry] });
    await lab.load(record);
    await load(lab, text, type).catch(() => {});
    expect(await lab.rows()).toHaveLength(2);
    expect(await statusOf(lab)).toMatchObject([{ state }]);
  });

  test.each([
    ["decimal(10,2)", ".50", "0.5"],
    ["double", "1.0E3", "1000"],
    ["string", "10.50", "10.50"],
  ])("after an export's %s, GoldenGate's text %s is hashed as %s", async (type, text, plain) => {
    const lab = new Lab({ map: [entry] });
    await load(lab, plain, type);
    await lab.load(goldenGate(text));
    expect((await lab.rows()).map(({ value }) => value)).toEqual([hashOf(plain), hashOf(plain)]);
  });
});
