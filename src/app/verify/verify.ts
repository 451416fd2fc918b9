import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { MODES } from "../../model/modes.js";
import { formatSourceTable, parseTableName, type SourceTable, type TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { DatabaseTable } from "../../sources/database/database-table.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { parseSourceTable } from "../../sources/decode/table-names.js";
import { exportFiles } from "../../sources/exports/find-exports.js";
import type { ExportOptions } from "../../sources/exports/open-export.js";
import type { Mismatch } from "./compare-rows.js";
import { compareTable } from "./compare-table.js";
import { dictionaryOf, findTable, openExportRows } from "./export-rows.js";
import { TargetTable } from "./target-table.js";

export interface VerifyOptions extends ExportOptions {
  /** CSV or Parquet files, or folders of them, in place of `source.database`. */
  exports?: string[];
  /** The source table of an export, where nothing has been staged for the target yet. */
  table?: string;
  onDifference?(difference: Difference): void | Promise<void>;
}

export interface Difference {
  /** The table lacks the row (`missing`), has it though the source does not (`extra`), or either has its key twice. */
  kind: "missing" | "extra" | "duplicate" | "different";
  key: Record<string, Cell>;
  /** The column in which a `different` row differs. Such a row has one difference for each. */
  column?: string;
  /** The two values, or for a `duplicate` the two counts. */
  source?: Cell;
  target?: Cell;
}

export interface VerifyResult {
  sourceRows: number;
  targetRows: number;
  differingRows: number;
  /** Batches that were unmerged when the comparison began, or were staged during it. They may explain differences. */
  waitingBatches: number;
  /** Columns of the table that the source does not have. */
  notCompared: string[];
}

/** Compares a table with its source. It changes nothing. */
export async function verify(context: MergeContext, table: string, options: VerifyOptions = {}): Promise<VerifyResult> {
  const name = parseTableName(table);
  await context.binding.check();
  const staged = (await context.stage.newest()).heads[name]?.source;
  const goesThere = (source: SourceTable): boolean => context.map.route(source)?.target === name;

  if (!options.exports?.length) {
    return SourceDatabase.use(requireDatabase(context.settings), async (database) => {
      const tables = (await context.withRetry(() => database.tables())).filter(({ table }) => goesThere(table));
      const described = staged ? findTable(tables, staged) : tables[0];
      if (!described) throw noSource(name, "Check `map`, and that the user may SELECT from the source table.");
      const target = await openTarget(context, name, described.table);
      return compare(context, new DatabaseTable(database, described, target.route.columns), target, options);
    });
  }

  const dictionary = await dictionaryOf(options);
  const candidates = [staged, parseSourceTable(options.table ?? ""), ...dictionary.map(({ table }) => table)];
  const source = [...candidates, parseSourceTable(name.replace(/^\w+\./, ""))].find((one) => one && goesThere(one));
  if (!source) throw noSource(name, "Name it with --table SCHEMA.TABLE, and check `map`.");
  const target = await openTarget(context, name, source);
  const paths = await exportFiles(options.exports);
  const { rows } = await openExportRows(paths, source, target, dictionary, options, context.listen);
  return compare(context, rows, target, options);
}

async function openTarget(context: MergeContext, name: TableName, source: SourceTable): Promise<TargetTable> {
  const route = context.map.route(source);
  const target = route && (await TargetTable.open(context, source, route));
  if (!target?.info) throw new StagemergeError("config", `There is no table ${name}`, { fix: "Load it first." });
  if (MODES[target.route.rule.mode].keyed) return target;
  throw new StagemergeError("config", `${name} has \`mode: append\`, so it holds changes and not the source's rows`, {
    fix: "Compare it with a query of your own.",
  });
}

async function compare(
  { settings, stage }: MergeContext,
  source: SourceRows,
  target: TargetTable,
  { onDifference }: VerifyOptions,
): Promise<VerifyResult> {
  const keys = target.keysFor(source);
  const absent = keys.find((key) => !source.columns.some(({ name }) => name === key));
  if (keys.length === 0 || absent !== undefined) {
    const cause = absent === undefined ? "has no key to compare rows by" : `lacks the key column ${absent}`;
    throw new StagemergeError("config", `${formatSourceTable(source.table)} ${cause}`, {
      fix: "Name the key columns in its `map` entry, as in `keys: [ID]`.",
    });
  }
  const { columns, mismatches, ...counts } = await compareTable(source, target, { keys, timeZone: settings.timeZone });
  let differingRows = 0;
  for await (const mismatch of mismatches) {
    differingRows++;
    for (const difference of differencesOf(mismatch, columns)) await onDifference?.(difference);
  }
  const compared = new Set(columns.map((name) => target.stored(name)?.id));
  const others = target.known().filter(({ id, source }) => !compared.has(id) && !target.isDropped(source));
  const waiting = await stage.entriesAfter(target.name, target.done?.state.through ?? 0);
  return { ...counts, differingRows, waitingBatches: waiting.length, notCompared: others.map(({ name }) => name) };
}

function differencesOf({ key: cells, source, target }: Mismatch, columns: string[]): Difference[] {
  const key = Object.fromEntries(cells.map((cell, index) => [columns[index], cell]));
  if (source.length > 1 || target.length > 1)
    return [{ kind: "duplicate", key, source: String(source.length), target: String(target.length) }];
  const [[inSource], [inTarget]] = [source, target];
  if (!inSource || !inTarget) return [{ kind: inSource ? "missing" : "extra", key }];
  return columns
    .map((column, at): Difference => ({ kind: "different", key, column, source: inSource[at], target: inTarget[at] }))
    .filter((difference) => difference.source !== difference.target);
}

function noSource(name: TableName, fix: string): StagemergeError {
  return new StagemergeError("config", `No source table is known to go to ${name}`, { fix });
}
