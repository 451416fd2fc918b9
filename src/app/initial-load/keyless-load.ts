// The rows of a table without a key cannot be written over those that it has, or they would be there twice. So its load
// begins with a truncate, and needs no sweep. Where changes of the stream cross the load, keyless-doubt.ts notices that.

import { MODES } from "../../model/modes.js";
import type { Placement } from "../../model/rank.js";
import { afterLastRow, type LoadState } from "../../pipeline/stage/load-state.js";
import { openComparison } from "../verify/open-comparison.js";
import { compareWhole, withDatabase } from "../verify/verify-database.js";
import type { Step, TableLoad } from "./table-load.js";

export function isKeyless({ keys, route }: TableLoad): boolean {
  return keys.length === 0 && MODES[route.rule.mode].keyed;
}

/**
 * Stages the truncate that a new load begins with. After a crash it is staged again, which does no harm. A load that is
 * joined to the stream at `joinedAt`, or was, begins anew, since its rows must all be of one snapshot.
 */
export async function emptyFirst(load: TableLoad, joinedAt?: Placement): Promise<void> {
  if (!isKeyless(load) || !(load.isNew || joinedAt || load.state.isJoined) || load.run.signal.aborted) return;
  const placement = joinedAt ?? (await load.nextPlacement());
  const change = { table: load.source.table, operation: "truncate", snapshot: true, placement } as const;
  const state = { ...load.state, rows: 0, mark: undefined, watch: undefined, isJoined: joinedAt && true };
  await load.stage(only({ place: load.place, change, state }));
}

/** The checkpoint after a load's last row. */
export function afterAllRows(load: TableLoad, state: LoadState, readUntil?: number): LoadState {
  return isKeyless(load)
    ? { ...afterLastRow(state), step: "done", readUntil: state.isJoined ? undefined : readUntil }
    : afterLastRow(state);
}

/** Repairs what has escaped both the load and the stream. Unlike a key's row, a copy must not be written ahead of the stream. */
export async function closeGapByCount(load: TableLoad): Promise<void> {
  const { context, signal } = load.run;
  const shard = load.route.rule.combine ? load.source.table : undefined;
  await withDatabase(context, async (mapped) => {
    const comparison = await openComparison(context, mapped, load.target, { signal }, shard);
    const held = await comparison.catchUp();
    if (held) throw held;
    await compareWhole(comparison, "confirmed");
  });
  await load.stage(only({ place: load.place, state: { ...load.state, mayHaveGap: false } }));
}

async function* only(step: Step): AsyncIterable<Step[]> {
  yield [step];
}
