import { StagemergeError } from "../../model/errors.js";
import type { Rank } from "../../model/rank.js";
import { formatTimestamp, parseTimestamp } from "../../model/values/time.js";
import type { TableKeys } from "./stream-decoder.js";

export const EARLIEST = "earliest";

/** A record's place in the stream. Several records may share a position. */
export interface Mark {
  position: string;
  /** How many records at that position there are up to this one. */
  count: number;
  /** The latest commit time up to here. */
  time?: number;
}

export interface Checkpoint {
  /**
   * Where to connect: the position before the last one. Whether the server then starts at it or after it, the last
   * record comes again. So none that shares its position is lost, and meeting it proves that there is no gap.
   */
  begin: string;
  last?: Mark;
  /** Metadata records are not sure to be sent again. */
  keys: TableKeys;
  /** The values of `replayFrom` that have been applied. */
  applied: string[];
  /** Set while the stream is behind where it had been before a replay. */
  replay?: Reread;
}

export interface Reread {
  until: Mark;
  /** The newest batch from before the replay. */
  batch: number;
  /** Per table, the last change that was found among those batches. */
  found: Readonly<Record<string, Found>>;
}

export interface Found {
  time: number;
  /** The highest rank of its batch, and whether it is that batch's last change. */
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

/** `replayFrom` as the server takes it. */
export function beginOf(replayFrom: string, timeZone: string): string {
  if (replayFrom.toLowerCase() === EARLIEST) return EARLIEST;
  const instant = parseTimestamp(replayFrom, timeZone);
  if (instant) return formatTimestamp(instant.micros);
  if (!/^\d{1,4}[-/.]\w{1,3}[-/.]\d/.test(replayFrom)) return replayFrom;
  throw new StagemergeError("config", `replayFrom is "${replayFrom}", which is not a time that can be read`, {
    fix: "Write it as 2026-03-01T09:00:00Z.",
  });
}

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

/** Passes over what a new connection sends again, up to the last record that was staged. */
export class CatchUp {
  private met = 0;
  private isDone = false;

  constructor(private readonly saved: Checkpoint) {}

  /** `time` is undefined for a bad record. Throws if the stream has gone past the saved record without sending it. */
  passesOver(position: string | undefined, time: number | undefined): boolean {
    const { last } = this.saved;
    if (!last || this.isDone) return false;
    // A stream that was re-created may give the same position to another change.
    if (position === last.position && last.time !== undefined && isLater(time, last)) throw gone(last);
    if (position === last.position) this.isDone = ++this.met === last.count;
    else if (position !== undefined && this.met > 0) this.isDone = true;
    else if (position !== undefined && position !== this.saved.begin && isLater(time, last)) throw gone(last);
    return position === last.position || !this.isDone;
  }
}

function isLater(time: number | undefined, last: Mark): boolean {
  return last.time === undefined || (time !== undefined && time > last.time);
}

export function describeMark({ position, time }: Mark): string {
  return time === undefined ? position : `${position} (committed ${formatTimestamp(BigInt(time))})`;
}

function gone(last: Mark): StagemergeError {
  return new StagemergeError("input", `The saved position ${describeMark(last)} is no longer in the stream`, {
    fix:
      "If the stream was re-created, set `replayFrom: earliest`. If its trail files were purged, restore them and run " +
      "again; or set `replayFrom` to a time that the trail still has, and reload the tables with `stagemerge snapshot --replace`.",
  });
}
