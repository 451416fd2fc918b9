import pTimeout from "p-timeout";
import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import type { Manifest } from "../../model/manifest.js";
import type { ReadingWatch } from "../../model/reading-watch.js";
import { LONGEST_TIMER } from "../../model/retry.js";
import type { Source, SourceRecord } from "../../model/source.js";
import type { TableMap } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import { withSettingsAdvice } from "../../settings/settings-advice.js";
import type { MergeContext } from "../commit/merge-context.js";
import { BatchRoller } from "./batch-roller.js";
import { BatchWriter } from "./batch-writer.js";
import type { LoadedColumns } from "./checks/column-evidence.js";
import type { Dictionary } from "./ddl/dictionary-types.js";
import { MilestoneKeeper } from "./milestones/milestone-keeper.js";
import { RecordStager } from "./record-stager.js";
import type { Stage } from "./stage.js";

export interface IntakeContext {
  stage: Stage;
  settings: Settings;
  map: TableMap;
  listen: Listener;
  loadedColumns: LoadedColumns;
  /** The dictionary of `source.database`, if that is set. */
  dictionary?: Dictionary;
}

export interface IntakeOptions {
  /** Ends the run cleanly: what has been taken is committed. */
  signal?: AbortSignal;
  /** Where the source is to end, as its `findEnd` gave it. */
  end?: unknown;
  /** How many more changes may be staged. Intakes that run side by side count down the same one. */
  allowance?: { changes: number };
  /** Reports skipped tables and discards as they come, for a run that has no end at which to sum them up. */
  announce?: boolean;
  watch?: ReadingWatch | undefined;
  onCommit?(manifest: Manifest): Promise<void>;
}

export interface IntakeResult {
  staged: number;
  discarded: number;
  /** Counts the changes of each source table that the map leaves out. */
  skipped: Record<string, number>;
  /** A DDL with the action `stop` ended the run. */
  stopped: boolean;
  /** What ended the run early. All that preceded it is committed. */
  failure?: StagemergeError;
}

/**
 * Reads a source to its end, or until a record stops it, and commits what it reads in batches.
 * The engine is used only to follow a migration.
 */
export async function runIntake<Delivered extends SourceRecord>(
  context: MergeContext,
  source: Source<Delivered>,
  options: IntakeOptions = {},
): Promise<IntakeResult> {
  try {
    const writer = await BatchWriter.open(context, source);
    const milestones = await MilestoneKeeper.open(context, source, writer);
    const stager = new RecordStager(context, new BatchRoller(context, source, writer, milestones, options), options);
    const ending = new AbortController();
    const signal = AbortSignal.any([ending.signal, ...(options.signal ? [options.signal] : [])]);
    const delivered = source.read(writer.checkpoint, signal, options.end);
    const groups = (options.watch?.follow(delivered, signal) ?? delivered)[Symbol.asyncIterator]();
    try {
      let next: NextGroup<Delivered> = {};
      while (!stager.isOver()) {
        next = await nextGroup(groups, stager);
        if (!next.group) break;
        await stager.takeGroup(next.group);
      }
      if ("error" in next && !(next.error instanceof StagemergeError)) throw next.error;
      await stager.rollAll(true, next.error as StagemergeError | undefined);
      const { failure } = stager.result;
      return failure ? { ...stager.result, failure: withAdvice(failure, context.settings) } : stager.result;
    } finally {
      ending.abort();
      await groups.return?.();
    }
  } finally {
    await source.close?.();
  }
}

function withAdvice(error: StagemergeError, settings: Settings): StagemergeError {
  const fix = error.fix && withSettingsAdvice(error.fix, settings);
  return fix === error.fix ? error : new StagemergeError(error.kind, error.message, { fix, cause: error });
}

/** It has no `group` at the source's end, or on an error. */
interface NextGroup<Delivered> {
  group?: Delivered[];
  error?: unknown;
}

/** Waits for the next records, and rolls the batch if it becomes due meanwhile. */
async function nextGroup<Delivered extends SourceRecord>(
  groups: AsyncIterator<Delivered[]>,
  stager: RecordStager<Delivered>,
): Promise<NextGroup<Delivered>> {
  const next = groups.next().then(
    ({ done, value }) => (done ? {} : { group: value }),
    (error: unknown) => ({ error }),
  );
  for (;;) {
    const milliseconds = Math.min(Math.max(stager.roller.dueAt() - performance.now(), 1), LONGEST_TIMER);
    const group = await pTimeout(next, { milliseconds, fallback: () => "due" as const });
    if (group !== "due") return group;
    await stager.rollAll(false);
    if (stager.isOver()) return {};
  }
}
