// Where on the disk the files of an `add` or `remove` action are.
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { FileAction } from "./actions.js";
import { decodeZ85 } from "./z85.js";

const UUID_DIGITS = 20;

/** The names of data files and vector files. Delta passes over hidden ones. */
export const TABLE_FILE = /^([^._].*\.parquet|deletion_vector_.*\.bin)$/;

export function dataPath(tableFolder: string, uri: string): string {
  return uri.startsWith("file:") ? fileURLToPath(uri) : resolve(tableFolder, decodeURIComponent(uri));
}

/** Undefined if the data file has no deletion vector, or the log itself holds it. */
export function vectorPath(tableFolder: string, { deletionVector }: FileAction): string | undefined {
  if (!deletionVector || deletionVector.storageType === "i") return undefined;
  const place = deletionVector.pathOrInlineDv;
  if (deletionVector.storageType === "p") return dataPath(tableFolder, place);
  return join(tableFolder, place.slice(0, -UUID_DIGITS), vectorFileName(decodeZ85(place.slice(-UUID_DIGITS))));
}

export function vectorFileName(uuid: Buffer): string {
  return `deletion_vector_${uuid.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}.bin`;
}
