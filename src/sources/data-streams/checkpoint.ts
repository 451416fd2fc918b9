import { StagemergeError } from "../../model/errors.js";
import type { Rank } from "../../model/rank.js";
import { formatTimestamp, parseTimestamp } from "../../model/values/time.js";
import type { TableKeys } from "./stream-decoder.js";

export const EARLIEST = "earliest";

/** A record's position in the stream. Several records may share one `position`, so they are counted too. */
export interface StreamPosition {
  position: string;
  /** How many records have had this position, including this one. */
  count: number;
  /** The latest commit time up to here. */
  time?: number;
}

export interface Checkpoint {
  /**
   * Where to connect: the position before the last staged one. Whether the server starts at that position or after it,
   * the last staged record comes again. So no record that shares its position is lost, and seeing that record proves
   * that there is no gap.
   */
  begin: string;
  last?: StreamPosition;
  /** The tables' keys are stored, because the server may not send its metadata records again. */
  keys: TableKeys;
  /** The values of `replayFrom` that have been applied. */
  applied: string[];
  /** The re-read in progress. It is set until the stream is back where it was before `replayFrom` was applied. */
  replay?: Reread;
}

export interface Reread {
  until: StreamPosition;
  /** The newest batch that was staged before the re-read. */
  batch: number;
  /** For each table, the last re-read change that was found in the batches up to `batch`. */
  found: Readonly<Record<string, StagedMatch>>;
}

export interface StagedMatch {
  time: number;
  /** The highest rank of the batch that holds the change. */
  rank: Rank;
  endsBatch: boolean;
}

export const FIRST_RUN: Checkpoint = { begin: EARLIEST, keys: {}, applied: [] };

/** Where a run starts: at `replayFrom` if that is new, else where the last one ended. */
export function startingPoint(
  saved: Checkpoint | undefined,
  replayFrom: string | undefined,
  batch: number,
): Checkpoint {
  const current = saved ?? FIRST_RUN;
  if (replayFrom === undefined || current.applied.includes(replayFrom)) return current;
  const until = current.replay?.until ?? current.last;
  return {
    begin: replayFrom,
    keys: current.keys,
    applied: [...current.applied, replayFrom],
    replay: until && { until, batch, found: {} },
  };
}

/** Converts `replayFrom` to the `begin` parameter that the server takes. */
export function beginOf(replayFrom: string, timeZone: string): string {
  if (replayFrom.toLowerCase() === EARLIEST) return EARLIEST;
  const instant = parseTimestamp(replayFrom, timeZone);
  if (instant) return formatTimestamp(instant.micros);
  if (!/^\d{1,4}[-/.]\w{1,3}[-/.]\d/.test(replayFrom)) return replayFrom;
  throw new StagemergeError("config", `replayFrom is "${replayFrom}", which is not a time that can be read`, {
    fix: "Write it as 2026-03-01T09:00:00Z.",
  });
}

/** The checkpoint that follows a record at `position`. */
export function advance(from: Checkpoint, position: string, time: number | undefined, keys: TableKeys): Checkpoint {
  const { last } = from;
  const isShared = last?.position === position;
  return {
    ...from,
    keys,
    begin: isShared || !last ? from.begin : last.position,
    last: {
      position,
      count: isShared ? last.count + 1 : 1,
      time: time === undefined ? last?.time : Math.max(time, last?.time ?? time),
    },
  };
}

/** Skips the repeats that a new connection sends, up to the last record that was staged. */
export class CatchUp {
  private timesSeen = 0;
  private isDone = false;

  constructor(private readonly saved: Checkpoint) {}

  /** `time` is undefined for a bad record. Throws if the stream has gone past the saved record without sending it. */
  skips(position: string | undefined, time: number | undefined): boolean {
    const { last } = this.saved;
    if (!last || this.isDone) return false;
    // A stream that was re-created may give the same position to another change.
    if (position === last.position && last.time !== undefined && isLater(time, last)) throw positionGone(last);
    if (position === last.position) this.isDone = ++this.timesSeen === last.count;
    else if (position !== undefined && this.timesSeen > 0) this.isDone = true;
    else if (position !== undefined && position !== this.saved.begin && isLater(time, last)) throw positionGone(last);
    return position === last.position || !this.isDone;
  }
}

function isLater(time: number | undefined, last: StreamPosition): boolean {
  return last.time === undefined || (time !== undefined && time > last.time);
}

export function describePosition({ position, time }: StreamPosition): string {
  return time === undefined ? position : `${position} (committed ${formatTimestamp(BigInt(time))})`;
}

function positionGone(last: StreamPosition): StagemergeError {
  return new StagemergeError("input", `The saved position ${describePosition(last)} is no longer in the stream`, {
    fix:
      "If the stream was re-created, set `replayFrom: earliest`. If its trail files were purged, restore them and run " +
      "again; or set `replayFrom` to a time that the trail still has, and reload each table from `source.database` with `stagemerge snapshot --replace TABLE`.",
  });
}
