import { isKind } from "../../model/errors.js";
import type { BatchEntry } from "../../model/manifest.js";
import { MODES } from "../../model/modes.js";
import type { Placement } from "../../model/rank.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { Value } from "../../model/values/value.js";
import { afterSweep, hasStream, isFilled, type LoadState } from "../../pipeline/stage/load-state.js";
import type { DatabaseTable } from "../../sources/database/database-table.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import { type Join, withExactJoin } from "./exact-join.js";
import { partlyMovedRow } from "./key-changes.js";
import { afterAllRows, closeGapByCount, emptyFirst, isKeyless } from "./keyless-load.js";
import { LoadSpellings } from "./load-spellings.js";
import { readAhead } from "./read-ahead.js";
import { reconcile } from "./reconcile.js";
import { STEPS_PER_BATCH, type Step, type TableLoad } from "./table-load.js";

type Load = TableLoad<DatabaseTable>;

/** Takes a table's initial load through as many phases as it can pass now. `load.phase` says what is left. */
export async function advanceDatabaseLoad(load: Load): Promise<void> {
  const { context, signal } = load.run;
  const run = async (steps: AsyncIterable<Step[]>): Promise<void> => (signal.aborted ? undefined : load.stage(steps));
  if ((load.isReading || load.phase === "sweeping") && !signal.aborted) {
    // The sweep must spell the keys as the rows have them.
    const spellings = await LoadSpellings.learn(load);
    if (load.isNew) reportPresumed(load, spellings);
    const read = async (join?: Join): Promise<void> => {
      await emptyFirst(load, join?.placement);
      await spellings.source.asOf(join?.snapshot.name, (source) =>
        run(readAhead(chunks(load, source, join), STEPS_PER_BATCH)),
      );
    };
    if (load.isReading) await withExactJoin(load, read);
    if (load.phase === "sweeping")
      await run(reconcile(load, "extra", () => prolongWatch(afterSweep(load.state)), spellings.source));
  }
  // Keys are watched in `awaiting-stream` too.
  if (isFilled(load.phase) && load.state.watch) await run(movedRows(load, load.state.watch));
  const canCloseGap = hasStream(
    await context.stage.newest(),
    context.settings,
    load.source.table,
    load.state.beganAfter ?? 0,
  );
  if (load.phase === "awaiting-stream" && canCloseGap && !signal.aborted) {
    context.listen({ type: "notice", message: `${load.target}: comparing it with its source, to close any gap` });
    if (isKeyless(load)) return closeGapByCount(load);
    // `prolongWatch` sets `until`, once the comparison has ended.
    const watch = load.state.watch ?? { batch: (await context.stage.newest()).number, until: 0 };
    const end = (): LoadState => prolongWatch({ ...load.state, watch, mayHaveGap: false });
    await load.stage(reconcile(load, "all", end, (await LoadSpellings.learn(load)).source));
  }
}

function reportPresumed({ run, target }: Load, { presumed }: LoadSpellings): void {
  if (presumed.length === 0) return;
  const message = `${target}: the stream has sent no value of ${presumed.join(", ")}, so the load may spell them in another way than the stream will. If it does, run \`stagemerge snapshot --replace ${target}\` then.`;
  run.context.listen({ type: "notice", message });
}

async function* chunks(load: Load, source: DatabaseTable, join?: Join): AsyncIterable<Step[]> {
  let state = load.state;
  // Rows that are read by address or digest can be missed on resuming: an update may have moved one behind the mark.
  if (state.mark && !load.source.isChunked && MODES[load.route.rule.mode].keyed) state = { ...state, mayHaveGap: true };
  const isOneSnapshot = join !== undefined && !state.mark;
  let placement: Placement | undefined;
  const beforeChunk = async (): Promise<void> => {
    placement = join?.placement ?? (await load.nextPlacement());
  };
  const pages = source.segmentsAfter(state.mark, beforeChunk, state.rows, load.segmentBytes, join?.isLacking);
  for await (const segments of pages) {
    yield segments.map((segment) => {
      state = { ...state, mark: segment.mark, rows: state.rows + segment.count };
      return load.stepFor(segment, placement as Placement, state, join?.snapshot.time);
    });
  }
  // No key change can cross one snapshot, and a row that was read again would be a version that the source never had.
  if (isOneSnapshot) state = { ...state, watch: undefined };
  yield [{ place: load.place, state: prolongWatch(afterAllRows(load, state, Date.now() * 1000 + CLOCK_SLACK_MICROS)) }];
}

/** Reads again the rows whose keys changed during the load, and ends the watch once the stream has passed the load. */
async function* movedRows(load: Load, watch: NonNullable<LoadState["watch"]>): AsyncIterable<Step[]> {
  const { place } = load;
  let entries: BatchEntry[];
  let moved = 0;
  let learning: Promise<LoadSpellings> | undefined;
  try {
    entries = await load.run.context.stage.entriesAfter(load.target, watch.batch);
    const placement = await load.nextPlacement();
    const keyColumns = load.source.columns.filter(({ name }) => load.keys.includes(name));
    for await (const keys of movedKeys(load, keyColumns, entries, watch.until)) {
      moved += keys.length;
      if (keys.length === 0) continue;
      learning ??= LoadSpellings.learn(load);
      const spellings = await learning;
      const sourceKeys = keys.map((key) => keyColumns.map((column, at) => spellings.read(column, key[at] ?? null)));
      for await (const rows of spellings.source.rowsWithKeys(keyColumns, sourceKeys))
        yield rows.map((row) => ({ place, change: load.insertOf(row, placement), state: load.state }));
    }
  } catch (error) {
    if (!isKind(error, "damaged")) throw error;
    // Retention has removed those batches.
    yield [{ place, state: { ...load.state, watch: undefined, mayHaveGap: true } }];
    return;
  }
  const newest = entries.at(-1);
  if (!newest) return;
  const state = { ...load.state, watch: { ...watch, batch: newest.batch } };
  const hasPassed = entries.some(({ times }) => times && times.last > watch.until);
  yield [{ place, state: moved > 0 ? prolongWatch(state) : hasPassed ? { ...state, watch: undefined } : state }];
}

/** The keys that rows have moved to, batch by batch. */
async function* movedKeys(
  load: Load,
  keyColumns: SourceColumn[],
  entries: BatchEntry[],
  until: number,
): AsyncIterable<Value[][]> {
  const { source, keys, route } = load;
  const staged = (name: string): string => route.columns.nameOf(name) ?? name;
  const columns = {
    all: source.columns.map(({ name }) => staged(name)),
    locating: [...keys, ...source.primaryKey].map(staged),
  };
  for (const entry of entries) {
    // The load's own batches have neither updates nor, as a rule, commit times.
    if (entry.times ? entry.times.first > until : entry.counts.update === 0) continue;
    const moved: Value[][] = [];
    for (const change of await load.run.context.stage.readChanges(entry)) {
      const row = partlyMovedRow(change, columns);
      if (row) moved.push(keyColumns.map(({ name }) => row[staged(name)] ?? null));
    }
    yield moved;
  }
}

/** Any read can be crossed by a key change, so each read prolongs the watch. */
function prolongWatch(state: LoadState): LoadState {
  const watch = state.watch && { ...state.watch, until: Date.now() * 1000 + CLOCK_SLACK_MICROS };
  return { ...state, watch };
}
