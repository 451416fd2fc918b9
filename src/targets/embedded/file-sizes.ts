import type { AddFile } from "../../storage/delta/actions.js";
import type { LogState } from "../../storage/delta/log-state.js";
import { liveRowCount, sortedBy, statisticsOf } from "../../storage/delta/skipping.js";
import { byPartition } from "./partitions.js";

/**
 * The size of a full data file, estimated as its rows in memory: 200,000 rows of ten short columns. It bounds what
 * one changed row costs, and what a statement must hold, whatever the table's size.
 */
const FULL_FILE_BYTES = 32_000_000;
const CELL_BYTES = 16;
const COMPRESSION_RATIO = 2;
const TYPICAL_ROW_BYTES = 100;

/** Our files are tagged with their uncompressed size, since text may shrink twentyfold on the disk. */
export const UNCOMPRESSED_TAG = "stagemerge.uncompressedBytes";

export const SMALL_FILE_BYTES = FULL_FILE_BYTES / 4;
const MAX_SMALL_FILES = 8;

/**
 * A file is written anew once more than this share of its rows is deleted. Readers thus scan at most twice the rows
 * that count, and compaction writes at most one row for each that has changed.
 */
const MAX_DELETED_SHARE = 0.5;

/** Each part of a search hashes the changed keys again, so the parts are few and large. */
const SEARCH_PART_ROWS = 1_000_000;
const MAX_SEARCH_PARTS = 3;
/** A part's key columns must all be on this machine at once. */
const MOST_PART_ROWS = 10_000_000;

/** How many full files are read for one change file. They must all be on this machine at once. */
const MOST_FILES_AT_ONCE = 8;

/** Data files that are written anew together. */
export interface FileGroup {
  files: AddFile[];
  bytes: number;
}

export function estimatedBytes(rows: number, columns: number, uncompressedBytes: number): number {
  return Math.max(rows * columns * CELL_BYTES, uncompressedBytes);
}

/** Packs files into groups of up to a full file, by partition and then in the order of the stored column `key`. */
export function pack(state: LogState, files: AddFile[], key?: string): FileGroup[] {
  const sorted = key === undefined ? files : sortedBy(files, key);
  const groups: FileGroup[] = [];
  for (const file of byPartition(sorted).flat()) groupWithRoom(groups, bytesOf(state, file)).files.push(file);
  return groups;
}

/** Packs files by the size of the change file that their changed rows give, each of which may be in it twice. */
export function packChanged(state: LogState, changedRows: Map<AddFile, number>): FileGroup[] {
  const groups: FileGroup[] = [];
  for (const file of byPartition([...changedRows.keys()]).flat()) {
    const changed = bytesOfRows(state, file, 2 * (changedRows.get(file) as number));
    groupWithRoom(groups, Math.max(changed, bytesOf(state, file) / MOST_FILES_AT_ONCE)).files.push(file);
  }
  return groups;
}

/** Adds so many bytes to the last group if they fit there, else to a new one. */
export function groupWithRoom(groups: FileGroup[], bytes: number): FileGroup {
  const last = groups.at(-1);
  const group = last && last.bytes + bytes <= FULL_FILE_BYTES ? last : { files: [], bytes: 0 };
  if (group !== last) groups.push(group);
  group.bytes += bytes;
  return group;
}

/** How many files rows of this size are split into. A full file may grow by half before it is split. */
export function fileCount(bytes: number): number {
  return Math.max(Math.round(bytes / FULL_FILE_BYTES), 1);
}

/** The small files of each partition in which they have piled up. */
export function filesToCompact(state: LogState): AddFile[] {
  const small = [...state.files.values()].filter((file) => bytesOf(state, file) < SMALL_FILE_BYTES);
  return byPartition(small).flatMap((files) => (files.length >= MAX_SMALL_FILES ? files : []));
}

/** Whether a file keeps enough rows, after losing so many more, to get a deletion vector and not be written anew. */
export function isWorthKeeping(file: AddFile, lostRows: number): boolean {
  const rows = liveRowCount(file);
  // Delta allows a vector only on a file whose statistics count its rows.
  return rows !== undefined && rows - lostRows >= (1 - MAX_DELETED_SHARE) * rowsIn(file);
}

/** Cuts files, in their order, into parts whose keys separate statements search, so that each has a core. */
export function searchParts(files: AddFile[]): AddFile[][] {
  const rows = files.reduce((sum, file) => sum + rowsIn(file), 0);
  const usual = Math.min(Math.ceil(rows / SEARCH_PART_ROWS), MAX_SEARCH_PARTS);
  const count = Math.max(usual, Math.ceil(rows / MOST_PART_ROWS));
  const size = Math.ceil(files.length / Math.max(count, 1));
  return files.flatMap((_, index) => (index % size === 0 ? [files.slice(index, index + size)] : []));
}

/** The estimated size of so many of a file's rows. */
export function bytesOfRows({ fields }: LogState, file: AddFile, rows: number): number {
  const uncompressed = Number(file.tags?.[UNCOMPRESSED_TAG] ?? file.size * COMPRESSION_RATIO);
  return estimatedBytes(rows, fields.length, (uncompressed * rows) / Math.max(rowsIn(file), 1));
}

/** The count is guessed from the size where the file has no statistics. */
function rowsIn(file: AddFile): number {
  return statisticsOf(file).numRecords ?? Math.ceil(file.size / TYPICAL_ROW_BYTES);
}

function bytesOf(state: LogState, file: AddFile): number {
  return bytesOfRows(state, file, liveRowCount(file) ?? rowsIn(file));
}
