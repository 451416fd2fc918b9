// A deletion vector lists the rows of a data file that no longer count, so that the file need not be written anew.
// See "Deletion Vectors" in https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
import { randomUUID } from "node:crypto";
import { crc32 } from "node:zlib";
import pLimit from "p-limit";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { AddFile, DeletionVector } from "./actions.js";
import { MissingFile, placeOf, vectorFileName, vectorPath } from "./paths.js";
import { decodeRoaring, encodeRoaring } from "./roaring.js";
import { countBits, RowSet } from "./row-set.js";
import { withWideBounds } from "./statistics.js";
import { decodeZ85, encodeZ85 } from "./z85.js";

/** A vector file has this byte, and then for each vector its length, its bytes and their CRC-32. */
const FILE_VERSION = 1;

const READS_AT_ONCE = 16;

/** The deleted rows of each of these data files. */
export async function readDeletedRows(store: Store, files: AddFile[]): Promise<RowSet[]> {
  const byPath = new Map<string, DeletionVector[]>();
  for (const file of files) {
    const [path, vector] = [vectorPath(store, file), file.deletionVector];
    if (path && vector && !byPath.get(path)?.push(vector)) byPath.set(path, [vector]);
  }
  const read = await pLimit(READS_AT_ONCE).map(byPath, ([path, vectors]) => readStored(store, path, vectors));
  const stored = new Map(read.flat());
  return files.map((file) => rowsOf(store, file, stored));
}

function rowsOf(store: Store, file: AddFile, stored: Map<DeletionVector, Buffer>): RowSet {
  const vector = file.deletionVector;
  try {
    return vector ? decode(vector, stored.get(vector)) : new RowSet();
  } catch (cause) {
    const path = vectorPath(store, file);
    const place = path === undefined ? "the log" : placeOf(store, path);
    throw new StagemergeError(
      "engine",
      `the deletion vector of ${file.path} in ${place} is damaged: ${messageOf(cause)}`,
      {
        fix: "Restore the table's folder from a backup. Or else drop the table with `stagemerge drop TABLE` and run `stagemerge remerge TABLE`.",
        cause,
      },
    );
  }
}

/** Writes one file with a vector for each data file, and returns the data files with these vectors. */
export async function writeDeletedRows(store: Store, deleted: Map<AddFile, RowSet>): Promise<AddFile[]> {
  if (deleted.size === 0) return [];
  const id = Buffer.from(randomUUID().replaceAll("-", ""), "hex");
  const parts: Buffer[] = [Buffer.of(FILE_VERSION)];
  let offset = 1;
  const files = Array.from(deleted, ([file, rows]): AddFile => {
    const bitmap = encodeRoaring(rows);
    const size = { sizeInBytes: bitmap.length, cardinality: countBits(rows.bits) };
    const deletionVector: DeletionVector = { storageType: "u", pathOrInlineDv: encodeZ85(id), offset, ...size };
    const stored = Buffer.concat([bigEndian(bitmap.length), bitmap, bigEndian(crc32(bitmap))]);
    parts.push(stored);
    offset += stored.length;
    return { ...file, stats: withWideBounds(file.stats as string), deletionVector };
  });
  await store.put(vectorFileName(id), Buffer.concat(parts));
  return files;
}

/** Reads some of a file's vectors in one request, each with its length and checksum. */
async function readStored(store: Store, path: string, vectors: DeletionVector[]): Promise<[DeletionVector, Buffer][]> {
  const startOf = ({ offset }: DeletionVector): number => offset ?? 0;
  const endOf = (vector: DeletionVector): number => startOf(vector) + vector.sizeInBytes + 8;
  const [first, last] = [Math.min(...vectors.map(startOf)), Math.max(...vectors.map(endOf))];
  const bytes = await store.getRange(path, first, last - first);
  if (!bytes) throw new MissingFile(store, path);
  return vectors.map((vector) => [vector, bytes.subarray(startOf(vector) - first, endOf(vector) - first)]);
}

function decode({ pathOrInlineDv, sizeInBytes, cardinality }: DeletionVector, stored: Buffer | undefined): RowSet {
  // Z85 pads to a multiple of four bytes.
  const bytes = stored ? checked(stored, sizeInBytes) : decodeZ85(pathOrInlineDv).subarray(0, sizeInBytes);
  const rows = decodeRoaring(bytes);
  const count = countBits(rows.bits);
  if (count !== cardinality) throw new Error(`it has ${count} rows, not ${cardinality}`);
  return rows;
}

function checked(stored: Buffer, size: number): Buffer {
  if (stored.length !== size + 8 || stored.readUInt32BE(0) !== size) throw new Error("its length is wrong");
  const bytes = stored.subarray(4, -4);
  if (stored.readUInt32BE(4 + size) !== crc32(bytes)) throw new Error("its checksum is wrong");
  return bytes;
}

function bigEndian(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
