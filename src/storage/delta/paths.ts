// Where in a table's store the files of an `add` or `remove` action are.
import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { FileAction } from "./actions.js";
import { decodeZ85 } from "./z85.js";

const UUID_DIGITS = 20;

export const CHANGE_FOLDER = "_change_data";

/**
 * The paths of data files, change files and vector files. They lie directly in a table's folder, in partition folders,
 * or under the two random characters that Spark uses with column mapping. Delta passes over hidden ones.
 */
export const TABLE_FILE =
  /^(_change_data\/)?([^/]+=[^/]*\/|[A-Za-z0-9]{2}\/)*([^._/][^/]*\.parquet|deletion_vector_[^/]*\.bin)$/;

/** Splits a URL into its bucket, if any, and its path. Hadoop's `s3a://` is `s3://`. */
const ABSOLUTE = /^(?:file:(?:\/\/)?|(s3|oci)[an]?:\/\/([^/]+))(\/.*)$/;

/** The log names a file that the store lacks. */
export class MissingFile extends Error {
  readonly place: string;

  constructor(store: Store, path: string) {
    super(`${placeOf(store, path)} is missing`);
    this.place = placeOf(store, path);
  }
}

/** How messages show a path: as this machine's own, or else as a URL. */
export function placeOf(store: Store, path: string): string {
  const url = store.locate(path);
  return url.startsWith("file:") ? fileURLToPath(url) : url;
}

/** The log may also name a file by its whole URL, as in a shallow clone. In a bucket, it must be in the table's folder. */
export function dataPath(store: Store, uri: string): string {
  if (!/^[a-z][\w+.-]*:\//i.test(uri)) return decodeURIComponent(uri);
  const [, scheme, bucket, path] = ABSOLUTE.exec(uri) ?? [];
  const [, ownScheme, ownBucket, folder = ""] = ABSOLUTE.exec(store.locate("")) ?? [];
  const relative = path && posix.relative(bucket ? folder : decodeURIComponent(folder), decodeURIComponent(path));
  if (relative && scheme === ownScheme && bucket === ownBucket && !(bucket && relative.startsWith("../")))
    return relative;
  throw new StagemergeError("engine", `its data file ${uri} lies outside its folder`, {
    fix: "Use Spark for this table (`engine.url`, and `stagemerge move TABLE --to spark`), or make it a deep copy of the table that it was cloned from.",
  });
}

/** Undefined if the data file has no deletion vector, or the log itself holds it. */
export function vectorPath(store: Store, { deletionVector }: FileAction): string | undefined {
  if (!deletionVector || deletionVector.storageType === "i") return undefined;
  const place = deletionVector.pathOrInlineDv;
  if (deletionVector.storageType === "p") return dataPath(store, place);
  return posix.join(place.slice(0, -UUID_DIGITS), vectorFileName(decodeZ85(place.slice(-UUID_DIGITS))));
}

export function vectorFileName(uuid: Buffer): string {
  return `deletion_vector_${uuid.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}.bin`;
}
