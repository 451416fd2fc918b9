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

export const SIDE_TABLES: SideTables[] = [
  {
    kind: "table names in other scripts",
    dialects: BOTH,
    tables: ["注文", "明細", "заказ"],
    create: [...filled("注文", 1, 2, 3), ...filled("明細", 2, 3, 4), ...filled("заказ", 5, 6)],
    change: ["DELETE FROM $.注文 WHERE id = 2", "UPDATE $.明細 SET ref = 0", insert("заказ", 1)],
  },
  {
    kind: "table renamed",
    dialects: ["mysql"],
    tables: ["later"],
    create: filled("earlier", 1, 2, 3),
    change: ["ALTER TABLE $.earlier RENAME TO $.later", insert("later", 4)],
    doubtful: ["later"],
  },
  {
    kind: "tables swapped",
    dialects: ["mysql"],
    tables: ["live", "shadow"],
    create: [...filled("live", 1, 2, 3), ...filled("shadow", 3, 4, 5)],
    change: ["RENAME TABLE $.live TO $.spare, $.shadow TO $.live, $.spare TO $.shadow", insert("live", 6)],
    doubtful: ["live", "shadow"],
  },
  {
    kind: "table replaced by an unmapped copy",
    dialects: ["mysql"],
    tables: ["live"],
    create: filled("live", 1, 2, 3),
    change: [...filled("copy", 2, 3, 4), "RENAME TABLE $.live TO $.old, $.copy TO $.live", insert("live", 6)],
    doubtful: ["live"],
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
  { tables, doubtful }: SideTables,
): Promise<CapturedTable[]> {
  const type = { sql: "integer", family: "number" as const, values: [] };
  const columns = ["id", "ref"].map((name) => ({ name, sql: type.sql, family: type.family }));
  const cells = columns.map(({ name }) => `${database.read(name, type)} AS ${name}`);
  const captured: CapturedTable[] = [];
  for (const name of tables) {
    const rows = await database.sessions[0].rows(`SELECT ${cells} FROM ${schema}.${name}`);
    const unused = { retiredRows: [], doubtfulClauses: [], writes: 0 };
    const isDoubtful = doubtful?.includes(name);
    captured.push({ name, mode: "mirror", keys: ["id"], columns, everyColumn: columns, rows, isDoubtful, ...unused });
  }
  return captured;
}
