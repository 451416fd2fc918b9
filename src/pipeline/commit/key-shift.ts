import type { Replay } from "../fold/replay.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Done, TableState } from "./plan.js";

/**
 * Names the newest transaction if it changes keys, so that retention keeps what it takes to fold it again. In `SET id =
 * id + 1` a row moves onto a key before that key's row moves away, so the table lacks a row until the rest arrives.
 * Only a later transaction shows that there is no rest.
 */
export function openKeyShift(
  last: Done | undefined,
  state: TableState,
  fresh: TypedChange[],
  replay: Replay,
): TableState["openKeyShift"] {
  const xid = state.peaks?.xid;
  if (xid === undefined) return undefined;
  const earlier = last?.state.openKeyShift?.xid === xid ? last.state.openKeyShift : undefined;
  const moves =
    replay.linkedKeys.size > 0 && fresh.some((change) => change.xid === xid && replay.linkedKeys.has(change.key));
  if (!earlier && !moves) return undefined;
  const base = earlier?.cut ?? last?.number ?? 0;
  return { xid, cut: Math.min(base, replay.rewind()?.to ?? base) };
}
