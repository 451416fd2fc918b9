import pLimit from "p-limit";
import type { Cell } from "../../model/column.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { retryPolicy } from "../../model/retry.js";
import { parseTableName, type SourceTable, type TableName } from "../../model/table-name.js";
import { completeError } from "../../pipeline/commit/complete-fix.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { matchesTarget } from "../../settings/map/table-pattern.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { parseSourceTable } from "../../sources/decode/table-names.js";
import { exportFiles } from "../../sources/exports/find-exports.js";
import type { ExportOptions } from "../../sources/exports/open-export.js";
import { mappedTables } from "../initial-load/candidates.js";
import { publishFreshness } from "../monitor/freshness/freshness.js";
import type { Mismatch } from "./compare-rows.js";
import { compareTable } from "./compare-table.js";
import { ComparedColumns } from "./compared-columns.js";
import { dictionaryOf, openExportRows } from "./export-rows.js";
import type { Finding } from "./live-comparison.js";
import { type MappedDatabase, noSource, openComparison, openTarget, whySkipped } from "./open-comparison.js";
import { fixFor, newOutcome, recordOutcome } from "./outcome.js";
import type { TargetTable } from "./target-table.js";
import { compareWhole, withDatabase } from "./verify-database.js";

export interface VerifyOptions extends ExportOptions {
  /** CSV or Parquet files, or folders of them, in place of `source.database`. */
  exports?: string[];
  /** The source table of an export, where nothing has been staged for the target yet. */
  table?: string;
  /** Stages the source's rows for the keys that differ. */
  repair?: boolean;
  /** Lets a repair remove any number of rows. */
  yes?: boolean;
  onDifference?(difference: Difference, table: TableName): void | Promise<void>;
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
  table: TableName;
  sourceRows: number;
  targetRows: number;
  /** The rows that were found to differ, including those that were then repaired. */
  differingRows: number;
  repairedRows: number;
  /** Rows that the source changed again while they were being judged. They do not count as differing. */
  changingRows: number;
  /** Batches that could not be merged first, as with an export or a held table. They may explain differences. */
  waitingBatches: number;
  /** Columns of the table that the source does not have, or spells in another way than the stream. */
  notCompared: string[];
  /** Why rows that differ were not repaired, although that was asked for. */
  obstacle?: StagemergeError;
}

export interface VerifyAllResult {
  tables: VerifyResult[];
  skipped: { table: TableName; reason: string }[];
  /** Why tables could not be compared. */
  errors: StagemergeError[];
}

/** Compares a table with its source. */
export async function verify(context: MergeContext, table: string, options: VerifyOptions = {}): Promise<VerifyResult> {
  const name = parseTableName(table);
  await context.binding.check();
  const result = options.exports?.length
    ? await withExport(context, name, options)
    : await withDatabase(context, (mapped) => withSourceTable(context, mapped, name, options));
  await publishFreshness(context);
  return result;
}

/** Compares the tables that `pattern` names with the source database. One that fails does not stop the others. */
export async function verifyAll(
  context: MergeContext,
  pattern: string,
  options: VerifyOptions,
): Promise<VerifyAllResult> {
  const { stage, map, engine, listen } = context;
  if (options.exports?.length || !/^[^.]+(\.[^.]+){1,2}$/.test(pattern)) {
    const message = options.exports?.length ? "An export is of one table" : `"${pattern}" is not a table or a pattern`;
    throw new StagemergeError("config", message, {
      fix: "Write catalog.schema.table. Without exports, it may have * and ?.",
    });
  }
  await context.binding.check();
  const result: VerifyAllResult = { tables: [], skipped: [], errors: [] };
  await withDatabase(context, async (mapped) => {
    const manifest = await stage.newest();
    const routes = new Map([
      ...mapped.tables.map(({ route }) => [route.target, route] as const),
      ...Object.entries(manifest.heads).map(([name, { source }]) => [name as TableName, map.route(source)] as const),
    ]);
    const names = [...routes.keys()].filter((name) => matchesTarget(pattern, name)).sort();
    if (names.length === 0)
      throw new StagemergeError("config", `No table matches ${pattern}`, {
        fix: "`stagemerge status` lists the tables.",
      });

    let finished = 0;
    await pLimit(mapped.database.settings.concurrency).map(names, async (table) => {
      try {
        const exists = manifest.heads[table] ?? (await context.withRetry(() => engine.describe(table)));
        const reason =
          whySkipped(table, routes.get(table), manifest) ?? (exists ? undefined : "it has not been loaded");
        if (reason) result.skipped.push({ table, reason });
        else result.tables.push(await withSourceTable(context, mapped, table, options));
      } catch (error) {
        if (!(error instanceof StagemergeError)) throw error;
        const message = error.message.includes(table) ? error.message : `${table}: ${error.message}`;
        result.errors.push(new StagemergeError(error.kind, message, error));
      }
      listen({ type: "notice", message: `${++finished} of ${names.length} done: ${table}` });
    });
  });
  await publishFreshness(context);
  for (const list of [result.tables, result.skipped]) list.sort((a, b) => a.table.localeCompare(b.table));
  return result;
}

/** A DDL or a truncate makes a comparison start over. */
const afterDdl = retryPolicy(2, async (error) => isKind(error, "conflict"));

async function withSourceTable(
  context: MergeContext,
  mapped: MappedDatabase,
  table: TableName,
  options: VerifyOptions,
): Promise<VerifyResult> {
  let attempts = 0;
  const attempt = async (): Promise<VerifyResult> => {
    const { database } = mapped;
    const tables = attempts++ === 0 ? mapped.tables : await mappedTables(context, database);
    const comparison = await openComparison(context, { database, tables }, table, {});
    const held = await comparison.catchUp();
    if (held && options.repair) throw held;
    if (held) return compareOnce(context, comparison.source, comparison.target, options);

    const asker = options.yes ? "confirmed" : "user";
    const report = (finding: Finding): Promise<void> =>
      reportDifferences(finding, finding.differing, comparison.columns, table, options);
    const { repaired, left, ...whole } = await compareWhole(comparison, options.repair ? asker : undefined, report);
    const { sourceRows, targetRows, changingRows, obstacle } = whole;
    const fix = await fixFor(context, table, { ...whole, repaired, left });
    return {
      ...{ table, sourceRows, targetRows, changingRows, waitingBatches: 0 },
      differingRows: repaired + left,
      repairedRows: repaired,
      notCompared: notCompared(comparison.target, comparison.columns),
      obstacle: obstacle && new StagemergeError("held", `${table} was not repaired, as ${obstacle.cause}`, { fix }),
    };
  };
  return afterDdl(attempt).catch(async (error: unknown) => {
    throw isKind(error, "config") ? await completeError(context, table, error) : error;
  });
}

async function withExport(context: MergeContext, name: TableName, options: VerifyOptions): Promise<VerifyResult> {
  if (options.repair) {
    const message = "An export cannot repair rows, as the stream may have changed them since it was made";
    const fix = "Set `source.database`, or load the table again with `stagemerge snapshot --replace`.";
    throw await completeError(context, name, new StagemergeError("config", message, { fix }));
  }
  const staged = (await context.stage.newest()).heads[name]?.source;
  const goesThere = (source: SourceTable): boolean => context.map.route(source)?.target === name;
  const dictionary = await dictionaryOf(options);
  const candidates = [staged, parseSourceTable(options.table ?? ""), ...dictionary.map(({ table }) => table)];
  const source = [...candidates, parseSourceTable(name.replace(/^\w+\./, ""))].find((one) => one && goesThere(one));
  if (!source) throw noSource(name, "Name it with --table SCHEMA.TABLE, and check `map`.");
  const target = await openTarget(context, name, source);
  const paths = await exportFiles(options.exports ?? []);
  const { rows } = await openExportRows(paths, source, target, dictionary, options, context.listen);
  const outcome = newOutcome(target);
  const result = await compareOnce(context, rows, target, options);
  // A difference may only mean that the export is old, so it is not recorded.
  if (result.differingRows === 0) await recordOutcome(context, name, outcome);
  return result;
}

/** Compares the two sides as they are, and judges no row again. */
async function compareOnce(
  { settings, stage }: MergeContext,
  source: SourceRows,
  target: TargetTable,
  options: VerifyOptions,
): Promise<VerifyResult> {
  const columns = ComparedColumns.of(source, target, settings.timeZone);
  const { mismatches, ...counts } = await compareTable(source, target, columns);
  let differingRows = 0;
  for await (const mismatch of mismatches) {
    const [[inSource, ...moreInSource], [inTable, ...moreInTable]] = [mismatch.source, mismatch.target];
    const differing = inSource && inTable ? columns.differing(inSource, inTable) : undefined;
    if (differing?.length === 0 && moreInSource.length + moreInTable.length === 0) continue;
    differingRows++;
    await reportDifferences(mismatch, differing ?? [], columns, target.name, options);
  }
  const waiting = await stage.entriesAfter(target.name, target.done?.state.through ?? 0);
  return {
    ...{ table: target.name, ...counts, differingRows, repairedRows: 0, changingRows: 0 },
    waitingBatches: waiting.length,
    notCompared: notCompared(target, columns),
  };
}

function notCompared(target: TargetTable, { stored }: ComparedColumns): string[] {
  const compared = new Set(stored.map((column) => column?.id));
  const others = target.known().filter(({ id, source }) => !compared.has(id) && !target.isDropped(source));
  return others.map(({ name }) => name);
}

async function reportDifferences(
  { key: cells, source, target }: Mismatch,
  differing: number[],
  { names }: ComparedColumns,
  table: TableName,
  { onDifference }: VerifyOptions,
): Promise<void> {
  const key = Object.fromEntries(cells.map((cell, index) => [names[index], cell]));
  const [[inSource], [inTarget]] = [source, target];
  const differences: Difference[] =
    source.length > 1 || target.length > 1
      ? [{ kind: "duplicate", key, source: String(source.length), target: String(target.length) }]
      : !inSource || !inTarget
        ? [{ kind: inSource ? "missing" : "extra", key }]
        : differing.map((at) => ({
            kind: "different",
            key,
            column: names[at],
            source: inSource[at],
            target: inTarget[at],
          }));
  for (const difference of differences) await onDifference?.(difference, table);
}
