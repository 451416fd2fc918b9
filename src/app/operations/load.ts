import { mergeJob } from "../../../jobs/merge.js";
import { allEnded } from "../../model/all-ended.js";
import { StagemergeError } from "../../model/errors.js";
import { type MergeCounts, NO_MERGE_COUNTS } from "../../model/events.js";
import { addCounts, type Manifest } from "../../model/manifest.js";
import type { Source, SourceRecord } from "../../model/source.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { isFull, mergeTrigger } from "../../pipeline/commit/merge-trigger.js";
import { type IntakeOptions, type IntakeResult, runIntake } from "../../pipeline/stage/intake.js";
import { lakeFolder, localFolder } from "../../settings/local-path.js";
import { digestSecrets } from "../../settings/map/mask-key.js";
import { mergeConcurrency } from "../../settings/merge-concurrency.js";
import { createDecoder } from "../../sources/decode/decoder.js";
import { FilesSource } from "../../sources/files/files-source.js";
import { findFiles } from "../../sources/files/find-files.js";
import { updateCopies } from "../copies/update-copies.js";
import { PointKeeper } from "../points/point-keeper.js";
import { LocalQueue } from "../queue/local-queue.js";
import { Witness } from "../witness/witness.js";
import { endRun, publishStatus } from "./end-run.js";
import type { TableStatus } from "./status.js";

export interface LoadOptions {
  /** Reads files even if they were loaded before. Changes with a position still take effect only once. */
  again?: boolean;
  /** Stops reading; what has been read is staged and merged. */
  signal?: AbortSignal;
}

export interface RunResult extends Omit<IntakeResult, "failure"> {
  /** What this run merged. */
  tables: Record<TableName, MergeCounts>;
  /** What stopped the reading, and why tables are held. Empty if all is merged. */
  errors: StagemergeError[];
}

export interface LoadResult extends RunResult {
  /** How many records an earlier run had staged from the same files. */
  alreadyLoaded: number;
}

export async function load(
  context: MergeContext,
  paths: string[],
  { again, signal }: LoadOptions,
): Promise<LoadResult> {
  const { settings, stage, map, listen } = context;
  const ownFolders = [lakeFolder(settings) ?? "", localFolder(settings.stage.url, settings) ?? ""];
  const { files, skipped } = await findFiles(paths, ownFolders);
  if (skipped.length > 0)
    listen({ type: "notice", message: `Skipped, as they are not change files: ${skipped.join(", ")}` });
  const source = new FilesSource({
    name: "files",
    secrets: () => digestSecrets(context.settings),
    async *files() {
      yield* files;
    },
    store: stage.store,
    map,
    decoder: createDecoder(settings),
    order: settings.order,
    again,
  });
  const result = await stageAndMerge(context, source, { signal });
  return { ...result, alreadyLoaded: source.alreadyLoaded };
}

/** Reads a source to its end while merging what it has staged, and then merges all that waits in the stage. */
export async function stageAndMerge<Delivered extends SourceRecord>(
  outer: MergeContext,
  source: Source<Delivered>,
  options: Omit<IntakeOptions, "onCommit">,
): Promise<RunResult> {
  let onFolded: MergeContext["onFolded"];
  let fatal: unknown;
  const points = new PointKeeper(outer, (error) => (fatal ??= error), { reviewsFirst: false });
  const listen: MergeContext["listen"] = (event) => {
    outer.listen(event);
    points.listen(event);
  };
  const witness = new Witness({ ...outer, listen });
  const { context, tables } = countMerges({
    ...witness.hearing,
    onFolded: (table, through) => onFolded?.(table, through),
  });
  const held = new Map<TableName, StagemergeError | undefined>();
  const queue = new LocalQueue(async ({ table }) => {
    if (fatal) return;
    await mergeJob(context, table).then(
      (hold) => held.set(table, hold),
      (error: unknown) => (fatal ??= error),
    );
  }, mergeConcurrency(context.settings));
  const merge = async (names: TableName[]): Promise<void> => {
    for (const table of names) await queue.add({ name: "merge", table });
  };
  /** The manifest at which each table's merge was last asked for. A later one may matter even without its changes. */
  const askedAt = new Map<TableName, number>();

  const worthMerging = mergeTrigger(context);
  const afterBatch = async ({ number, entries, heads, stream }: Manifest): Promise<void> => {
    const due = worthMerging(entries, stream?.milestones.at(-1)?.batch === number).filter((table) => !held.get(table));
    for (const table of due) askedAt.set(table, number);
    if (!isFull(entries, context)) return merge(due);
    // Staging and folding share a thread, so running ahead would only fill memory. Staging goes on during the MERGE.
    for (const table of due) {
      await new Promise<void>((resolve) => {
        onFolded = (folded, through) => folded === table && through >= (heads[table]?.batch ?? 0) && resolve();
        void queue.run({ name: "merge", table }).then(resolve);
      });
    }
  };

  for (const message of context.settings.notices) context.listen({ type: "notice", message });
  try {
    await context.binding.check();
    const { failure, ...intake } = await runIntake(context, source, {
      ...options,
      onCommit: afterBatch,
    });
    const { number, heads } = context.stage.known;
    const allTables = Object.keys(heads) as TableName[];
    await merge(allTables.filter((table) => askedAt.get(table) !== number));
    await queue.drain();
    await points.stop();
    if (fatal && !(fatal instanceof StagemergeError)) throw fatal;
    const statuses = await (fatal
      ? publishStatus({ ...context, engine: undefined })
      : endRun(context, witness, allTables));
    const errors = [...held.values(), ...statuses.flatMap(warningsOf), fatal as StagemergeError | undefined, failure];
    if (!fatal) errors.push(...(await updateCopies(context, allTables)));
    return { ...intake, tables, errors: errors.filter((error) => error !== undefined) };
  } finally {
    await allEnded([queue.close(), points.stop()]);
  }
}

/** Why a table that is not held may still differ from its source. */
function warningsOf({ table, state, pendingBatches, doubt }: TableStatus): StagemergeError[] {
  if (state === "paused" && pendingBatches > 0) {
    const fix = `Run \`stagemerge resume ${table}\`.`;
    return [new StagemergeError("held", `${table} is paused, so its changes are staged but not merged`, { fix })];
  }
  return doubt ? [new StagemergeError("held", doubt.message, doubt)] : [];
}

/** A context that adds up, per table, what is merged through it. */
export function countMerges(outer: MergeContext): {
  context: MergeContext;
  tables: Record<TableName, MergeCounts>;
} {
  const tables: Record<TableName, MergeCounts> = {};
  const listen: MergeContext["listen"] = (event) => {
    if (event.type === "merged") tables[event.table] = addCounts(tables[event.table] ?? NO_MERGE_COUNTS, event.counts);
    outer.listen(event);
  };
  return { context: { ...outer, listen }, tables };
}
