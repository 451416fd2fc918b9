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
  /** Why the last try failed. */
  problem?: { isOutage: boolean; message: string; fix?: string };
}

export async function readProgress(store: Store, copy: CopiedTable): Promise<CopyProgress> {
  const stored = await getJson<CopyProgress>(store, pathOf(copy)).catch((error: unknown) =>
    isKind(error, "damaged") ? undefined : Promise.reject(error),
  );
  return stored ?? { plan: 0 };
}

export function writeProgress(store: Store, copy: CopiedTable, progress: CopyProgress): Promise<void> {
  return store.put(pathOf(copy), Buffer.from(`${JSON.stringify(progress)}\n`));
}

/** The newest plan whose rows no copy of the table needs any more. Infinity if it has no copy. */
export async function copiedThrough(
  { stage, settings }: Pick<IntakeContext, "stage" | "settings">,
  table: TableName,
): Promise<number> {
  const all = await Promise.all(copiesOfTable(settings, table).map((copy) => readProgress(stage.store, copy)));
  return Math.min(...all.map(({ plan }) => plan));
}

function pathOf({ table, place }: CopiedTable): string {
  return `tables/${table}/copies/${sha256(place).slice(0, 16)}.json`;
}
