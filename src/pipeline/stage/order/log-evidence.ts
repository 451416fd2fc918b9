// A position below the highest is a repeat, a late record, or the start of a new log. This file weighs the signs.
// None of them is proof: times can be wrong, and rows can return to earlier values.

import type { Epoch } from "../../../model/manifest.js";
import { compareRanks, positionRank, type Rank } from "../../../model/rank.js";
import { isInTheFuture } from "../../../model/values/time.js";
import type { PositionedChange } from "../routed-change.js";
import type { ChangeLookup, RowHistory } from "./change-lookup.js";
import { follows } from "./compare-changes.js";

const DAY = 86_400_000_000;

/** A record that seems older than this may as well come from a server whose clock is wrong. */
const LATEST_RECORD = 30 * DAY;

/** Why a change cannot be of the epoch, or undefined if it is a repeat or late. `rank` is what it would have there. */
export async function signOfNewLog(epoch: Epoch, rank: Rank, lookup: ChangeLookup): Promise<string | undefined> {
  const { change } = lookup;
  const lead = timeLead(epoch, change);
  if (isOtherServer(epoch, change) && !change.sourcePosition.gtid)
    return `it was made on server ${change.sourcePosition.server}, and not on ${epoch.servers?.join(" or ")}`;
  if ((lead !== undefined && lead <= 0 && lead > -LATEST_RECORD) || (await lookup.hasOriginalAt(rank)))
    return undefined;

  const row = await lookup.ofRow(rank);
  const place = row && placeInRow(row, change, rank);
  if (place === "last") return "its before image is the row as the later positions have left it";
  if (place === "here" || lead === undefined || lead <= 0) return undefined;
  if (change.snapshot || lead > (change.sourcePosition.log.timeSlack ?? 0)) return "the commit time moves on";
  // A record that was only held up on its way was sent before those that overtook it.
  const isHarmless = row?.isAllThatFollows && row.changes.every((other) => compareRanks(other.rank, rank) < 0);
  if (isHarmless) return undefined;
  if (wasSentLater(epoch, change)) return "it was made and sent later";
  // Of two changes to one row, the later statement is nearly always the later commit.
  const isOverruled = row !== undefined || change.operation === "truncate";
  return change.sentAt === undefined && isOverruled ? "it was made later" : undefined;
}

/** Whether a change is a repeat or a late record of an epoch that has ended, as when an old file is loaded again. */
export async function isOfEndedLog(epoch: Epoch, rank: Rank, lookup: ChangeLookup): Promise<boolean> {
  const { change } = lookup;
  const lead = timeLead(epoch, change);
  if (isOtherServer(epoch, change) || (lead ?? 0) > (change.sourcePosition.log.timeSlack ?? 0)) return false;
  if (await lookup.hasOriginalAt(rank)) return true;
  if (lead === undefined || lead > 0 || wasSentLater(epoch, change)) return false;
  const row = await lookup.ofRow(rank);
  return !row || placeInRow(row, change, rank) !== "last";
}

/**
 * By how much a change seems to be newer than the commits that it would precede; undefined if the times do not tell.
 * It goes by the median of their times, so that one wrong time among them counts for nothing.
 */
export function timeLead(
  { commits, sentAt: lastSent = commits.at(-1)?.time ?? 0 }: Epoch,
  { time, laterTime, sourcePosition, snapshot, sentAt }: PositionedChange,
): number | undefined {
  // A snapshot row has the time at which it was read, which may be after commits that follow it.
  if (snapshot && sentAt !== undefined && sentAt <= lastSent) return 0;
  if (time === undefined || isInTheFuture(time)) return undefined;
  const credible = commits.filter((commit) => !isInTheFuture(commit.time));
  const above = credible.filter(({ order }) => compareRanks(order, sourcePosition.order) >= 0);
  const times = above.map((commit) => commit.time).sort((a, b) => a - b);
  const middle = times[(times.length - 1) >> 1];
  if (middle === undefined || credible.some((commit) => !above.includes(commit) && commit.time > middle + DAY))
    return undefined;
  // A change below the log's first commit would precede that commit too.
  const bound = above[0] === commits[0] ? Math.min(middle, above[0]?.time ?? middle) : middle;
  if (time > bound || laterTime === undefined) return time - bound;
  return laterTime <= bound ? laterTime - bound : undefined;
}

export function wasSentLater(epoch: Epoch, { sentAt }: PositionedChange): boolean {
  return sentAt !== undefined && epoch.sentAt !== undefined && sentAt > epoch.sentAt;
}

/** Whether the change is a row of an incremental snapshot that the connector has read since it moved to another server. */
export function wasReadElsewhere(epoch: Epoch, change: PositionedChange): boolean {
  return Boolean(change.snapshot) && isOtherServer(epoch, change) && wasSentLater(epoch, change);
}

function isOtherServer({ servers }: Epoch, { sourcePosition: { server } }: PositionedChange): boolean {
  return server !== undefined && servers !== undefined && !servers.includes(server);
}

/** Whether the images put a change where its position does (`here`), or after all others of its row (`last`). */
function placeInRow({ changes, keys }: RowHistory, change: PositionedChange, rank: Rank): "here" | "last" | undefined {
  const next = changes.find((other) => compareRanks(positionRank(other), rank) > 0);
  const last = changes.at(-1);
  if (!next || !last) return undefined;
  const [fitsHere, fitsLast] = [follows(change, next, keys), follows(last, change, keys)];
  if (fitsHere === "no" && fitsLast === "likely") return "last";
  return fitsHere === "likely" && fitsLast === "no" ? "here" : undefined;
}
