import type { Position } from "../../model/position.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import { TextColumn } from "../../model/values/text-column.js";
import type { RoutedChange } from "./routed-change.js";

/**
 * Keeps what ranked a table's changes and is not staged, so that they can be ranked again if another writer commits
 * first. Most of it is the same from one change to the next, and only a change that differs is kept whole.
 */
export class Origins {
  /** For each change, itself or an earlier one that is like it. */
  private readonly models: RoutedChange[] = [];
  private readonly orders = new TextColumn();
  private readonly ordinals = new TextColumn();

  add(change: RoutedChange): void {
    const last = this.models.at(-1);
    // The images would keep the input in memory.
    const model = last && isAlike(last, change) ? last : { ...change, before: undefined, after: undefined };
    this.models.push(model);
    const position = change.sourcePosition;
    this.orders.append(position?.order === position?.text ? undefined : position?.order);
    this.ordinals.append(position?.ordinal);
  }

  /** The change as it was added, given its staged part. */
  routed(staged: StagedChange): RoutedChange {
    const { index, position, opaque, unique } = staged;
    const model = this.models[index] as RoutedChange;
    const sourcePosition = model.sourcePosition && {
      ...model.sourcePosition,
      text: position as string,
      order: opaque ? undefined : (this.orders.text(index) ?? position),
      ordinal: this.ordinals.text(index),
      unique,
    };
    return { ...model, ...withRank(staged, staged), sourcePosition };
  }
}

function isAlike(a: RoutedChange, b: RoutedChange): boolean {
  return (
    a.route === b.route &&
    a.source === b.source &&
    a.laterTime === b.laterTime &&
    a.stepsBack === b.stepsBack &&
    a.isSweep === b.isSweep &&
    a.migrated === b.migrated &&
    a.headUpdate === b.headUpdate &&
    isEqual(a.placement, b.placement) &&
    isEqual(a.initialSnapshot, b.initialSnapshot) &&
    isAlikePosition(a.sourcePosition, b.sourcePosition)
  );
}

function isAlikePosition(a: Position | undefined, b: Position | undefined): boolean {
  if (!a || !b) return a === b;
  return (
    a.commitOrdered === b.commitOrdered &&
    a.isPause === b.isPause &&
    a.server === b.server &&
    isEqual(a.log, b.log) &&
    isEqual(a.gtid, b.gtid)
  );
}

/** Compares objects whose fields are plain values. */
function isEqual<Flat extends object>(a: Flat | undefined, b: Flat | undefined): boolean {
  if (a === b || !a || !b) return a === b;
  for (const name in a) if (a[name] !== b[name]) return false;
  for (const name in b) if (a[name] !== b[name]) return false;
  return true;
}
