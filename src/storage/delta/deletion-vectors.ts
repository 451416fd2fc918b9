// A deletion vector lists the rows of a data file that no longer count, so that the file need not be written anew.
// See "Deletion Vectors" in https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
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
  const vectorFiles = new Map<string, Buffer>();
  const sets: RowSet[] = [];
  for (const file of files) {
    const path = vectorPath(tableFolder, file);
    if (path && !vectorFiles.has(path)) vectorFiles.set(path, await readFile(path));
    try {
      sets.push(file.deletionVector ? decode(file.deletionVector, vectorFiles.get(path ?? "")) : new RowSet());
    } catch (cause) {
      const problem = `the deletion vector of ${file.path} in ${path ?? "the log"} is damaged: ${messageOf(cause)}`;
      throw new StagemergeError("engine", problem, {
        fix: "Restore the table's folder from a backup, or remove it and load the table again.",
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

function decode(vector: DeletionVector, vectorFile: Buffer | undefined): RowSet {
  const rows = decodeRoaring(
    // Z85 pads to a multiple of four bytes.
    vectorFile ? storedBytes(vector, vectorFile) : decodeZ85(vector.pathOrInlineDv).subarray(0, vector.sizeInBytes),
  );
  const count = countBits(rows.bits);
  if (count !== vector.cardinality) throw new Error(`it has ${count} rows, not ${vector.cardinality}`);
  return rows;
}

function storedBytes({ offset, sizeInBytes }: DeletionVector, file: Buffer): Buffer {
  const start = (offset ?? 0) + 4;
  const bytes = file.subarray(start, start + sizeInBytes);
  const isWhole = start + sizeInBytes + 4 <= file.length && file.readUInt32BE(start - 4) === sizeInBytes;
  if (!isWhole) throw new Error("its length is wrong");
  if (file.readUInt32BE(start + sizeInBytes) !== crc32(bytes)) throw new Error("its checksum is wrong");
  return bytes;
}

function bigEndian(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
