import type { CopyMark } from "../../model/copy.js";
import type { TableName } from "../../model/table-name.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { type KnownColumn, knownColumns } from "./layout.js";

/** Where a copy stands in its Delta table's history. It is the note of the copy's mark. */
export interface CopyPosition {
  table: TableName;
  stageId: string;
  tableId: string | undefined;
  /** The plan whose result the copy has, or is being filled with. */
  plan: number;
  /** When that plan was done. After a restore of the stage, another plan may have its number. */
  at: string;
  /** The columns that writes have, or may have, given the copy. */
  columns: KnownColumn[];
  /** A refill has begun, and has not ended. */
  isFilling?: boolean;
}

export function positionAt(table: TableName, stageId: string, done: Done): CopyPosition {
  const columns = knownColumns(done.state.schema);
  return { table, stageId, tableId: done.table?.tableId, plan: done.number, at: done.at, columns };
}

export function markOf(fence: number, position: CopyPosition): CopyMark {
  return { fence, note: JSON.stringify(position) };
}

/** Undefined if there is no mark, or its note is not ours. */
export function positionOf(mark: CopyMark | undefined): CopyPosition | undefined {
  try {
    const position: CopyPosition | null = JSON.parse(mark?.note ?? "null");
    return Array.isArray(position?.columns) ? position : undefined;
  } catch {
    return undefined;
  }
}

/** A mark's position, if it is of the table of `own`. A table outlasts the loss of its stage or a rebuild, but not both. */
export function ownPosition(mark: CopyMark | undefined, own: CopyPosition): CopyPosition | undefined {
  const found = positionOf(mark);
  const isOwn = found?.table === own.table && (found.stageId === own.stageId || found.tableId === own.tableId);
  return isOwn ? found : undefined;
}

export function microsOf({ at }: Done): number {
  return Date.parse(at) * 1000;
}
