// The log of PostgreSQL has no DDL, and none of these statements is followed by an UPDATE that would send the rows again.
import type { SourceType } from "../database.js";
import type { Scene } from "../row-changes.js";
import type { Column } from "../source-table.js";
import type { DirectTable } from "./table.js";

export type DirectScene = Scene & { table: DirectTable };

/** Runs some DDL. Resolves to false if it does not suit the table. */
type Statement = (scene: DirectScene) => Promise<unknown>;

function alter({ session, table }: DirectScene, clause: string, causeOfDoubt?: string | false): Promise<number> {
  table.changeColumns();
  if (causeOfDoubt) table.causesOfDoubt.add(causeOfDoubt);
  return session.run(`ALTER TABLE ${table.name} ${clause}`);
}

function add(scene: DirectScene, column: Column, options = "", causeOfDoubt?: string | false): Promise<number> {
  scene.table.columns.push(column);
  return alter(scene, `ADD COLUMN ${column.name} ${column.type.sql} ${options}`, causeOfDoubt);
}

function replace({ table }: DirectScene, old: Column, ...columns: Column[]): void {
  table.columns = table.columns.flatMap((other) => (other === old ? columns : other));
}

function typeNamed({ table }: DirectScene, name: string | undefined): SourceType {
  return table.types.find(({ sql }) => sql === name) as SourceType;
}

const addPlain: Statement = (scene) => add(scene, scene.table.newColumn(scene.random.pick(scene.table.types)));

const addWithDefault: Statement = async (scene) => {
  const { session, table, random } = scene;
  const column = { ...table.newColumn(random.pick(table.types)), required: random.chance(0.4) };
  const { sql, values } = column.type;
  const constant = () => `(${random.pick(values.filter((value) => !value.includes("SELECT")))})::${sql}`;
  // PostgreSQL rewrites the table to check a domain's constraint.
  const isRewritten = sql === "public.positive" && "a rewrite";
  await add(scene, column, `${column.required ? "NOT NULL " : ""}DEFAULT ${constant()}`, isRewritten);
  // The rows that were there keep the first default.
  if (random.chance(0.3)) await session.run(`ALTER TABLE ${table.name} ALTER ${column.name} SET DEFAULT ${constant()}`);
};

const addWithNow: Statement = (scene) =>
  add(scene, scene.table.newColumn(typeNamed(scene, "timestamptz")), "DEFAULT now()");

const addWithRandom: Statement = (scene) =>
  add(scene, scene.table.newColumn(typeNamed(scene, "double precision")), "DEFAULT random()", "a rewrite");

const addAgain: Statement = async (scene) => {
  const old = scene.table.dropped.pop();
  return old ? add(scene, scene.table.newColumn(old.type, old.name)) : false;
};

const drop: Statement = async (scene) => {
  const { table, random } = scene;
  if (table.columns.length < 2) return false;
  const old = random.pick(table.columns);
  replace(scene, old);
  table.dropped.push(old);
  return alter(scene, `DROP COLUMN ${old.name}`);
};

const rename: Statement = (scene) => {
  const old = scene.random.pick(scene.table.columns);
  const column = { ...old, ...scene.table.newColumn(old.type), formerNames: [...(old.formerNames ?? []), old.name] };
  replace(scene, old, column);
  return alter(scene, `RENAME COLUMN ${old.name} TO ${column.name}`);
};

const widen: Statement = async (scene) => {
  const old = scene.random.pick(scene.table.columns.filter(({ type }) => type.widensTo));
  if (!old) return false;
  const type = typeNamed(scene, old.type.widensTo);
  replace(scene, old, { ...old, ...scene.table.newColumn(type, old.name) });
  return alter(scene, `ALTER ${old.name} TYPE ${type.sql}`, type.sql !== "text" && "a rewrite");
};

const recompute: Statement = (scene) => {
  const { name, type } = scene.random.pick(scene.table.columns);
  const constant = type.values.find((value) => !value.includes("SELECT"));
  const value = `CASE WHEN id % 2 = 0 THEN (${constant})::${type.sql} ELSE ${name} END`;
  return alter(scene, `ALTER ${name} TYPE ${type.sql} USING ${value}`, "a rewrite");
};

/** In the other modes, the table has rows that the source could not give again in the new type. */
const turnIntoText: Statement = async (scene) => {
  const old = scene.random.pick(scene.table.columns);
  if (scene.table.mode !== "mirror") return false;
  replace(scene, old, { ...old, ...scene.table.newColumn(typeNamed(scene, "text"), old.name) });
  return alter(
    scene,
    `ALTER ${old.name} DROP DEFAULT, ALTER ${old.name} TYPE text USING ${old.name}::text`,
    "a rewrite",
  );
};

/** As a migration does it. */
const replaceTable: Statement = async ({ session, table }) => {
  if (table.mode !== "mirror" || table.partitions.length > 0) return false;
  const draft = table.newName();
  await session.run(`CREATE TABLE ${draft} (LIKE ${table.name} INCLUDING ALL)`);
  await session.run(`INSERT INTO ${draft} SELECT * FROM ${table.name} WHERE id % 5 <> 0`);
  await session.run(`DROP TABLE ${table.name}`);
  await session.run(`ALTER TABLE ${draft} RENAME TO ${table.draw.name}`);
  table.causesOfDoubt.add("it was replaced");
  return table.applyIdentity(session);
};

const changeIdentity: Statement = async ({ session, table }) => {
  if (table.draw.identity !== "default" || table.hasDeferrableKey) return false;
  table.identity = table.identity === "full" ? "default" : "full";
  return table.applyIdentity(session);
};

const addIndex: Statement = ({ session, table }) => session.run(`CREATE INDEX ON ${table.name} (id)`);

const truncate: Statement = async ({ session, table }) => {
  // The judge cannot tell which of an append table's rows the load has seen.
  if (table.mode === "append" && !table.isLoaded) return false;
  await table.retireRows();
  table.renewFiles();
  return session.run(`TRUNCATE ${table.name}`);
};

function newPartition(isAttached: boolean): Statement {
  return async ({ session, table, random }) => {
    if (table.partitions.length === 0) return false;
    const name = table.newName();
    // No other statement comes to these ids.
    const from = -1_000_000 * Number(name.split("_").at(-1));
    const bounds = `FOR VALUES FROM (${from}) TO (${from + 10})`;
    const columns = table.allColumns.map((column) => column.name);
    const insert = `INSERT INTO ${name} (${columns}) VALUES (${table.drawRow(from + random.integer(0, 9))})`;
    // A partition that is attached may have its columns in another order.
    const definitions = table.allColumns.map(
      ({ name, type, required }) => `${name} ${type.sql}${required || table.keys.includes(name) ? " NOT NULL" : ""}`,
    );
    const statements = isAttached
      ? [
          `CREATE TABLE ${name} (${definitions.toReversed()})`,
          insert,
          `ALTER TABLE ${table.name} ATTACH PARTITION ${name} ${bounds}`,
        ]
      : [`CREATE TABLE ${name} PARTITION OF ${table.name} ${bounds}`, insert];
    for (const statement of statements) await session.run(statement);
    table.writes++;
    table.partitions.push(name);
    await table.applyIdentity(session, [name]);
    if (isAttached) table.causesOfDoubt.add("an attached partition");
    // Without a primary key, each partition is published by itself, once the worker has seen it.
    else if (table.identity === "index" || table.keys.length === 0 || table.hasDeferrableKey)
      table.causesOfDoubt.add("a new partition without a primary key");
  };
}

function losePartition(statement: (table: string, partition: string) => string, stays = false): Statement {
  return async ({ session, table, random }) => {
    const partition = random.pick(table.partitions.slice(1));
    if (!partition) return false;
    if (!stays) table.partitions = table.partitions.filter((other) => other !== partition);
    table.causesOfDoubt.add("a partition has lost its rows");
    return session.run(statement(table.name, partition));
  };
}

/** These can run within a transaction, between changes of rows. */
export const STATEMENTS: Record<string, Statement> = {
  "add a column": addPlain,
  "add a column with a constant": addWithDefault,
  "add a column with now()": addWithNow,
  "add a column with random()": addWithRandom,
  "add a dropped column again": addAgain,
  "drop a column": drop,
  "rename a column": rename,
  "widen a column": widen,
  "compute a column anew": recompute,
  "turn a column into text": turnIntoText,
  "replace the table": replaceTable,
  "change the replica identity": changeIdentity,
  "add an index": addIndex,
  truncate,
  "create a partition": newPartition(false),
  "attach a partition": newPartition(true),
  "detach a partition": losePartition((table, partition) => `ALTER TABLE ${table} DETACH PARTITION ${partition}`),
  "drop a partition": losePartition((_, partition) => `DROP TABLE ${partition}`),
  "truncate a partition": losePartition((_, partition) => `TRUNCATE ${partition}`, true),
};

const COMMON = ["add a column", "add a column with a constant", "truncate"];

/** No comparison can repair an append table, so it gets nothing that would ask for one. */
export function statementsFor({ mode, isLoaded }: DirectTable): string[] {
  if (mode === "append") return isLoaded ? ["add a column", "add an index", "truncate"] : ["add an index"];
  return [...Object.keys(STATEMENTS), ...COMMON, ...COMMON];
}
