import { compareOrder, compareRanks, positionRank, type Rank } from "../../model/rank.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { TableHistory } from "./table-history.js";

/**
 * Whether new changes go on at the position of the last merged one without changing which halves form pairs. A whole
 * transaction can have one position, and this spares each of its plans from reading all of it again.
 *
 * `joinHalves` pairs a delete with the insert after it, or two halves in either order that are alone at their rank.
 */
export async function followsWholePairs(fresh: TypedChange[], history: TableHistory<TypedChange>): Promise<boolean> {
  if (fresh.length === 0) return false;
  const first = fresh.reduce((lowest, change) => (compareOrder(change, lowest) < 0 ? change : lowest));
  for await (const { highWaterMarks, batches } of history.mergePoints()) {
    const highest = highWaterMarks?.rank;
    if (highest === undefined || compareRanks(first.rank, highest) < 0) return false;
    if (!fresh.some((change) => change.half && compareRanks(positionRank(change), highest) <= 0)) return false;
    const batch = batches.findLast(({ ranks }) => ranks.high === highest);
    if (!batch) continue;
    const merged = await history.read(batch);
    const last = merged.at(-1);
    if (last?.rank !== highest || (last.operation === "delete" && first.operation === "insert")) return false;
    return first.rank !== highest || (countAt(highest, merged) > 2 && countAt(highest, fresh) > 2);
  }
  return false;
}

function countAt(rank: Rank, changes: TypedChange[]): number {
  return changes.reduce((count, change) => count + Number(change.rank === rank), 0);
}
