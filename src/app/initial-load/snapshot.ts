import { StagemergeError } from "../../model/errors.js";
import type { SourceState, TableHead } from "../../model/manifest.js";
import { sourcesOf } from "../../model/shards.js";
import { formatSourceTable, parseTableName, type TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { isFilled, type LoadPhase } from "../../pipeline/stage/load-state.js";
import { settleMissedSnapshot } from "../../pipeline/stage/order/snapshots.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import type { ExportOptions } from "../../sources/exports/open-export.js";
import { withSharedDatabase } from "../../storage/duckdb/shared-database.js";
import { publishStatus } from "../operations/end-run.js";
import { describeSnapshots } from "../operations/only-snapshot.js";
import { updateChecks } from "../verify/shard-checks.js";
import { exportedTables, mappedTables } from "./candidates.js";
import { advanceDatabaseLoad } from "./database-load.js";
import { advanceExportLoad } from "./export-load.js";
import { LoadMerges } from "./load-merges.js";
import { type Candidate, prepare } from "./prepare.js";
import { runLoads } from "./run-loads.js";
import type { LoadRun, TableLoad } from "./table-load.js";

/** Reading files keeps the one thread busy, so a second table only fills the time in which the first is merged. */
const EXPORTS_AT_A_TIME = 2;

export interface SnapshotOptions extends ExportOptions {
  /** CSV or Parquet files, or folders of them, in place of `source.database`. */
  exports?: string[];
  /** The source table of all `exports`, where their names do not give it. */
  table?: string;
  /** The SCN or LSN as of which `exports` were made. The stream's first changes are then checked for a gap. */
  asOf?: string;
  /** Loads these targets afresh, and no others. */
  replace?: string[];
  /** Stops reading. What has been read is staged and merged, and the next run goes on from there. */
  signal?: AbortSignal;
}

export interface LoadSummary {
  table: TableName;
  /** A combined table has a summary for each of its sources. */
  source?: string;
  /**
   * `awaits the stream`: it was read before the stream had started, and is compared with its source once it has.
   * `ahead of the stream`: rows whose keys changed while it was read are read again when those changes have come.
   */
  state: "loaded" | "ahead of the stream" | "awaits the stream" | "unfinished" | "filled before";
  /** How many rows have been read so far, in all runs. */
  rows?: number;
}

const SHOWN_STATES: Record<LoadPhase, LoadSummary["state"]> = {
  reading: "unfinished",
  replacing: "unfinished",
  sweeping: "unfinished",
  "awaiting-stream": "awaits the stream",
  "watching-keys": "ahead of the stream",
  loaded: "loaded",
};

export interface SnapshotResult {
  tables: LoadSummary[];
  /** Why tables could not be loaded, or are held. */
  errors: StagemergeError[];
}

/** The `snapshot` command: loads and merges the mapped tables that have had no initial load. It is safe beside a worker. */
export async function snapshot(context: MergeContext, options: SnapshotOptions = {}): Promise<SnapshotResult> {
  await context.binding.check();
  if (options.exports?.length) {
    const candidates = await exportedTables(context, options.exports, options);
    const message = "An export ranks before the stream, which must bring every change since the export was made.";
    context.listen({ type: "notice", message });
    return withSharedDatabase(() => loadAll(context, candidates, options, EXPORTS_AT_A_TIME, advanceExportLoad));
  }
  if (options.asOf !== undefined)
    throw new StagemergeError("config", "--as-of is for exports", { fix: "Name the exports, or leave it out." });
  return SourceDatabase.use(requireDatabase(context.settings), async (database) => {
    const candidates = await mappedTables(context, database);
    return withSharedDatabase(() =>
      loadAll(context, candidates, options, database.settings.concurrency, advanceDatabaseLoad),
    );
  });
}

async function loadAll<Rows extends SourceRows>(
  context: MergeContext,
  candidates: Candidate<Rows>[],
  options: SnapshotOptions,
  concurrency: number,
  advance: (load: TableLoad<Rows>) => Promise<void>,
): Promise<SnapshotResult> {
  const merges = new LoadMerges(context);
  const run: LoadRun = {
    context,
    signal: options.signal ?? new AbortController().signal,
    onCommit: (manifest) => merges.afterBatch(manifest),
    settle: (table) => merges.settle(table),
  };

  const replace = options.replace?.map(parseTableName) ?? [];
  const { loads, skipped, errors } = await prepare(run, chosen(candidates, replace), replace);
  for (const { message } of errors) context.listen({ type: "notice", message: `Not loading: ${message}` });
  const failures = await runLoads(run, loads, concurrency, async (load) => {
    await advance(load);
    await merges.merge(load.target);
    if (replace.includes(load.target) && isFilled(load.phase)) await trustAgain(context, load);
  });
  for (const table of skipped) await merges.merge(table);
  for (const message of describeSnapshots(await publishStatus(context))) context.listen({ type: "notice", message });
  const all = [...errors, ...failures, ...merges.holds.values()];
  return {
    tables: [
      ...loads.map(summaryOf),
      ...skipped
        .filter((table) => !loads.some(({ target }) => target === table))
        .map((table) => ({ table, state: "filled before" as const })),
    ],
    errors: [...new Map(all.map((error) => [error.message, error])).values()],
  };
}

/** Clears a replaced table's doubts and risks: whatever its source had failed to send has now been read. */
async function trustAgain(context: MergeContext, { target: table, route, source }: TableLoad): Promise<void> {
  const { stage } = context;
  const head = (await stage.newest()).heads[table];
  const shard = route.rule.combine ? head?.shards?.find((one) => sameInAnyCase(one.source, source.table)) : undefined;
  const { unknownResult } = (await new TableLog(stage.store, table).done.newest())?.state.schema ?? {};
  await updateChecks(context, table, shard?.name, (record) => ({
    ...record,
    drift: undefined,
    comparedAfter: unknownResult?.ddl,
  }));
  const doubted = (one: TableHead): SourceState[] =>
    sourcesOf(one).filter(
      (state) => state.missedSnapshot && (!one.shards || sameInAnyCase(state.source, source.table)),
    );
  if (!head || (doubted(head).length === 0 && !head.risks)) return;
  await stage.amend((heads) => {
    for (const state of doubted(heads[table] as TableHead)) settleMissedSnapshot(state);
    (heads[table] as TableHead).risks = undefined;
  });
}

function chosen<Item extends Candidate<SourceRows>>(candidates: Item[], replace: TableName[]): Item[] {
  const unknown = replace.find((table) => !candidates.some(({ route }) => route.target === table));
  if (unknown || candidates.length === 0) {
    throw new StagemergeError("config", `No source table was found that goes to ${unknown ?? "any target"}`, {
      fix: "Check `map`, and that the user may SELECT from the tables.",
    });
  }
  return candidates.filter(({ route }) => replace.length === 0 || replace.includes(route.target));
}

function summaryOf({ target, route, source, phase, state }: TableLoad): LoadSummary {
  const shard = route.rule.combine && { source: formatSourceTable(source.table) };
  return { table: target, ...shard, state: SHOWN_STATES[phase], rows: state.rows };
}
