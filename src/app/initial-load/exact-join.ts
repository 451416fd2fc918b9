// In a mirror with a key, a change that the load has seen does no harm. In the other modes it would count twice. Capture
// can tell which those are: the rows are read in one snapshot, and rank just after the last change that the snapshot shows.
// A mirror without a key is emptied there. A table that keeps its changes is not given the rows that those have brought.

import { MODES } from "../../model/modes.js";
import { compareRanks, higherRank, type Placement, type Rank } from "../../model/rank.js";
import type { StagedChange } from "../../model/staged-change.js";
import { CaptureDatabase } from "../../sources/capture/database.js";
import type { Snapshot } from "../../sources/capture/snapshot.js";
import { requireDatabase } from "../../sources/database/source-database.js";
import type { SourceRow } from "../../sources/database/source-rows.js";
import { awaitCapture } from "../capture/await-capture.js";
import { isKeyless } from "./keyless-load.js";
import { StreamedRows } from "./streamed-rows.js";
import type { TableLoad } from "./table-load.js";

/** Transactions that commit in the same instant may become visible in another order. Another snapshot is then taken. */
const ATTEMPTS = 5;

export interface Join {
  snapshot: Snapshot;
  placement: Placement;
  /** Tells, once for each row of the snapshot, whether the table lacks it. Undefined if it lacks all. */
  isLacking?: (row: SourceRow) => boolean;
}

/** Runs `read` while the join's snapshot lasts. It gets no join if it needs none, or if no worker reads the stream. */
export async function withExactJoin(load: TableLoad, read: (join?: Join) => Promise<void>): Promise<void> {
  const { context, signal } = load.run;
  const settings = requireDatabase(context.settings);
  const { mode, combine } = load.route.rule;
  const needsJoin = isKeyless(load) || (MODES[mode].keepsEveryChange && !load.state.replaces);
  if (!settings.capture || combine || !needsJoin) return read();
  const hasRead = await CaptureDatabase.use(settings, async (holder) => {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const before = await context.stage.placementAfterAll(load.target);
      const snapshot = await holder.holdSnapshot();
      if (!(await CaptureDatabase.use(settings, (database) => awaitCapture(context, database, signal)))) break;
      const floor = await lastSeenRank(load, snapshot, before);
      if (floor === undefined) continue;
      const isLacking = isKeyless(load) ? undefined : await lackingRows(load, floor);
      await read({ snapshot, placement: { ...before, floor }, isLacking });
      return true;
    }
    return false;
  });
  if (!hasRead) await read();
}

/** Undefined if the snapshot shows a change that ranks above one which it does not show. */
async function lastSeenRank(
  load: TableLoad,
  snapshot: Snapshot,
  before: { batch: number; floor: Rank },
): Promise<Rank | undefined> {
  let seen = before.floor;
  let firstUnseen: Rank | undefined;
  for await (const changes of capturedAfter(load, before.batch)) {
    for (const { xid, rank } of changes) {
      if (snapshot.shows(xid as string)) seen = higherRank(seen, rank);
      else firstUnseen ??= rank;
    }
  }
  return firstUnseen !== undefined && compareRanks(firstUnseen, seen) < 0 ? undefined : seen;
}

async function lackingRows(load: TableLoad, floor: Rank): Promise<Join["isLacking"]> {
  const streamed = new StreamedRows(load);
  for await (const changes of capturedAfter(load, 0))
    for (const change of changes) if (compareRanks(change.rank, floor) <= 0) streamed.follow(change);
  return streamed.isEmpty ? undefined : (row) => !streamed.take(row);
}

/** The changes that the stream has brought to the table, batch by batch. */
async function* capturedAfter({ run, target }: TableLoad, batch: number): AsyncIterable<StagedChange[]> {
  const { stage } = run.context;
  const { entries } = await stage.keptEntries(target, batch, (await stage.newest()).heads[target]?.batch ?? 0);
  for (const entry of entries)
    if (entry.times) yield (await stage.readChanges(entry)).filter(({ xid }) => xid !== undefined);
}
