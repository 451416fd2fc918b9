// What the database has for a table of the copy: its mark, and the table as it is now.
import { isDeepStrictEqual } from "node:util";
import type { CopyMark } from "../../../model/copy.js";
import type { TypedName } from "../../../model/engine.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import { MARKS, type PgName } from "./table.js";

/** The result of describe.sql. */
export interface Description {
  version: number;
  isReadOnly: boolean;
  hasSchema: boolean;
  hasMarks: boolean;
  mayCreate: boolean;
  /** The user may create temporary tables. */
  mayStage: boolean;
  table?: StoredTable;
}

export interface StoredTable {
  oid: string;
  /** A TRUNCATE gives the table another. */
  file: string;
  isTable: boolean;
  isLogged: boolean;
  isOwned: boolean;
  /** A reader would have to wait, as for a change of columns. */
  isLocked: boolean;
  columns: TypedName[];
  key?: { name: string; allowsNull: boolean; columns: string[] };
  /** The publication through which stagemerge reads this table as a source. */
  capturedBy?: string;
}

export interface Found extends Description {
  mark: CopyMark | undefined;
  /** The columns that stagemerge has written. Undefined if the table is missing, or is someone else's. */
  ownColumns: string[] | undefined;
  /** Someone has dropped, truncated or altered the table since it was last written. */
  isLost: boolean;
}

/** What is stored beside the mark, to tell whether someone has changed the table. */
export interface Layout {
  file: string;
  isLogged: boolean;
  columns: TypedName[];
  key: string[];
}

export async function describe(session: Session, { schema, table }: PgName): Promise<Description> {
  const [row] = await session.run(statement("describe"), [schema, table, MARKS]);
  return JSON.parse(row?.[0] as string);
}

/** For a table that is known to exist. */
export async function describeTable(session: Session, name: PgName): Promise<StoredTable> {
  return (await describe(session, name)).table as StoredTable;
}

export async function find(session: Session, name: PgName): Promise<Found> {
  const description = await describe(session, name);
  const { hasMarks, table } = description;
  const [row] = hasMarks ? await session.run(statement("read-mark", { marks: name.marks }), [name.table]) : [];
  const [fence, note, oid, layout] = row ?? [];
  const left: Layout | undefined = layout ? JSON.parse(layout) : undefined;
  const ownColumns = table?.oid === oid ? left?.columns.map((column) => column.name) : undefined;
  return {
    ...description,
    mark: row && { fence: Number(fence), note: note as string },
    ownColumns,
    isLost: !!left && !(table && ownColumns && isDeepStrictEqual(left, layoutOf(table, ownColumns))),
  };
}

/** Also true where a look would have to wait. */
export async function hasRows(session: Session, name: PgName, { isTable, isLocked }: StoredTable): Promise<boolean> {
  if (isLocked || !isTable) return true;
  const [row] = await session.runLong(statement("has-rows", { table: name.sql }));
  return row?.[0] === "t";
}

/** A write that has touched the table gives the `layout` in which it leaves it. */
export async function writeMark(session: Session, name: PgName, mark: CopyMark, layout?: Layout): Promise<void> {
  const table = layout ? [name.sql, JSON.stringify(layout)] : [null, null];
  await session.run(statement("write-mark", { marks: name.marks }), [name.table, `${mark.fence}`, mark.note, ...table]);
}

export function layoutOf({ file, isLogged, columns, key }: StoredTable, own: string[]): Layout {
  const names = new Set(own);
  return { file, isLogged, columns: columns.filter(({ name }) => names.has(name)), key: key?.columns ?? [] };
}

export function storedType({ columns }: StoredTable, column: string): string | undefined {
  return columns.find(({ name }) => name === column)?.type;
}
