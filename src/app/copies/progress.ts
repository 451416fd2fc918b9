// What the stage knows of a table's copies. It serves `status` and retention; a copy itself goes by its own mark.

import { sha256 } from "../../model/digest.js";
import { isKind } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { type CopiedTable, copiesOfTable } from "../../settings/copies/copied-tables.js";
import { getJson } from "../../storage/stores/json.js";

export interface CopyProgress {
  /** The plan that the copy was last seen to have, or to be filled with; 0 if none. */
  plan: number;
  isFilling?: boolean;
  /** A plan after which the Delta table could not fill the copy: it was dropped, or had no key yet. */
  waitsAt?: number;
  /** Why the last try failed. */
  problem?: { isOutage: boolean; message: string; fix?: string; since?: string };
}

export async function readProgress(store: Store, copy: CopiedTable): Promise<CopyProgress> {
  return (await readIfValid<CopyProgress>(store, pathOf(copy, "json"))) ?? { plan: 0 };
}

export function writeProgress(store: Store, copy: CopiedTable, progress: CopyProgress): Promise<void> {
  return store.put(pathOf(copy, "json"), Buffer.from(`${JSON.stringify(progress)}\n`));
}

/** In how many rows a comparison has found the copy to differ, since it was last filled. */
export async function readDrift(store: Store, copy: CopiedTable): Promise<number> {
  return (await readIfValid<{ differingRows: number }>(store, pathOf(copy, "drift.json")))?.differingRows ?? 0;
}

/** It is kept apart from the progress, which a worker may write at the same time. */
export function writeDrift(store: Store, copy: CopiedTable, differingRows: number): Promise<void> {
  const path = pathOf(copy, "drift.json");
  return differingRows > 0
    ? store.put(path, Buffer.from(`${JSON.stringify({ differingRows })}\n`))
    : store.delete(path);
}

/** The newest plan whose rows no copy of the table needs any more. Infinity if it has no copy. */
export async function copiedThrough(
  { stage, settings }: Pick<IntakeContext, "stage" | "settings">,
  table: TableName,
): Promise<number> {
  const all = await Promise.all(copiesOfTable(settings, table).map((copy) => readProgress(stage.store, copy)));
  return Math.min(...all.map(({ plan }) => plan));
}

function readIfValid<Value>(store: Store, path: string): Promise<Value | undefined> {
  return getJson<Value>(store, path).catch((error: unknown) =>
    isKind(error, "damaged") ? undefined : Promise.reject(error),
  );
}

function pathOf({ table, place }: CopiedTable, extension: string): string {
  return `tables/${table}/copies/${sha256(place).slice(0, 16)}.${extension}`;
}
