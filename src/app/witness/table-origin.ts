// What the stage knows of how a table was first filled, which decides what its rows can prove.

import type { Manifest, TableHead } from "../../model/manifest.js";
import type { KeptBatches } from "../../pipeline/commit/kept-batches.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { Done } from "../../pipeline/commit/plan.js";
import type { TableLog } from "../../pipeline/commit/table-log.js";
import { appliesTruncates } from "../../pipeline/stage/ddl/judge-ddl.js";
import { type LoadState, loadSourceName, loadStateOf } from "../../pipeline/stage/load-state.js";
import type { Route } from "../../settings/map/table-map.js";
import type { SampledChange } from "./sample.js";

/** How far, in microseconds, the source's clock may be ahead of ours. GoldenGate's times may be in another zone. */
const CLOCK_SLACK = { goldengate: 14 * 3_600_000_000, other: 60_000_000 };

/** How far back a search for snapshot rows goes. A stream that is further behind gives no evidence against the table. */
const SEARCHED_PLANS = 200;

/** A table as the witness finds it in one turn. */
export interface Subject {
  context: MergeContext;
  log: TableLog;
  kept: KeptBatches;
  newest: Done;
  manifest: Manifest;
  head: TableHead;
  route: Route;
  equalAt: string | undefined;
}

/** The table's initial load, with the last batch that it has committed. */
export function loadOf({ manifest, log }: Subject): (LoadState & { batch: number }) | undefined {
  const state = loadStateOf(manifest, log.table);
  return state && { ...state, batch: manifest.sources[loadSourceName(log.table)]?.batch ?? 0 };
}

/** Whether the table should have all of its source's rows. If not, an update may well find none, or a stub. */
export function isComplete(subject: Subject, { state }: Done): boolean {
  const { context, head, route, equalAt } = subject;
  // A table that has taken the name may have brought only some of its rows.
  if (head.lineage?.beginning) return (equalAt ?? "") > head.lineage.beginning.stagedAt;
  if (equalAt || loadOf(subject) || state.totals.truncate > 0) return true;
  // A filtered snapshot looks whole, and `truncates: ignore` is the setting for it.
  const hasSnapshot = head.snapshots?.some(({ hasFirst, hasLast }) => hasFirst && hasLast) === true;
  return hasSnapshot && appliesTruncates(route, context.settings);
}

/**
 * Makes a test of whether a change was committed after all rows were read from the source's table, by a load, a
 * connector's snapshot or a repair. Such a row may show an earlier change already. `earliest` is the first time asked.
 */
export async function committedAfterReads(
  subject: Subject,
  earliest: number,
): Promise<(change: SampledChange) => boolean> {
  const { context, log, newest, head } = subject;
  const slack = head.epochs.at(-1)?.kind === "goldengate" ? CLOCK_SLACK.goldengate : CLOCK_SLACK.other;
  // What retention has removed is at least that old.
  const atMost = (at: string | undefined): number =>
    (at === undefined ? Date.now() - context.settings.stage.retention : Date.parse(at)) * 1000 + slack;
  const load = loadOf(subject);
  const loadedAt = load && atMost((await context.stage.manifests.get(load.batch))?.at);
  const { beganEmpty, overlap, since } = newest.state;
  const takenOverAt = beganEmpty && !overlap ? 0 : atMost((await log.done.get(overlap?.plan ?? since))?.at);
  const readAt = Math.max(takenOverAt, await lastReadInStream(subject, earliest, load?.batch ?? 0));
  return ({ time = 0, commitNumber = "" }) => {
    const followsExport =
      load?.asOf !== undefined && /^\d+$/.test(commitNumber) && BigInt(commitNumber) > BigInt(load.asOf);
    return (readAt === 0 || time > readAt) && (loadedAt === undefined || followsExport || time > loadedAt);
  };
}

/** Only a batch that was staged after `earliest` can have rows that were read after it. 0 if none has any. */
async function lastReadInStream({ kept }: Subject, earliest: number, loadedThrough: number): Promise<number> {
  const latestBy = (at: string): number => Date.parse(at) * 1000 + CLOCK_SLACK.other;
  let [latest, plans] = [0, 0];
  for await (const { done, batches } of kept.mergePoints()) {
    if (latestBy(done.at) < earliest) break;
    if (++plans > SEARCHED_PLANS) return Number.POSITIVE_INFINITY;
    for (const { readAt = 0, batch, at } of batches) {
      if (readAt !== "unknown") latest = Math.max(latest, readAt);
      else if (batch > loadedThrough) latest = Math.max(latest, latestBy(at));
    }
  }
  return latest;
}
