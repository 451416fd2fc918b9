import type { CapturedTable } from "./capture.js";
import type { Database, Session } from "./database.js";
import type { Round } from "./round.js";

/** Small tables beside a seed's own, and something that happens to them as a whole. `$` stands for the schema. */
export interface SideTables {
  kind: string;
  dialects: Round["dialect"][];
  /** Those that exist in the end. Each has the columns `id` and `ref`. */
  tables: string[];
  create: string[];
  change: string[];
  /** Those whose rows the records cannot give. They may differ if `status` says so. */
  doubtful?: string[];
  /** Those that change with no sign in the records. */
  unseen?: string[];
  /** Those that the map takes too, and that are gone in the end. */
  former?: string[];
}

const BOTH: Round["dialect"][] = ["postgresql", "mysql"];

const create = (name: string, reference = "", options = ""): string =>
  `CREATE TABLE $.${name} (id integer PRIMARY KEY, ref integer${reference}) ${options}`;
const insert = (name: string, ...ids: number[]): string =>
  `INSERT INTO $.${name} VALUES ${ids.map((id) => `(${id}, ${id % 10})`)}`;
const filled = (name: string, ...ids: number[]): string[] => [create(name), insert(name, ...ids)];

const foreignKey = (action: string): string => `FOREIGN KEY (ref) REFERENCES $.parent (id) ${action}`;
const PARENT = filled("parent", 1, 2, 3, 4);
const CHILDREN = insert("child", 11, 12, 13, 14);
const CASCADES: [when: string, create: string[], change: string[]][] = [
  ["on delete", [create("child", `, ${foreignKey("ON DELETE CASCADE")}`)], ["DELETE FROM $.parent WHERE id = 1"]],
  ["on update", [create("child", `, ${foreignKey("ON UPDATE CASCADE")}`)], ["UPDATE $.parent SET id = 9 WHERE id = 1"]],
  [
    "added later",
    [create("child")],
    [`ALTER TABLE $.child ADD ${foreignKey("ON DELETE SET NULL")}`, "DELETE FROM $.parent WHERE id = 1"],
  ],
];

const MYSQL_PARTITIONS = [
  create(
    "sale",
    "",
    "PARTITION BY RANGE (id) (PARTITION p1 VALUES LESS THAN (10), PARTITION p2 VALUES LESS THAN (20))",
  ),
  insert("sale", 1, 2, 11, 12),
];
const postgresPartition = (tens: number): string =>
  `CREATE TABLE $.sale_p${tens} PARTITION OF $.sale FOR VALUES FROM (${tens * 10}) TO (${tens * 10 + 10})`;
const ACROSS_PARTITIONS = ["UPDATE $.sale SET id = 15 WHERE id = 1", "DELETE FROM $.sale WHERE id = 11"];

/** The table before an online schema change, which renames `old` to `ref`. */
const UNCHANGED = ["CREATE TABLE $.live (id integer PRIMARY KEY, old integer)", insert("live", 1, 2, 3)];

/** The statements of gh-ost. The application goes on writing while it copies. */
const GH_OST = [
  ...["_live_ghc", "_live_gho"].map((name) => `DROP TABLE IF EXISTS $.${name}`),
  ...filled("_live_ghc", 1),
  "CREATE TABLE $._live_gho LIKE $.live",
  "ALTER TABLE $._live_gho CHANGE old ref bigint",
  "INSERT IGNORE INTO $._live_gho SELECT * FROM $.live",
  ...["live", "_live_gho"].map((name) => `DELETE FROM $.${name} WHERE id = 2`),
  create("_live_del"),
  "DROP TABLE IF EXISTS $._live_del",
  "RENAME TABLE $.live TO $._live_del, $._live_gho TO $.live",
  ...["_live_ghc", "_live_del"].map((name) => `DROP TABLE IF EXISTS $.${name}`),
  insert("live", 6),
];

/** The statements of pt-online-schema-change, whose triggers keep the copy up to date. */
const PT_OSC = [
  "CREATE TABLE $._live_new (id integer NOT NULL, old integer, PRIMARY KEY (id))",
  "ALTER TABLE $._live_new CHANGE old ref bigint",
  "CREATE TRIGGER $.pt_ins AFTER INSERT ON $.live FOR EACH ROW REPLACE INTO $._live_new VALUES (NEW.id, NEW.old)",
  "INSERT LOW_PRIORITY IGNORE INTO $._live_new SELECT * FROM $.live",
  insert("live", 4),
  "RENAME TABLE $.live TO $._live_old, $._live_new TO $.live",
  "DROP TABLE IF EXISTS $._live_old",
  insert("live", 6),
];

const LIVE = { tables: ["live"], create: filled("live", 1, 2, 3) };
const RENAME = { tables: ["later"], create: filled("earlier", 1, 2, 3) };
const TO_LATER = [
  "ALTER TABLE $.earlier RENAME TO $.later",
  "UPDATE $.later SET ref = 0 WHERE id = 1",
  insert("later", 4),
];
const ROTATION = ["RENAME TABLE $.live TO $.old", "CREATE TABLE $.live LIKE $.old", insert("live", 3, 6)];

const MIGRATIONS: Omit<SideTables, "dialects">[] = [
  { kind: "table renamed", ...RENAME, change: TO_LATER, former: ["earlier"] },
  { kind: "unmapped table renamed", ...RENAME, change: TO_LATER, doubtful: ["later"] },
  { kind: "table renamed away and created again", ...LIVE, tables: ["live", "old"], change: ROTATION },
  { kind: "table renamed out of the map and created again", ...LIVE, change: ROTATION },
  {
    kind: "table dropped and created again",
    ...LIVE,
    create: [
      "CREATE TABLE $.live (code char(1) PRIMARY KEY, ref date)",
      "INSERT INTO $.live VALUES ('a', '2026-03-01')",
    ],
    change: ["DROP TABLE $.live", ...filled("live", 3, 6)],
  },
  {
    kind: "table created again from a query",
    ...LIVE,
    tables: ["live", "other"],
    change: [...filled("other", 5, 6), "DROP TABLE $.live", `${create("live")} AS SELECT * FROM $.other`],
  },
  {
    kind: "tables swapped",
    tables: ["live", "shadow"],
    create: [...filled("live", 1, 2, 3), ...filled("shadow", 3, 4, 5)],
    change: ["RENAME TABLE $.live TO $.spare, $.shadow TO $.live, $.spare TO $.shadow", insert("live", 6)],
  },
  {
    kind: "table replaced by an unmapped copy",
    ...LIVE,
    change: [...filled("copy", 2, 3, 4), "RENAME TABLE $.live TO $.old, $.copy TO $.live", insert("live", 6)],
    doubtful: ["live"],
  },
  ...Object.entries({ "gh-ost": GH_OST, "pt-online-schema-change": PT_OSC }).flatMap(([kind, change]) => [
    { kind, tables: ["live"], create: UNCHANGED, change, former: ["_live_*"] },
    { kind: `${kind}, its tables unmapped`, tables: ["live"], create: UNCHANGED, change },
  ]),
];

export const SIDE_TABLES: SideTables[] = [
  {
    kind: "table names in other scripts",
    dialects: BOTH,
    tables: ["注文", "明細", "заказ"],
    create: [...filled("注文", 1, 2, 3), ...filled("明細", 2, 3, 4), ...filled("заказ", 5, 6)],
    change: ["DELETE FROM $.注文 WHERE id = 2", "UPDATE $.明細 SET ref = 0", insert("заказ", 1)],
  },
  ...MIGRATIONS.map((migration) => ({ dialects: ["mysql" as const], ...migration })),
  {
    kind: "changes that are not logged",
    dialects: ["mysql"],
    tables: ["live"],
    create: filled("live", 1, 2, 3, 4),
    change: [
      "SET sql_log_bin = 0",
      ...[insert("live", 5), "UPDATE $.live SET ref = 0 WHERE id = 1", "DELETE FROM $.live WHERE id = 2"],
      "SET sql_log_bin = 1",
      insert("live", 6),
    ],
    unseen: ["live"],
  },
  {
    kind: "DETACH PARTITION",
    dialects: ["postgresql"],
    tables: ["sale"],
    create: [
      create("sale", "", "PARTITION BY RANGE (id)"),
      ...[0, 1].map(postgresPartition),
      insert("sale", 1, 2, 11, 12),
    ],
    change: ["ALTER TABLE $.sale DETACH PARTITION $.sale_p0", insert("sale", 13)],
    unseen: ["sale"],
  },
  ...CASCADES.flatMap(([when, child, change]) =>
    BOTH.map((dialect) => ({
      kind: `cascade ${when}, ${dialect}`,
      dialects: [dialect],
      tables: ["parent", "child"],
      create: [...PARENT, ...child, CHILDREN],
      change,
      doubtful: dialect === "mysql" ? ["child"] : [],
    })),
  ),
  {
    kind: "partitions, postgresql",
    dialects: ["postgresql"],
    tables: ["sale"],
    create: [create("sale", "", "PARTITION BY RANGE (id)"), ...[0, 1].map(postgresPartition), insert("sale", 1, 2, 11)],
    change: [...ACROSS_PARTITIONS, postgresPartition(2), insert("sale_p2", 21)],
  },
  {
    kind: "partitions, mysql",
    dialects: ["mysql"],
    tables: ["sale"],
    create: MYSQL_PARTITIONS,
    change: [
      ...ACROSS_PARTITIONS,
      "ALTER TABLE $.sale ADD PARTITION (PARTITION p3 VALUES LESS THAN (30))",
      insert("sale", 21),
    ],
  },
  ...["DROP", "TRUNCATE"].map((verb) => ({
    kind: `${verb} PARTITION`,
    dialects: ["mysql" as const],
    tables: ["sale"],
    create: MYSQL_PARTITIONS,
    change: [`ALTER TABLE $.sale ${verb} PARTITION p1`, insert("sale", 13)],
    doubtful: ["sale"],
  })),
  {
    kind: "EXCHANGE PARTITION",
    dialects: ["mysql"],
    tables: ["sale", "archive"],
    create: [...MYSQL_PARTITIONS, ...filled("archive", 5, 6)],
    change: ["ALTER TABLE $.sale EXCHANGE PARTITION p1 WITH TABLE $.archive"],
    doubtful: ["sale", "archive"],
  },
];

export async function runIn(schema: string, { run }: Session, statements: string[] = []): Promise<void> {
  for (const sql of statements) await run(sql.replaceAll("$", schema));
}

export async function captureSideTables(
  database: Database,
  schema: string,
  { tables, doubtful, unseen }: SideTables,
): Promise<CapturedTable[]> {
  const type = { sql: "integer", family: "number" as const, values: [] };
  const columns = ["id", "ref"].map((name) => ({ name, sql: type.sql, family: type.family }));
  const cells = columns.map(({ name }) => `${database.read(name, type)} AS ${name}`);
  const captured: CapturedTable[] = [];
  for (const name of tables) {
    const rows = await database.sessions[0].rows(`SELECT ${cells} FROM ${schema}.${name}`);
    const unused = { retiredRows: [], doubtfulClauses: [], writes: 0 };
    const doubts = { isDoubtful: doubtful?.includes(name), isChangedUnseen: unseen?.includes(name) };
    captured.push({ name, mode: "mirror", keys: ["id"], columns, everyColumn: columns, rows, ...doubts, ...unused });
  }
  return captured;
}
