// GoldenGate names all columns but the LOBs as the key of a table that has none, and so it does for a table whose key they
// really are. Only a second row with the same values in them tells the two apart.

import { hasKey } from "../../model/modes.js";
import { compareOrder } from "../../model/rank.js";
import { whereIs } from "../../model/staged-change.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { OldRow } from "../fold/net-rows.js";
import type { TypedChange } from "../schema/change-converter.js";
import { Hold } from "../schema/hold.js";
import { contentColumns, HasNoKey } from "../schema/keyless.js";
import type { Key } from "../schema/keys.js";
import { type SchemaColumn, sourceName, type TableSchema } from "../schema/schema.js";
import type { FoldJob } from "./fold-into-files.js";
import { stagedFormOf } from "./staged-form.js";

const LOB = /^\w+ (\w*LOB|\w*TEXT|LONG|XML(TYPE)?|JSONB?|IMAGE|BYTEA)\b/;

/** Whether these changes must be checked for identical rows. Debezium, which sends halves, names only real keys. */
export function mayBringIdenticalRows(schema: TableSchema, changes: TypedChange[]): boolean {
  const { mode, keys, keysFrom } = schema;
  if (!hasKey(mode) || !keysFrom || "declared" in keysFrom) return false;
  const others = columnsBesideKey(schema);
  if (schema.hasPrimaryKey && others.length > 0) return false;
  // JSON does not tell a LOB from other text. To check every table with a text column would slow most merges down.
  const mayBeLob = ({ type, declaredAs }: SchemaColumn): boolean =>
    declaredAs ? LOB.test(declaredAs.family) : others.length < keys.length && (type === "string" || type === "binary");
  return others.every(mayBeLob) && changes.some(bringsRow);
}

function columnsBesideKey(schema: TableSchema): SchemaColumn[] {
  return contentColumns(schema).filter(({ id }) => !schema.keys.includes(id));
}

/** Throws if `changes` put a second row on a key, before a merge makes one row of the two. Sorts them. */
export async function checkIdenticalRows(
  job: FoldJob,
  changes: TypedChange[],
  oldRows: Map<Key, OldRow | undefined>,
): Promise<void> {
  if (!mayBringIdenticalRows(job.draft.after, changes)) return;
  const isThere = ({ key, time = 0 }: TypedChange): boolean => {
    const old = oldRows.get(key);
    if (!old || old.deleted) return false;
    // A row that a load or another stage has written may be the very one that an older change brings.
    const mergedAt = Date.parse(job.fold.own(old.cells, "_cdc_merged_at") ?? job.last?.at ?? "") * 1000;
    return !(old.isLoaded || job.last?.state.overlap) || time > mergedAt + CLOCK_SLACK_MICROS;
  };
  const second = findSecondRow(changes.sort(compareOrder), isThere);
  if (!second) return;
  const place = whereIs(await stagedFormOf(job, second));
  const lobs = columnsBesideKey(job.draft.after).map(sourceName).join(", ");
  if (lobs)
    throw new Hold(
      `its records name all columns but ${lobs} as its key, as GoldenGate does where there is none and those are LOBs. The one at ${place} adds a second row with the same key. Nothing was changed`,
      `If the table has no key, set \`keys: none\` and \`mode: mirror\` in its \`map\` entry. If its rows are ever updated or deleted, also set \`excludeColumns: [${lobs}]\`. If those columns are its key, name them under \`keys\`.`,
    );
  throw new HasNoKey(
    `its records name all columns as its key, and the one at ${place} adds a row that it has already. Nothing was changed`,
    "If the table has no key, set `keys: none` and `mode: mirror` in its `map` entry. If those columns are its key, name them under `keys`.",
  );
}

function findSecondRow(changes: TypedChange[], wasThere: (change: TypedChange) => boolean): TypedChange | undefined {
  const isLive = new Map<Key, boolean>();
  /** In `SET id = id + 1`, a row moves onto a key before that key's row moves away. */
  const crowded = new Map<Key, TypedChange>();
  let isTruncated = false;
  for (const change of changes) {
    const { operation, key, from, xid } = change;
    const [crowding] = crowded.values();
    if (crowding && from !== undefined && crowding.xid !== xid) return crowding;
    if (operation === "truncate") {
      isLive.clear();
      isTruncated = true;
    } else if (operation === "delete" || change.snapshot) isLive.set(key, false);
    else if (bringsRow(change)) {
      if (from !== undefined && !crowded.delete(from)) isLive.set(from, false);
      if (isLive.get(key) ?? (!isTruncated && wasThere(change))) {
        if (from === undefined || crowded.has(key)) return change;
        crowded.set(key, change);
      }
      isLive.set(key, true);
    }
  }
  return [...crowded.values()][0];
}

function bringsRow({ operation, from, half, snapshot, position }: TypedChange): boolean {
  return (operation === "insert" || from !== undefined) && !half && !snapshot && position !== undefined;
}
