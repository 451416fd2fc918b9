import { StagemergeError } from "../../model/errors.js";
import { MODES } from "../../model/modes.js";
import { compareRanks, LOWEST_RANK, type Ordered } from "../../model/rank.js";
import type { TableName } from "../../model/table-name.js";
import type { ReplayOptions } from "../fold/replay.js";
import { type Hold, LostTable } from "../schema/hold.js";
import type { DonePoint, KeptBatches } from "./kept-batches.js";
import type { Done } from "./plan.js";
import { TABLE_GONE } from "./table-check.js";

export interface Remerge {
  /** A batch number, or the time from which batches were staged. By default all that are kept. */
  from?: number | Date;
  /** Builds a dropped table from the kept batches even if earlier ones are gone. */
  partial?: boolean;
  /** Takes a replaced, restored or damaged table as it is, and folds nothing again. */
  accept?: boolean;
  /** False says that a table which was taken over has had none of the changes that hold it. Nothing is folded again. */
  overlap?: boolean;
}

export const FROM_THE_START: Ordered = { rank: LOWEST_RANK, batch: 0, index: 0 };

/** Whether the kept batches hold every row: the table began empty and none was removed, or one of them truncates it. */
export async function canRebuild(kept: KeptBatches, { state }: Done): Promise<boolean> {
  const points = await kept.allMergePoints();
  const removed = points[0]?.isRetentionBoundary ? points[0].highWaterMarks?.rank : undefined;
  if (state.beganEmpty && removed === undefined) return true;
  const truncates = points.flatMap(({ batches }) => batches.flatMap(({ lastTruncate }) => lastTruncate ?? []));
  return (
    MODES[state.schema.mode].removesDeleted && truncates.some((rank) => compareRanks(rank, removed ?? LOWEST_RANK) > 0)
  );
}

export function cannotRebuild(table: TableName, loss: string): Hold {
  const accept = `\`stagemerge remerge ${table} --accept\` to go on with it as it is, or `;
  return new LostTable(
    `${loss}, and the kept batches do not reach back to its first row. Nothing was changed`,
    `Put back a newer copy of the table. Or run ${loss === TABLE_GONE ? "" : accept}\`stagemerge remerge ${table} --partial\` to build it from what is kept. \`stagemerge snapshot --replace\` then loads what it lacks.`,
  );
}

/** What a re-merge folds again, where the table still exists. */
export async function remergeScope(
  kept: KeptBatches,
  { from }: Remerge,
): Promise<Pick<ReplayOptions, "everythingFrom" | "newestUsablePlan">> {
  const points = await kept.allMergePoints();
  const boundary = points[0]?.isRetentionBoundary && points[0].highWaterMarks ? points[0] : undefined;
  if (boundary && from !== undefined && startsBefore(boundary, from)) {
    const message = `Batches up to ${boundary.through} were removed after \`stage.retention\`. Nothing was changed`;
    throw new StagemergeError("config", message, {
      fix: "Leave out --from to merge all kept batches again; `stagemerge batches` lists them.",
    });
  }
  const chosen = points
    .flatMap(({ plan, batches }) => batches.map((batch) => ({ plan, ...batch })))
    .filter(({ batch, at }) => from === undefined || (typeof from === "number" ? batch >= from : new Date(at) >= from));
  if (!chosen[0] && from === undefined) return {};
  if (!chosen[0]) {
    throw new StagemergeError("config", "No merged batch of this table is at or after --from", {
      fix: "`stagemerge batches` lists those that are kept.",
    });
  }

  const lowest = chosen.map(({ ranks }) => ranks.low).reduce((a, b) => (compareRanks(a, b) <= 0 ? a : b));
  // What ranks under a removed change cannot be applied again: it would undo that change.
  const everythingFrom =
    boundary?.highWaterMarks && compareRanks(lowest, boundary.highWaterMarks.rank) <= 0
      ? { rank: boundary.highWaterMarks.rank, batch: boundary.through + 1, index: 0 }
      : { rank: lowest, batch: chosen[0].batch, index: 0 };
  // Later versions may have the very damage that the re-merge is to fix.
  return { everythingFrom, newestUsablePlan: chosen[0].plan - 1 };
}

function startsBefore(boundary: DonePoint, from: number | Date): boolean {
  if (typeof from === "number") return from <= boundary.through;
  return from <= new Date(boundary.done.batches.at(-1)?.at ?? boundary.done.at);
}
