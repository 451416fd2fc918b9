// The tables of a PostgreSQL database as capture sees them. Its stream, its loads and `verify` all go by this one description.

import type { CapturedColumn } from "../../model/capture.js";
import type { SourceTable } from "../../model/table-name.js";
import { typeOf } from "./dictionary.js";
import type { SourceColumn, TableDescription } from "./source-rows.js";
import { postgresqlSpellings } from "./stream-spellings/postgresql.js";

/** Debezium's spelling would lose the length of these, or their offset. */
const LOSES_DETAIL = /^(bit varying|time(\(\d\))? with time zone)/;

/** A row of sql/source/capture-tables.sql. */
export interface CatalogTable {
  oid: string;
  table: SourceTable;
  isOwned: boolean;
  hasPrimaryKey: boolean;
  columns: CapturedColumn[];
  generated: string[] | null;
  key: number[];
  parts: TablePart[];
}

/** A table that is not partitioned, or a partition. */
export interface TablePart {
  oid: string;
  /** Qualified, and quoted for SQL. */
  name: string;
  file: string;
  /** For a partition: changes when it is attached again, or is set logged or unlogged. */
  attachment: string | null;
  isLogged: boolean;
  isSetToFull: boolean;
  /** It has REPLICA IDENTITY FULL, and that can be published. */
  logsAllColumns: boolean;
  /** The columns whose old values it logs otherwise. */
  identity: string[];
  fills: Record<string, string> | null;
  wasCreatedAsPartition: boolean;
}

export function parseCatalogTable(json: string): CatalogTable {
  const table = JSON.parse(json) as CatalogTable;
  // A key with a generated part identifies no change.
  const isWhole = table.key?.every((number) => table.columns.some((column) => column.number === number));
  return isWhole ? table : { ...table, key: [] };
}

export function keyNames({ key, columns }: Pick<CatalogTable, "key" | "columns">): string[] {
  return key.flatMap((number) => columns.find((column) => column.number === number)?.name ?? []);
}

export function describeCaptured(described: Pick<CatalogTable, "table" | "key" | "columns">): TableDescription {
  const { table, key } = described;
  const columns = described.columns.map((column) => capturedColumn(column, key.includes(column.number)));
  return { table, dialect: "postgresql", columns, primaryKey: keyNames(described) };
}

/**
 * With capture, no connector has a say in how values are spelled. A type that Delta lacks gets the spelling that it has
 * from Debezium with schemas, or else stays the database's own text. So does a key, since rows are looked up by it.
 */
export function capturedColumn(
  { name, type: sqlType }: Pick<CapturedColumn, "name" | "type">,
  isKey: boolean,
): SourceColumn {
  const type = typeOf(sqlType, "postgresql");
  if (type) return { name, type, sqlType, isAsStreamed: true };
  const spelling =
    isKey || LOSES_DETAIL.test(sqlType)
      ? undefined
      : postgresqlSpellings(sqlType, { typedBy: "schemas", storedType: "string" })?.all[0];
  const spell = spelling ? (text: string) => spelling.spell(text) ?? text : String;
  return { name, type: spelling?.type ?? "string", sqlType, spell, isAsStreamed: true };
}
