import type { Cell, Column } from "../../model/column.js";
import type { RawCell } from "../../model/raw-cell.js";
import type { FormatName } from "../../model/store.js";
import { type FileRow, fileFormat } from "./file-format.js";

/** What a merge does to one key. A cell that is undefined keeps the table's value. */
export interface MergeRow {
  deleted: boolean;
  cells: (RawCell | undefined)[];
}

/** The columns that the files of a merge have after those of the table. */
export const MARKERS: Column[] = [
  { name: "deleted", type: "boolean" },
  { name: "absent", type: "string" },
];

/** Encodes one of the files of a `MergeRequest`. */
export async function encodeMergeRows(
  format: FormatName,
  columns: Column[],
  rows: Iterable<MergeRow>,
): Promise<Uint8Array> {
  return (await fileFormat(format)).write([...numbered(columns), ...MARKERS], withMarkers(rows, columns.length));
}

/** Encodes the file of a `LookupRequest`. */
export async function encodeKeys(format: FormatName, columns: Column[], keys: Cell[][]): Promise<Uint8Array> {
  return (await fileFormat(format)).write(numbered(columns), keys);
}

function numbered(columns: Column[]): Column[] {
  return columns.map(({ type }, index) => ({ name: `c${index}`, type }));
}

function* withMarkers(rows: Iterable<MergeRow>, width: number): Iterable<FileRow> {
  const marked = new Array<RawCell | undefined>(width + MARKERS.length);
  for (const row of rows) {
    for (let index = 0; index < width; index++) marked[index] = row.cells[index];
    marked[width] = row.deleted ? "true" : "false";
    marked[width + 1] = absentMask(row);
    yield marked;
  }
}

function absentMask({ deleted, cells }: MergeRow): Cell {
  if (deleted || !cells.includes(undefined)) return null;
  return Array.from(cells, (cell) => (cell === undefined ? "1" : "0")).join("");
}
