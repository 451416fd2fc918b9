// A deletion vector lists the rows of a data file that no longer count, so that the file need not be written anew.
// See "Deletion Vectors" in https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
import { randomUUID } from "node:crypto";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { messageOf, StagemergeError } from "../../model/errors.js";
import { syncFile } from "../disk.js";
import type { AddFile, DeletionVector } from "./actions.js";
import { vectorFileName, vectorPath } from "./paths.js";
import { decodeRoaring, encodeRoaring } from "./roaring.js";
import { countBits, RowSet } from "./row-set.js";
import { withWideBounds } from "./statistics.js";
import { decodeZ85, encodeZ85 } from "./z85.js";

/** A vector file has this byte, and then for each vector its length, its bytes and their CRC-32. */
const FILE_VERSION = 1;

/** The deleted rows of each of these data files. */
export async function readDeletedRows(tableFolder: string, files: AddFile[]): Promise<RowSet[]> {
  const sets: RowSet[] = [];
  for (const file of files) {
    const vector = file.deletionVector;
    const path = vectorPath(tableFolder, file);
    const stored = vector && path ? await readStored(path, vector) : undefined;
    try {
      sets.push(vector ? decode(vector, stored) : new RowSet());
    } catch (cause) {
      const problem = `the deletion vector of ${file.path} in ${path ?? "the log"} is damaged: ${messageOf(cause)}`;
      throw new StagemergeError("engine", problem, {
        fix: "Restore the table's folder from a backup. Or else drop the table with `stagemerge drop TABLE` and run `stagemerge remerge TABLE`.",
        cause,
      });
    }
  }
  return sets;
}

/** Writes one file with a vector for each data file, and returns the data files with these vectors. */
export async function writeDeletedRows(tableFolder: string, deleted: Map<AddFile, RowSet>): Promise<AddFile[]> {
  if (deleted.size === 0) return [];
  const id = Buffer.from(randomUUID().replaceAll("-", ""), "hex");
  const parts: Buffer[] = [Buffer.of(FILE_VERSION)];
  let offset = 1;
  const files = Array.from(deleted, ([file, rows]): AddFile => {
    const bitmap = encodeRoaring(rows);
    const size = { sizeInBytes: bitmap.length, cardinality: countBits(rows.bits) };
    const deletionVector: DeletionVector = { storageType: "u", pathOrInlineDv: encodeZ85(id), offset, ...size };
    parts.push(bigEndian(bitmap.length), bitmap, bigEndian(crc32(bitmap)));
    offset += bitmap.length + 8;
    return { ...file, stats: withWideBounds(file.stats as string), deletionVector };
  });
  const path = join(tableFolder, vectorFileName(id));
  await writeFile(path, Buffer.concat(parts));
  await syncFile(path);
  return files;
}

/** Reads one vector with its length and checksum. Its file may hold those of a whole table. */
async function readStored(path: string, { offset, sizeInBytes }: DeletionVector): Promise<Buffer> {
  const handle = await open(path);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(sizeInBytes + 8), { position: offset ?? 0 });
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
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
