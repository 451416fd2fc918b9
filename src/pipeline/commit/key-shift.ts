import type { Replay } from "../fold/replay.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Done, TableState } from "./plan.js";

/**
 * A transaction such as `SET id = id + 1` moves a row onto a key before it moves that key's row away, so the table
 * lacks that row until the rest arrives. Only a later transaction shows that there is no rest. Until then, retention
 * keeps what it takes to fold the whole transaction again.
 */
export function openKeyShift(
  last: Done | undefined,
  { peaks }: TableState,
  fresh: TypedChange[],
  replay: Replay,
): TableState["openKeyShift"] {
  const xid = peaks?.xid;
  if (xid === undefined) return undefined;
  const earlier = last?.state.openKeyShift?.xid === xid ? last.state.openKeyShift : undefined;
  const moves = replay.linked.size > 0 && fresh.some((change) => change.xid === xid && replay.linked.has(change.key));
  if (!earlier && !moves) return undefined;
  const cut = earlier?.cut ?? last?.number ?? 0;
  return { xid, cut: Math.min(cut, replay.rewind()?.to ?? cut) };
}
