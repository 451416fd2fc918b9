// What Cassandra's own tables say about a table of a copy.

import type { types } from "cassandra-driver";
import type { CopyName } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { findByName } from "../../../model/names.js";
import { quote, type Session } from "./session.js";

export interface StoredColumn {
  name: string;
  type: string;
  kind: "partition_key" | "clustering" | "regular" | "static";
}

export interface StoredTable {
  /** Its keyspace and name, quoted. */
  cql: string;
  id: string;
  /** Stagemerge created it, and so may replace it. */
  isOurs: boolean;
  columns: StoredColumn[];
  /** Columns that were once dropped. Such a name keeps its type, and no value with a timestamp up to `at` counts. */
  dropped: { name: string; type: string; at: number }[];
}

export const isKey = ({ kind }: StoredColumn): boolean => kind === "partition_key" || kind === "clustering";

/** The comment of a table that stagemerge creates. With the id in it, a table made from its DESCRIBE is the user's. */
export function commentFor(id: string): string {
  return `Created by stagemerge as ${id}`;
}

/** The keyspace's name as Cassandra has it. A name that was not quoted at its creation is in lower case. */
export async function findKeyspace(session: Session, { schema }: CopyName): Promise<string> {
  const cql = "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name IN ?";
  const { rows } = await session.query(cql, [[schema, schema.toLowerCase()]]);
  const found = findByName(rows, schema, (row) => row.keyspace_name);
  if (found) return found.keyspace_name;
  throw new StagemergeError("config", `there is no keyspace ${schema}`, {
    fix: "Create it with the replication that you want, or name another in the copy's `target`.",
  });
}

export async function findTable(session: Session, keyspace: string, name: string): Promise<StoredTable | undefined> {
  const select = async (from: string, columns: string): Promise<types.Row[]> => {
    const cql = `SELECT table_name, ${columns} FROM system_schema.${from} WHERE keyspace_name = ? AND table_name IN ?`;
    return (await session.query(cql, [keyspace, [name, name.toLowerCase()]])).rows;
  };
  const [tables, columns, dropped] = await Promise.all([
    select("tables", "id, comment"),
    select("columns", "column_name, type, kind"),
    select("dropped_columns", "column_name, type, dropped_time"),
  ]);
  const table = findByName(tables, name, (row) => row.table_name);
  if (!table) return undefined;
  const isOfTable = (row: types.Row): boolean => row.table_name === table.table_name;
  return {
    cql: `${quote(keyspace)}.${quote(table.table_name)}`,
    id: String(table.id),
    isOurs: table.comment === commentFor(String(table.id)),
    columns: columns.filter(isOfTable).map(({ column_name, type, kind }) => ({ name: column_name, type, kind })),
    dropped: dropped
      .filter(isOfTable)
      .map((row) => ({ name: row.column_name, type: row.type, at: row.dropped_time.getTime() * 1000 })),
  };
}

/** One node's clock, and when that node last truncated the table, or 0. Both are in milliseconds. */
export async function truncationOf(session: Session, { id }: StoredTable): Promise<{ now: number; at: number }> {
  const cql = "SELECT toUnixTimestamp(now()) AS now, truncated_at FROM system.local WHERE key = ?";
  const row = (await session.query(cql, ["local"])).first();
  // The record has a position in the commit log, and then the time.
  const record: Buffer | undefined = row.truncated_at?.[id];
  return { now: row.now.toNumber(), at: record ? Number(record.readBigInt64BE(record.length - 8)) : 0 };
}

/** False also where that cannot be told, as when the search for a first row meets too many tombstones. */
export async function isEmpty(session: Session, table: StoredTable, consistency: number): Promise<boolean> {
  const key = quote(table.columns.find(isKey)?.name as string);
  return session.query(`SELECT ${key} FROM ${table.cql} LIMIT 1`, [], { consistency }).then(
    ({ rowLength }) => rowLength === 0,
    (error: StagemergeError) => (error.kind === "transient" ? false : Promise.reject(error)),
  );
}
