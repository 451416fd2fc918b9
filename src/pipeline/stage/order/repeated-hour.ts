import type { RepeatedHour } from "../../../model/manifest.js";
import { compareRanks } from "../../../model/rank.js";
import type { RoutedChange } from "../routed-change.js";

/** A commit time that falls by less than this has only crossed another. */
const SLACK_MICROS = 60_000_000;

/**
 * Chooses between the two instants that a commit time can mean when clocks go back an hour. The second pass begins where
 * the time falls while the position rises. `hours` has what each log has shown so far.
 */
export function settleRepeatedHour(hours: Record<string, RepeatedHour>, change: RoutedChange): void {
  const { time, laterTime, sourcePosition, route } = change;
  if (time === undefined || laterTime === undefined || time === laterTime) return;
  // Without positions, only a table's own changes are sure to arrive in order.
  const log = sourcePosition?.log.kind ?? route.target;
  const order = sourcePosition?.order ?? "0";
  const hour = hours[log];
  if (!hour || Math.abs(time - hour.first.time) >= laterTime - time) {
    if (!hour || time > hour.first.time) hours[log] = { first: { order, time } };
    return;
  }
  if (compareRanks(order, hour.first.order) < 0) return;
  const isAfterTheFall = hour.secondFrom !== undefined && compareRanks(order, hour.secondFrom) >= 0;
  if (isAfterTheFall || time < hour.first.time - SLACK_MICROS) {
    if (!isAfterTheFall) hour.secondFrom = order;
    change.time = laterTime;
  } else {
    hour.first = { order, time: Math.max(time, hour.first.time) };
  }
}
