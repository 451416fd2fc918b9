import type { Cell } from "../../model/column.js";
import type { CopyRow } from "../../model/copy.js";
import type { Merge } from "../../pipeline/commit/plan.js";
import type { Stage } from "../../pipeline/stage/stage.js";
import { cellPages, dataFilePages } from "../../storage/files/read-cells.js";
import { MARKERS } from "../../storage/files/row-files.js";

/** Reads back the rows of a merge, one file at a time. A file that is gone is a `damaged` error. */
export async function* planRows(stage: Stage, merge: Merge | undefined): AsyncIterable<CopyRow[]> {
  if (!merge) return;
  const { format, files, columns, areDataFiles } = merge;
  const types = [...columns, ...MARKERS].map(({ type }) => type);
  for (const file of files) {
    const bytes = await stage.readFile(file);
    if (areDataFiles) for await (const page of dataFilePages(bytes)) yield page.map(wholeRow);
    else for await (const page of cellPages(format, bytes, types)) yield page.map(markedRow);
  }
}

export function wholeRow(cells: Cell[]): CopyRow {
  return { deleted: false, cells };
}

function markedRow(cells: CopyRow["cells"]): CopyRow {
  const absent = cells.pop() as Cell;
  const deleted = cells.pop() === "true";
  if (absent) for (let at = absent.indexOf("1"); at >= 0; at = absent.indexOf("1", at + 1)) cells[at] = undefined;
  return { deleted, cells };
}
