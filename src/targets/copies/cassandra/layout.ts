// Which column of a stored table takes which Delta column.

import type { CopyColumn, CopyTable } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { findByName } from "../../../model/names.js";
import { isKey, type StoredColumn } from "./catalog.js";
import { type Codec, codecFor, type ValueOptions } from "./codec.js";

export interface BoundColumn extends StoredColumn, Codec {
  /** Where a row has its cell. */
  index: number;
}

export function storedAs(columns: StoredColumn[], name: string): StoredColumn | undefined {
  return findByName(columns, name, (column) => column.name);
}

/** Whether a table that the user made needs this column. A mirror does without stagemerge's own. */
export function isNeeded({ mode, keys }: CopyTable, { name, isOwn }: CopyColumn, { allow }: ValueOptions): boolean {
  if (keys.includes(name)) return true;
  return isOwn ? mode !== "mirror" && mode !== "keyless" : !allow.includes("missing-columns");
}

export function hasKeyOf({ keys }: CopyTable, columns: StoredColumn[]): boolean {
  const storedKeys = columns.filter(isKey);
  return storedKeys.length === keys.length && keys.every((key) => storedAs(storedKeys, key));
}

/** The columns that are written. Throws if the table cannot hold the rows, as far as that shows without them. */
export function bindColumns(table: CopyTable, columns: StoredColumn[], options: ValueOptions): BoundColumn[] {
  if (!hasKeyOf(table, columns)) {
    const storedKeys = columns.filter(isKey).map(({ name }) => name);
    throw refusal(
      `its primary key has the columns ${storedKeys.join(", ")}, but the rows are told apart by ${table.keys.join(", ")}`,
      "Give both the same columns, in any order: create the table anew, or set `keys` in `map`.",
    );
  }
  const missing = table.columns.filter((one) => !storedAs(columns, one.name) && isNeeded(table, one, options));
  if (missing.length > 0)
    throw refusal(
      `it has no column ${missing.map(({ name }) => name).join(", ")}`,
      missing.some(({ isOwn }) => isOwn)
        ? `Add what it lacks. A table in ${table.mode} mode needs stagemerge's own columns.`
        : "Add what it lacks. Or set `allow: missing-columns` in the copy's entry, to copy only the columns that it has.",
    );
  return table.columns.flatMap((column, index) => {
    const stored = storedAs(columns, column.name);
    if (stored?.kind === "static")
      throw refusal(
        `its column ${stored.name} is static, so that one row's value would replace another's`,
        "Create the table anew with an ordinary column.",
      );
    return stored ? { ...stored, ...codecFor(column, stored, options), index } : [];
  });
}

function refusal(cause: string, fix: string): StagemergeError {
  return new StagemergeError("config", cause, { fix });
}
