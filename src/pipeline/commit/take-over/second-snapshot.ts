import type { TableHead } from "../../../model/manifest.js";
import type { TableName } from "../../../model/table-name.js";
import { isUnsettled, lastSnapshotEnd, recordMissedSnapshot } from "../../stage/order/snapshots.js";
import type { Stage } from "../../stage/stage.js";
import type { Overlap } from "../plan.js";

/**
 * Marks a table as having missed a snapshot, since its older rows may be gone from the source. To a stage that was lost
 * or restored, a connector's second snapshot looks like the first: only the take-over shows the older rows.
 */
export async function doubtSnapshotAfterTakeOver(stage: Stage, table: TableName, overlap: Overlap): Promise<void> {
  const { position, time } = overlap;
  if (position === undefined || time === undefined) return;
  const { heads, snapshotEnds } = stage.known;
  const head = heads[table];
  const end = head && lastSnapshotEnd(head, snapshotEnds);
  if (!head || !end || head.missedSnapshot || !isUnsettled(head, end)) return;
  if (end.sourcePosition.text === position || (end.time ?? time) <= time) return;
  await stage.amend((amended) => recordMissedSnapshot(amended[table] as TableHead, end));
}
