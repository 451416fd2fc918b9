import type { Position } from "../core/change.js";
import { StagemergeError } from "../core/errors.js";
import { compareRanks, higherRank } from "../core/rank.js";
import type { Epoch } from "./manifest.js";

/** These sources read the clock before they take their place in the log, so concurrent commits can cross. */
const CLOCK_SLACK_MICROS: Partial<Record<Position["kind"], number>> = { postgresql: 500_000, mysql: 500_000 };

const NEW_EPOCH_FIX =
  "If the trail or log was re-created or replaced, run `stagemerge epoch` and load again: what follows will rank " +
  "above all that came before. If this source's positions mean nothing, set `order: arrival`.";

/** Finds the epoch of a change and notes the change in it. Epochs count from 1. */
export function enterEpoch(epochs: Epoch[], position: Position, time: number | undefined): number {
  const earlier = epochs.findIndex((epoch) => epoch.closed && contains(epoch, position, time));
  if (earlier >= 0) return earlier + 1;

  if (epochs.at(-1)?.closed !== false) epochs.push({ kind: position.kind, closed: false });
  const epoch = epochs.at(-1) as Epoch;
  if (epoch.kind !== position.kind) {
    throw new StagemergeError(
      "input",
      `its ${position.kind} position cannot be compared with the ${epoch.kind} positions before it`,
      {
        fix: NEW_EPOCH_FIX,
      },
    );
  }
  if (position.commitOrdered) {
    if (fallsBack(epoch, position, time)) {
      throw new StagemergeError(
        "input",
        `the position falls back from ${epoch.high} to ${position.text}, while the commit time moves on`,
        {
          fix: NEW_EPOCH_FIX,
        },
      );
    }
    epoch.high = higherRank(epoch.high, position.text);
    if (time !== undefined) epoch.time = Math.max(epoch.time ?? time, time);
  }
  return epochs.length;
}

/** An old file that is loaded again after a new epoch has begun must not rank as new. */
function contains(epoch: Epoch, position: Position, time: number | undefined): boolean {
  if (epoch.kind !== position.kind || time === undefined || epoch.time === undefined || epoch.high === undefined)
    return false;
  return time <= epoch.time && compareRanks(position.text, epoch.high) <= 0;
}

function fallsBack({ high, time: latest }: Epoch, { kind, text }: Position, time: number | undefined): boolean {
  if (high === undefined || latest === undefined || time === undefined) return false;
  if (time <= latest + (CLOCK_SLACK_MICROS[kind] ?? 0)) return false;
  const commitOf = (position: string): string => (kind === "mysql" ? position : (position.split(".", 1)[0] as string));
  return compareRanks(text, high) < 0 && compareRanks(commitOf(text), commitOf(high)) < 0;
}
