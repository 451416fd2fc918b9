// Each server of a replicated MySQL has a binlog of its own, and the same GTIDs. Within one binlog the two rise
// together, so a GTID that is out of step with its position shows that the connector has moved to another server.

import type { Epoch, GtidPlace } from "../../../model/manifest.js";
import type { Gtid } from "../../../model/position.js";
import { compareRanks } from "../../../model/rank.js";
import type { StagedChange } from "../../../model/staged-change.js";
import type { PositionedChange } from "../routed-change.js";
import type { ChangeLookup } from "./change-lookup.js";
import { RESTART_MICROS } from "./delivery.js";
import { timeLead, wasSentLater } from "./log-evidence.js";

export function recordGtid(epoch: Epoch, { source, number }: Gtid, order: string): void {
  epoch.gtids ??= {};
  const range = epoch.gtids[source];
  if (!range) epoch.gtids[source] = { low: { number, order }, high: { number, order } };
  else if (compareRanks(number, range.high.number) > 0) range.high = { number, order };
  else if (compareRanks(number, range.low.number) < 0) range.low = { number, order };
}

/** Whether the table has had this transaction, or a later one of its source. */
export function isKnownGtid(epochs: Epoch[], { source, number }: Gtid): boolean {
  return epochs.some(({ gtids }) => compareRanks(number, gtids?.[source]?.high.number ?? "0") <= 0);
}

/** Whether a change is of the newest transaction so far, or of a later one, in the current epoch's binlog, as is usual. */
export function continuesGtids(epochs: Epoch[], change: PositionedChange, gtid: Gtid): boolean {
  if (!isKnownGtid(epochs, gtid)) return true;
  const epoch = epochs.at(-1) as Epoch;
  // Another server may have the same transaction further on in a file of the same name.
  const mayBeResent = (change.rewoundAt ?? 0) > (epoch.sentAt ?? 0);
  return gtid.number === epoch.gtids?.[gtid.source]?.high.number && !mayBeResent && isInStep(epoch, change, gtid);
}

/** The index of the epoch in whose binlog a change lies, or -1 if it is of a new one. */
export function binlogOf(epochs: Epoch[], change: PositionedChange, gtid: Gtid): number {
  const current = epochs.at(-1) as Epoch;
  const range = current.gtids?.[gtid.source];
  // With a source that is new to this binlog, only the time tells a late record from a new primary, or a former one.
  const isOlder = range ? compareRanks(gtid.number, range.low.number) < 0 : isLate(current, change);
  if (!isOlder) return range && isInStep(current, change, gtid) ? epochs.length - 1 : -1;

  const fits = (epoch: Epoch): boolean => isInStep(epoch, change, gtid);
  const holder = epochs.findLastIndex((epoch) => fits(epoch) && spans(epoch, gtid));
  const nearest = holder >= 0 ? holder : epochs.findLastIndex(fits);
  return nearest >= 0 || range ? nearest : epochs.length - 1;
}

/** Finds the staged changes of the same transaction that came from another server, at positions of that server's binlog. */
export async function stagedFromElsewhere(lookup: ChangeLookup, isInKnownBinlog: boolean): Promise<StagedChange[]> {
  const { change } = lookup;
  const staged = await lookup.ofTransaction();
  if (!isInKnownBinlog) return staged;
  // From the same server it is an ordinary repeat, or another row of a transaction that came out of order.
  if (staged.some(({ position }) => position === change.position)) return [];
  return staged.filter(
    ({ position, sentAt = 0 }) =>
      fileOf(position) !== fileOf(change.position) ||
      (change.rewoundAt ?? 0) > sentAt ||
      (change.sentAt ?? 0) - sentAt > RESTART_MICROS,
  );
}

function isInStep(epoch: Epoch, change: PositionedChange, { source, number }: Gtid): boolean {
  const { order, log } = change.sourcePosition;
  const range = epoch.gtids?.[source];
  const agrees = (known: GtidPlace): boolean => {
    const side = Math.sign(compareRanks(order, known.order));
    if (number !== known.number) return side === Math.sign(compareRanks(number, known.number));
    // A transaction never spans two files, and its first change is not sent after its others.
    return fileOf(order) === fileOf(known.order) && (side >= 0 || !wasSentLater(epoch, change));
  };
  return range !== undefined && (epoch.name ?? log.name) === log.name && agrees(range.low) && agrees(range.high);
}

function spans({ gtids }: Epoch, { source, number }: Gtid): boolean {
  const range = gtids?.[source];
  return !!range && compareRanks(range.low.number, number) <= 0 && compareRanks(number, range.high.number) <= 0;
}

function isLate(epoch: Epoch, change: PositionedChange): boolean {
  if (wasSentLater(epoch, change)) return (change.time ?? 0) < (epoch.commits[0]?.time ?? 0);
  const latest = epoch.commits.at(-1)?.time;
  return (timeLead(epoch, change) ?? (change.time ?? 0) - (latest ?? 0)) < 0;
}

function fileOf(position = ""): string {
  return position.slice(0, position.indexOf("."));
}
