export const LOG_FOLDER = "_delta_log";

/** Marks a table that is being dropped, since a bucket cannot remove a folder in one step. */
export const DROP_MARK = `${LOG_FOLDER}/_dropped`;

const COMMIT_PATH = /^_delta_log\/(\d{20})\.json$/;
const CHECKPOINT_PATH = /^_delta_log\/(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$/;

/** What a log folder holds, oldest first. Log checkpoints that lack a part are left out. */
export interface Listing {
  commits: number[];
  checkpoints: { version: number; parts: string[] }[];
  isDropped: boolean;
}

/** `paths` are in ascending order, and begin at the table's folder. */
export function listingOf(paths: string[]): Listing {
  const commits = paths.filter((path) => COMMIT_PATH.test(path)).map(versionIn);
  const checkpoints: Listing["checkpoints"] = [];
  const partsSeen = new Map<string, string[]>();
  for (const path of paths) {
    const [, version, partCount = "1"] = CHECKPOINT_PATH.exec(path) ?? [];
    if (version === undefined) continue;
    const parts = [...(partsSeen.get(version + partCount) ?? []), path];
    partsSeen.set(version + partCount, parts);
    if (parts.length === Number(partCount)) checkpoints.push({ version: Number(version), parts });
  }
  return { commits, checkpoints, isDropped: paths.includes(DROP_MARK) };
}

/** The version that a file of the log belongs to; NaN for any other path. */
export function versionIn(path: string): number {
  return Number(/^_delta_log\/(\d{20})\./.exec(path)?.[1]);
}

export function commitPath(version: number): string {
  return `${versionPath(version)}.json`;
}

export function checkpointPath(version: number): string {
  return `${versionPath(version)}.checkpoint.parquet`;
}

function versionPath(version: number): string {
  return `${LOG_FOLDER}/${String(version).padStart(20, "0")}`;
}
