// Reads what version 0.1 stored. The stage is never rewritten: its records are brought up to date as they are read.
import type { Epoch, Manifest } from "../../model/manifest.js";
import { splitPositionText } from "../../model/position.js";
import { TextColumn } from "../../model/values/text-column.js";

/** In format 1, an epoch had only its latest time in place of a list of commits. */
export function manifestAfterFormat1(manifest: Manifest): Manifest {
  for (const head of Object.values(manifest.heads)) {
    head.epochs = head.epochs.map(({ time, ...epoch }: Epoch & { time?: number }) => ({
      ...epoch,
      commits: epoch.high === undefined || time === undefined ? [] : [{ order: epoch.high, time }],
    }));
    // The first row is not known, so only a snapshot beyond all that is staged is taken for a second one.
    if (head.counts.insert + head.counts.update > 0) head.firstRow = { order: head.floor.replace(/^\d+\./, "") };
  }
  return manifest;
}

/** A batch file had no column for the ordinal. Its ranks stay, since those of MySQL and SQL Server end in one. */
export function ordinalsInFormat1(positions: TextColumn, flags: TextColumn): TextColumn {
  const ordinals = new TextColumn(positions.length);
  for (let row = 0; row < positions.length; row++) {
    const text = flags.text(row)?.includes("u") ? undefined : positions.text(row);
    ordinals.append(text && splitPositionText(text).ordinal);
  }
  return ordinals;
}
