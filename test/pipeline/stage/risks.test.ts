import { expect, test } from "vitest";
import type { Lab } from "../../support/lab.js";
import { insert, keyed, postgres, sent } from "../order/records.js";
import { labWith, mysqlAlter, mysqlInsert, mysqlStatement } from "../records.js";

const risksOf = (lab: Lab) => lab.use(async (stagemerge) => (await stagemerge.status()).flatMap(({ risks }) => risks));
const told = (lab: Lab) => lab.events.filter(({ message }) => message?.includes("may differ from its source"));

test("a MySQL foreign key that cascades is named once, and in status until it is dropped", async () => {
  const lab = keyed();
  const create =
    "CREATE TABLE IF NOT EXISTS `shop`.`item` (id int PRIMARY KEY, v int COMMENT 'ON DELETE CASCADE', " +
    "FOREIGN KEY (v) REFERENCES a (id) ON DELETE RESTRICT, CONSTRAINT `f` FOREIGN KEY (v) REFERENCES b (id) on delete cascade)";
  await lab.load(mysqlStatement(1, create), mysqlInsert(2, { id: 1 }), mysqlStatement(1, create));
  expect(told(lab)).toHaveLength(1);
  await lab.load(mysqlAlter(3, "ADD FOREIGN KEY (v) REFERENCES c (id) ON UPDATE SET NULL"));
  expect(await risksOf(lab)).toEqual([
    expect.stringContaining("key f has ON DELETE CASCADE"),
    expect.stringContaining("key to c has ON UPDATE SET NULL"),
  ]);
  await lab.load(mysqlAlter(4, "DROP FOREIGN KEY f"));
  expect(await risksOf(lab)).toHaveLength(1);
});

test("a LOB placeholder in an insert of Oracle is named, and one in PostgreSQL's key change is not", async () => {
  const row = insert(1, "__debezium_unavailable_value");
  const [oracle, other] = [keyed(), keyed()];
  await oracle.load({ ...row, source: { connector: "oracle", schema: "SHOP", table: "ITEM", scn: "1" } });
  await other.load(postgres(row, 1, [1, 2]));
  expect([await risksOf(oracle), await risksOf(other)]).toEqual([[expect.stringContaining("lob.enabled=true")], []]);
});

test.each([
  ["item_2026_01", 1],
  ["item_p3", 1],
  ["item_price", 0],
])("changes of %s beside a loaded table that gets none", async (table, count) => {
  const lab = keyed({ source: "shop.item", types: { id: "int" } });
  const exports = [lab.write(["id,v", "1,a"], "shop.item.csv")];
  expect((await lab.use((stagemerge) => stagemerge.snapshot({ exports }))).errors).toEqual([]);
  await lab.load(postgres(insert(2, "b"), 1, [1, 2], { table }));
  expect(await risksOf(lab)).toEqual(Array(count).fill(expect.stringContaining("publish.via.partition.root")));
});

test.each([
  [{}, 1],
  [{ transaction: { id: "7:2", total_order: 1 } }, 0],
])("a restart among the rows of a COPY into a table without a key, with %j", async (numbering, count) => {
  const lab = labWith({ mode: "append" });
  const row = { ...postgres(insert(1, "a"), 1, [1, 2]), ...numbering };
  await lab.load(...sent(1, [row]), ...sent(60, [row]));
  expect(await risksOf(lab)).toEqual(Array(count).fill(expect.stringContaining("provide.transaction.metadata")));
});

test.each([
  { hasTimes: false, rows: 3, risks: [expect.stringContaining("add ts_us")] },
  { hasTimes: true, rows: 4, risks: [] },
])("equal unwrapped rows of one COPY in two files, with ts_us: $hasTimes", async ({ hasTimes, rows, risks }) => {
  const lab = labWith({ mode: "append" });
  const row = { id: 1, __op: "c", __deleted: "false", __schema: "shop", __table: "item", __lsn: 7 };
  const nth = (n: number) => (hasTimes ? { ...row, __ts_us: 1_767_225_600_000_000 + n } : row);
  await lab.load({ ...nth(0), id: 0 }, nth(1));
  await lab.load(nth(2), nth(3));
  expect(await risksOf(lab)).toEqual(risks);
  expect(await lab.rows()).toHaveLength(rows);
});
