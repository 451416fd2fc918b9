import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { AddFile, DeletionVector } from "../../../src/storage/delta/actions.js";
import { vectorPath } from "../../../src/storage/delta/paths.js";
import { encodeZ85 } from "../../../src/storage/delta/z85.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { drop, ITEM, Lake, put } from "./lake.js";

export const SUMMARY = "count(*), sum(id), sum(CASE WHEN name = 'new' THEN id ELSE 0 END)";

/** A table of one file, in which a row's number is its id. */
export function lakeOf(count: number, deletionVectors = true): Promise<Lake> {
  const rows = Array.from({ length: count }, (_, id) => put(String(id), "old"));
  return Lake.with(ITEM, rows, { deletionVectors });
}

/** A table whose vector has been written twice, and has an array and bits. Returns what `SUMMARY` must give. */
export async function markedLake(): Promise<{ lake: Lake; summary: string[] }> {
  const lake = await lakeOf(70_000);
  const dropped = Array.from({ length: 5000 }, (_, index) => index * 3);
  await lake.merge(
    ITEM,
    dropped.map((id) => drop(String(id))),
  );
  await lake.merge(ITEM, [put("1", "new"), put("3", "new"), put("69999", "new")]);
  const sum = (69_999 * 70_000) / 2 - dropped.reduce((a, b) => a + b) + 3;
  return { lake, summary: [65_001, sum, 70_003].map(String) };
}

/** The data file that a commit has given a vector. */
export function markedFile(lake: Lake, version: number): AddFile & { deletionVector: DeletionVector } {
  return lake.actions(version).find(({ add }) => add?.deletionVector)?.add as AddFile & {
    deletionVector: DeletionVector;
  };
}

/** Commits, as another writer, a new vector for the file that the last commit marked. The `add` may come first. */
export function replaceVector(lake: Lake, version: number, deletionVector: DeletionVector): void {
  const add = markedFile(lake, version - 1);
  const remove = {
    path: add.path,
    deletionVector: add.deletionVector,
    deletionTimestamp: Date.now(),
    dataChange: true,
  };
  lake.writeCommit(version, [{ add: { ...add, deletionVector } }, { remove }]);
}

/** The vector that a commit has written to a file, as the log would hold it. */
export function inlined(lake: Lake, version: number): DeletionVector {
  const file = markedFile(lake, version);
  const { offset, sizeInBytes, cardinality } = file.deletionVector;
  const bytes = readFileSync(join(lake.folder, vectorPath(new FolderStore(lake.folder), file) as string)).subarray(
    Number(offset) + 4,
  );
  const padded = Buffer.concat([bytes.subarray(0, sizeInBytes)], Math.ceil(sizeInBytes / 4) * 4);
  return { storageType: "i", pathOrInlineDv: encodeZ85(padded), sizeInBytes, cardinality };
}
