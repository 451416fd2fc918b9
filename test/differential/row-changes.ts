import type { Session, SqlDatabase } from "./database.js";
import type { Random } from "./random.js";
import type { Column, SourceTable } from "./source-table.js";

/** What a drawn change works with. */
export interface Scene {
  database: SqlDatabase;
  session: Session;
  table: SourceTable;
  random: Random;
}

/** Runs some statements. */
export type Action = (scene: Scene) => Promise<unknown>;

async function write({ session, table }: Scene, sql: string): Promise<void> {
  const count = await session.run(sql);
  table.writes += count;
}

function update(scene: Scene, assignments: string, where: string): Promise<void> {
  return write(scene, `UPDATE ${scene.table.name} SET ${assignments} WHERE ${where}`);
}

function remove({ session, table }: Scene, where: string): Promise<number> {
  return session.run(`DELETE FROM ${table.name} WHERE ${where}`);
}

async function insert(scene: Scene, rows: string[][]): Promise<void> {
  const { database, session, table, random } = scene;
  const columns = table.allColumns.map(({ name }) => name);
  if (random.chance(0.5))
    return write(scene, `INSERT INTO ${table.name} (${columns}) VALUES ${rows.map((row) => `(${row})`)}`);
  const count = await database.bulkLoad(session, table.name, columns, rows);
  table.writes += count;
}

function assignment({ table }: Scene, column: Column): string {
  return `${column.name} = ${table.drawValue(column)}`;
}

function someRows({ table, random }: Scene): string {
  return random.chance(0.5) ? `id = ${table.drawId()}` : `id % 3 = ${random.integer(0, 2)}`;
}

/** Without a key, rows come in runs of equal ones, and may equal earlier rows too. */
export const insertRows: Action = (scene) => {
  const { table, random } = scene;
  if (table.keys.length > 0)
    return insert(
      scene,
      random.several(1, 6, () => table.drawRow(++table.highestId)),
    );
  table.highestId = 5;
  const runs = random.several(1, 3, () => Array(random.integer(1, 4)).fill(table.drawRow(table.drawId())));
  return insert(scene, runs.flat());
};

/** A statement that is run again gives the same records, at the same position if the transaction is compressed. */
const insertTwice: Action = async (scene) => {
  const row = scene.table.drawRow(scene.table.drawId());
  await insert(scene, [row]);
  if (scene.random.chance(0.5)) await remove(scene, `id = ${row[0]}`);
  await insert(scene, [row]);
};

const deleteRows: Action = (scene) => remove(scene, someRows(scene));

const updateRows: Action = (scene) => {
  const columns = new Set(scene.random.several(1, 3, () => scene.random.pick(scene.table.updatableColumns)));
  return update(scene, [...columns].map((column) => assignment(scene, column)).join(", "), someRows(scene));
};

const flipFlop: Action = async (scene) => {
  const column = scene.random.pick(scene.table.updatableColumns);
  const assignments = [assignment(scene, column), assignment(scene, column)];
  const where = someRows(scene);
  for (let left = scene.random.integer(3, 5); left > 0; left--)
    await update(scene, assignments[left % 2] as string, where);
};

const deleteAndInsert: Action = async (scene) => {
  const id = scene.table.drawId();
  const row = scene.table.drawRow(id);
  for (let left = scene.random.integer(1, 2); left > 0; left--) {
    await remove(scene, `id = ${id}`);
    await insert(scene, [row]);
  }
};

const moveKey: Action = (scene) => {
  const { table, random } = scene;
  const where = `id = ${table.drawId()}`;
  const also = random.chance(0.5) ? `, ${assignment(scene, random.pick(table.columns))}` : "";
  return update(scene, `id = ${++table.highestId}${also}`, where);
};

const swapKeys: Action = async (scene) => {
  const [a, b] = [scene.table.drawId(), scene.table.drawId()];
  await update(scene, "id = 0", `id = ${a}`);
  await update(scene, `id = ${a}`, `id = ${b}`);
  await update(scene, `id = ${b}`, "id = 0");
};

const shiftKeys: Action = async (scene) => {
  const where = `id >= ${scene.table.drawId()}`;
  scene.table.highestId++;
  if (scene.database.dialect === "mysql") return update(scene, "id = id + 1", `${where} ORDER BY id DESC`);
  if (scene.table.hasDeferrableKey) return update(scene, "id = id + 1", where);
  await update(scene, "id = -id", where);
  await update(scene, "id = 1 - id", "id < 0");
};

/** The end of a statement that touches one of the rows which have some id. */
function oneCopy({ database, table }: Scene): string {
  const where = `id = ${table.drawId()}`;
  return database.dialect === "mysql"
    ? `${where} LIMIT 1`
    : `ctid = (SELECT min(ctid) FROM ${table.name} WHERE ${where})`;
}

const deleteOneCopy: Action = (scene) => remove(scene, oneCopy(scene));

const updateOneCopy: Action = (scene) =>
  update(scene, assignment(scene, scene.random.pick(scene.table.updatableColumns)), oneCopy(scene));

const KEYED = [insertRows, insertRows, updateRows, updateRows, deleteRows, flipFlop, deleteAndInsert];
const KEY_CHANGES = [moveKey, swapKeys, shiftKeys];
const KEYLESS = [insertRows, insertRows, insertTwice, deleteRows];

const KEYLESS_UPDATES = [updateRows, updateOneCopy, updateOneCopy, deleteOneCopy, deleteOneCopy, flipFlop];

export const changeRows: Action = (scene) => {
  const { keys, takesUpdates } = scene.table;
  const actions =
    keys.length > 0 ? [...KEYED, ...KEY_CHANGES] : takesUpdates ? [...KEYLESS, ...KEYLESS_UPDATES] : KEYLESS;
  return scene.random.pick(actions)(scene);
};
