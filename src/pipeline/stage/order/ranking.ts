// Gives a change its rank. Nothing after this asks what kind of source a change came from.

import type { TableHead } from "../../../model/manifest.js";
import { higherRank, LOWEST_RANK, type Placement, type Rank } from "../../../model/rank.js";
import type { PositionedChange, RoutedChange } from "../routed-change.js";
import { isMidStream, rankAroundSnapshots } from "../snapshots.js";
import { enterEpoch } from "./epochs.js";

export function rankByPosition(head: TableHead, arrival: PositionedChange, epoch: number): void {
  const { order, ordinal } = arrival.sourcePosition;
  const stated = `${epoch}.${order}`;
  if (isMidStream(head, arrival, stated)) arrival.initialSnapshot = undefined;
  enterEpoch(head.epochs, epoch, arrival);
  const rank = rankAroundSnapshots(head, arrival, stated);
  arrival.rank = ordinal === undefined ? rank : `${rank}.${ordinal}`;
  arrival.ordinal = ordinal;
  arrival.unranked = false;
  head.floor = higherRank(head.floor, arrival.rank);
}

export function rankByPlacement(head: TableHead, arrival: RoutedChange, batch: number): void {
  const { placement, sourcePosition } = arrival;
  arrival.rank = placement ? rankOf(placement) : `${head.floor}.${batch}`;
  arrival.unranked = placement?.kind !== "as-before" || sourcePosition?.order === undefined;
  arrival.ordinal = arrival.unranked ? undefined : sourcePosition?.ordinal;
  if (arrival.after !== undefined) head.firstRow ??= { order: LOWEST_RANK };
}

function rankOf(placement: Placement): Rank {
  switch (placement.kind) {
    case "before-all":
      return LOWEST_RANK;
    case "after-batch":
      return `${placement.floor}.${placement.batch}.0`;
    case "before-batch":
      return placement.rank.replace(/\d+$/, (batch) => `${BigInt(batch) - 1n}.${Number.MAX_SAFE_INTEGER}`);
    case "as-before":
      return placement.rank;
  }
}
