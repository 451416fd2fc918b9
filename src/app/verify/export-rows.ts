import type { Listener } from "../../model/events.js";
import { findByName } from "../../model/names.js";
import type { SourceTable } from "../../model/table-name.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import { refuseMisspelledExclusion } from "../../settings/map/exclusion-guard.js";
import { sameSourceTable } from "../../settings/map/table-pattern.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";
import { readDictionaryExport } from "../../sources/exports/dictionary-export.js";
import type { Expectation, ExportRows } from "../../sources/exports/export-file.js";
import { type ExportOptions, openExport } from "../../sources/exports/open-export.js";
import type { TargetTable } from "./target-table.js";

/** Opens an export so that its rows fit `target`. `missing` are the source table's columns that the export lacks. */
export async function openExportRows(
  paths: string[],
  table: SourceTable,
  target: TargetTable,
  dictionary: TableDescription[],
  options: ExportOptions,
  listen: Listener,
): Promise<{ rows: ExportRows; missing: string[] }> {
  const { columns = [], primaryKey = [] } = findTable(dictionary, table) ?? {};
  const expected = expectationOf(table, target, columns);
  const rows = await openExport(paths, { table, primaryKey }, expected, options, listen);
  return { rows, missing: expected.required.filter((name) => !rows.columns.some((column) => column.name === name)) };
}

export async function dictionaryOf({ dictionary }: ExportOptions): Promise<TableDescription[]> {
  return dictionary === undefined ? [] : readDictionaryExport(dictionary);
}

/** The item whose table has exactly this name, or else has it in another letter case. */
export function findTable<Item extends { table: SourceTable }>(items: Item[], wanted: SourceTable): Item | undefined {
  const folded = ({ container, schema, name }: SourceTable): SourceTable => ({
    container: container?.toLowerCase(),
    schema: schema.toLowerCase(),
    name: name.toLowerCase(),
  });
  return (
    items.find(({ table }) => sameSourceTable(table, wanted)) ??
    items.find(({ table }) => sameSourceTable(folded(table), folded(wanted)))
  );
}

/** An export's columns get their types from `types`, else from the table, else from the dictionary: as the stream's do. */
function expectationOf(table: SourceTable, target: TargetTable, described: SourceColumn[]): Expectation {
  const { rule, columns } = target.route;
  const known = target.known().filter(({ source }) => !columns.expressionOf(source) || columns.isRead(source));
  const declared = Object.entries(rule.types);
  const streamed = known
    .filter(({ unclaimed, source }) => !unclaimed && !target.isDropped(source))
    .map(({ source }) => source);
  const certain = [...streamed, ...described.map(({ name }) => name)];
  const settings = [...Object.keys(rule.types), ...(rule.keys ?? []), ...Object.keys(rule.renameColumns)];

  const spell = (name: string): string => {
    // Settings may be in any letter case. Where the table's name is in capitals, as in Oracle, a header in capitals is right.
    const isLikely = `${table.name}${name}` === `${table.name}${name}`.toUpperCase();
    return findByName(certain, name, String) ?? (isLikely ? name : findByName(settings, name, String)) ?? name;
  };
  // The table's type of a masked or computed column is not the source's.
  const isShaped = (name: string): boolean => Boolean(columns.maskOf(name) ?? columns.expressionOf(name));
  const typeOf = (name: string): SourceColumn["type"] =>
    findByName(declared, name, ([setting]) => setting)?.[1].type ??
    (isShaped(name) ? undefined : statedType(findByName(known, name, ({ source }) => source))) ??
    described.find((column) => column.name === name)?.type;

  return {
    names: [...certain, ...known.map(({ source }) => source), ...settings],
    required: [...new Set(certain)].filter((name) => columns.isRead(name)),
    sentAsText: new Set(
      known.filter(({ origin, source }) => origin === "inferred" && !isShaped(source)).map(({ source }) => source),
    ),
    keysOf: (columns, primaryKey) => target.keysFor({ table, columns, primaryKey }),
    columnsOf: (header) => {
      columns.lastRead = { columns: header, extent: "export" };
      refuseMisspelledExclusion(target.route, {}, columns.lastRead);
      return header.map((written) => {
        const name = header.includes(spell(written)) ? written : spell(written);
        const isWithheld = rule.where !== undefined || !columns.isPlain(name) || undefined;
        return columns.isRead(name) ? { name, type: typeOf(name), isWithheld } : undefined;
      });
    },
  };
}

/** A column that has only been NULL or text may be of any type. */
function statedType(column: SchemaColumn | undefined): SourceColumn["type"] {
  if (!column || column.origin === "unknown") return undefined;
  if (column.origin !== "inferred" || column.type === "boolean") return column.type;
  return column.type === "string" ? undefined : "number";
}
