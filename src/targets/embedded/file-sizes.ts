import type { AddFile } from "../../storage/delta/actions.js";
import type { LogState } from "../../storage/delta/log-state.js";
import { statisticsOf } from "../../storage/delta/skipping.js";

/**
 * A weight is a guess at the bytes that rows take in memory. This is the weight of a full data file: 200,000 rows of
 * ten short columns. It bounds what one changed row costs, and what a statement must hold, whatever the table's size.
 */
const FULL_WEIGHT = 32_000_000;
const CELL_WEIGHT = 16;
const COMPRESSION_RATIO = 2;
const TYPICAL_ROW_BYTES = 100;

/** A tag of our files, since text may shrink twentyfold on the disk. */
export const UNCOMPRESSED_TAG = "stagemerge.uncompressedBytes";

const SMALL_WEIGHT = FULL_WEIGHT / 4;
const MAX_SMALL_FILES = 8;

/** Data files that are written anew together. */
export interface Group {
  files: AddFile[];
  weight: number;
}

export function weightOf(rows: number, columns: number, uncompressedBytes: number): number {
  return Math.max(rows * columns * CELL_WEIGHT, uncompressedBytes);
}

/** Packs neighbours into groups of up to a full file. */
export function pack(snapshot: LogState, files: AddFile[]): Group[] {
  const groups: Group[] = [];
  for (const file of files) groupWithRoom(groups, fileWeight(snapshot, file)).files.push(file);
  return groups;
}

/** Adds a weight to the last group if it fits there, else to a new one. */
export function groupWithRoom(groups: Group[], weight: number): Group {
  const last = groups.at(-1);
  const group = last && last.weight + weight <= FULL_WEIGHT ? last : { files: [], weight: 0 };
  if (group !== last) groups.push(group);
  group.weight += weight;
  return group;
}

/** How many files rows of this weight are cut into. A full file may grow by half before it is split. */
export function fileCount(weight: number): number {
  return Math.max(Math.round(weight / FULL_WEIGHT), 1);
}

/** The table's small files if they have piled up, else none. */
export function filesToCompact(snapshot: LogState): AddFile[] {
  const small = [...snapshot.files.values()].filter((file) => fileWeight(snapshot, file) < SMALL_WEIGHT);
  return small.length >= MAX_SMALL_FILES ? small : [];
}

/** A guess where the file has no statistics. */
function rowsIn(file: AddFile): number {
  return statisticsOf(file).numRecords ?? Math.ceil(file.size / TYPICAL_ROW_BYTES);
}

function fileWeight({ fields }: LogState, file: AddFile): number {
  const bytes = Number(file.tags?.[UNCOMPRESSED_TAG] ?? file.size * COMPRESSION_RATIO);
  return weightOf(rowsIn(file), fields.length, bytes);
}
