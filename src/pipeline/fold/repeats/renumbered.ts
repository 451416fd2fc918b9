import { compareRanks } from "../../../model/rank.js";
import type { StagedChange } from "../../../model/staged-change.js";
import type { Route } from "../../../settings/map/table-map.js";
import { contentOf } from "../../stage/order/compare-changes.js";
import { judgeByCount, type Member } from "./member.js";

/**
 * Marks the repeats at a position whose changes were numbered anew; returns false if they were not. Debezium's
 * PostgreSQL connector may count from 1 again when it restarts inside a transaction, and the numbers then show only
 * where a delivery begins. `members` are in order of arrival.
 */
export function judgeRenumbered(members: Member[], route: Route | undefined): boolean {
  const deliveries = deliveriesOf(members.map(({ change }) => change));
  const [first, ...later] = deliveries.map(([change]) => change as StagedChange);
  if (!first || later.every(({ rank }) => compareRanks(rank, first.rank) >= 0)) return false;

  const deliveryOf = new Map(deliveries.flatMap((changes, number) => changes.map((change) => [change, number])));
  const ordinals = new Map<string, Set<string | undefined>>();
  const accepted = new Map<string, number>();
  for (const member of members) {
    const content = contentOf(member.change, route);
    const name = `${deliveryOf.get(member.change)} ${content}`;
    const equals = (ordinals.get(name) ?? new Set()).add(member.change.ordinal);
    ordinals.set(name, equals);
    judgeByCount(member, content, equals.size, accepted);
  }
  return true;
}

/** Within a delivery, the ordinals rise with the time of sending. */
function deliveriesOf(changes: StagedChange[]): StagedChange[][] {
  const deliveries: StagedChange[][] = [];
  let last: StagedChange | undefined;
  for (const change of changes.toSorted((a, b) => (a.sentAt ?? 0) - (b.sentAt ?? 0) || compareRanks(a.rank, b.rank))) {
    if (!last || (change.sentAt !== last.sentAt && compareRanks(change.rank, last.rank) <= 0)) deliveries.push([]);
    deliveries.at(-1)?.push(change);
    last = change;
  }
  return deliveries;
}
