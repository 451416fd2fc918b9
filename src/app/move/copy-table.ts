import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { DeltaLog } from "../../storage/delta/log.js";
import { commitPath, LOG_FOLDER, listingOf, versionIn } from "../../storage/delta/log-listing.js";
import { placeOf } from "../../storage/delta/paths.js";
import { listed } from "../../storage/stores/bulk.js";
import { copyObjects, digestOf } from "../../storage/stores/copy.js";

/** Copies a table's folder as it is, so that its id, its history and its fences stay, and checks the copy. */
export async function copyTable(table: TableName, from: Store, to: Store): Promise<void> {
  await refuseOtherContent(table, from, to);
  const objects = await listed(from.listObjects(""));
  const isLog = ({ path }: { path: string }): boolean => path.startsWith(`${LOG_FOLDER}/`);
  // The log comes last, so that no reader finds a table without its files.
  await copyObjects(
    from,
    to,
    objects.filter((object) => !isLog(object)),
  );
  await copyObjects(from, to, objects.filter(isLog));
  const original = await new DeltaLog(from).latest();
  const problem = original && (await whyNotCopy(to, { id: original.metadata.id, version: original.version }));
  if (!problem) return;
  throw new StagemergeError("store", `The copy of ${table} in ${placeOf(to, "")} ${problem}`, {
    fix: `Stop whatever else writes to the table, and run the command again. If the original lacks that file too, run \`stagemerge remerge ${table}\` first.`,
  });
}

/** Undefined if the folder has this version of this table as its newest, with all its files. */
export async function whyNotCopy(
  folder: Store,
  { id, version }: { id: string; version: number },
): Promise<string | undefined> {
  const log = new DeltaLog(folder);
  const state = await log.latest();
  if (state?.metadata.id !== id) return "is not that table";
  if (state.version !== version) return `is at version ${state.version}, and the original at ${version}`;
  const [lost] = await log.lostFiles(state);
  return lost && `lacks ${lost.place}`;
}

/** The destination may hold a part of the table, or an earlier state of it, and nothing else. */
export async function refuseOtherContent(table: TableName, from: Store, to: Store): Promise<void> {
  const present = await listed(to.list(""));
  if (present.length === 0) return;
  const own = new Set(await listed(from.list("")));
  const newest = listingOf(present).commits.at(-1);
  const isSame = async (path: string): Promise<boolean> => (await digestOf(from, path)) === (await digestOf(to, path));
  const isOurs =
    newest === undefined
      ? present.every((path) => own.has(path))
      : (await isSame(commitPath(newest))) && !present.some((path) => versionIn(path) > newest && !own.has(path));
  if (isOurs) return;
  throw new StagemergeError("config", `${placeOf(to, "")} holds something other than ${table} as it is now`, {
    fix: "Move that folder's files away, or delete them if they are left from an earlier move. Then run the command again.",
  });
}
