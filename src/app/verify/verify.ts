import pLimit from "p-limit";
import { isKind, StagemergeError, withFix } from "../../model/errors.js";
import { retryPolicy } from "../../model/retry.js";
import { parseTableName, type SourceTable, type TableName } from "../../model/table-name.js";
import { completeError } from "../../pipeline/commit/complete-fix.js";
import { contextOf, type MergeContext } from "../../pipeline/commit/merge-context.js";
import { matchesTarget } from "../../settings/map/table-pattern.js";
import { publishFreshness } from "../health/freshness/freshness.js";
import { mappedTables } from "../initial-load/candidates.js";
import type { LiveComparison } from "./live-comparison.js";
import { type MappedDatabase, openComparison, whySkipped } from "./open-comparison.js";
import { reportDifferences, resultOf, type VerifyOptions, type VerifyResult, type WholeOutcome } from "./result.js";
import { irreversibleKey } from "./source-keys.js";
import { compareWhole, withDatabase } from "./verify-database.js";
import { compareOnce, verifyExport } from "./verify-export.js";
import { type Compared, compareEachShard } from "./verify-shards.js";

export type { Difference, VerifyOptions, VerifyResult } from "./result.js";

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
    ? await verifyExport(contextOf(context, name), name, options)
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
  if (options.exports?.length || !/^[^.]+(\.[^.]+){0,2}$/.test(pattern)) {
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
      ...Object.entries(manifest.heads).map(
        ([name, { source }]) => [name as TableName, map.towards(name as TableName).route(source)] as const,
      ),
    ]);
    const names = [...routes.keys()]
      .filter((name) => matchesTarget(pattern.includes(".") ? pattern : `*.${pattern}`, name))
      .sort();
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
  const compare = (shard?: SourceTable): Promise<Compared> => {
    let attempts = 0;
    return afterDdl(async () => {
      const { database } = mapped;
      const tables = attempts++ === 0 ? mapped.tables : await mappedTables(context, database);
      const sides = await openComparison(context, { database, tables }, table, {}, shard);
      return { sides, outcome: await compareLive(sides, options) };
    });
  };
  try {
    const { sides, outcome } = await compareEachShard(context, mapped, table, compare);
    const result = await resultOf(sides, outcome);
    const lossy = !outcome.waitingBatches && sides.columns.irreversibleKey();
    return lossy && result.differingRows > 0 ? { ...result, obstacle: irreversibleKey(table, lossy) } : result;
  } catch (error) {
    throw isKind(error, "config") ? await completeError(context, table, error) : error;
  }
}

async function compareLive(comparison: LiveComparison, options: VerifyOptions): Promise<WholeOutcome> {
  const held = await comparison.catchUp();
  if (held && options.repair) throw held;
  if (held) comparison.context.listen({ type: "notice", message: withFix(held) });
  // Reading both sides whole needs no look-up, but cannot tell a difference from the stream's lag.
  if (held || comparison.columns.irreversibleKey()) return compareOnce(comparison, { ...options, repair: false });
  const asker = options.yes ? "confirmed" : "user";
  return compareWhole(comparison, options.repair ? asker : undefined, (finding, withheld) =>
    reportDifferences(finding, comparison, options, withheld),
  );
}
