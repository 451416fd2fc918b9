import { sha256 } from "../../model/digest.js";
import { isKind } from "../../model/errors.js";
import type { SidecarFile } from "../../model/source.js";
import type { Store } from "../../model/store.js";
import { parseExact, stringifyExact } from "../../model/values/exact-json.js";
import { isValueObject, type Value, type ValueObject } from "../../model/values/value.js";
import { hiddenNames } from "../../settings/map/shaping.js";
import type { Settings } from "../../settings/settings.js";
import { listJson } from "../../storage/stores/json.js";
import { isPastAbort } from "./ddl/ddl-reports.js";

const FOLDER = "discards";

/** A record that was set aside. */
export interface Discard {
  place: string;
  cause: string;
  /** The record as `stagemerge load` reads it. Missing where values that must not be stored could not be taken out. */
  record?: string;
}

/** The discards of one batch, release or abort. */
export interface DiscardGroup {
  id: string;
  /** When they were set aside. Older versions did not record that. */
  at?: string;
  /** The id of the statement, if this is a DDL that has aborted a run. */
  ddl?: string;
  discards: Discard[];
}

/** The same discards always get the same path, so meeting them again adds nothing. */
export function discardFile(discards: Discard[], ddl?: string): SidecarFile {
  const id = sha256(JSON.stringify(discards)).slice(0, 12);
  const body: DiscardGroup = { id, at: new Date().toISOString(), ddl, discards };
  return { path: `${FOLDER}/${id}.json`, body };
}

export async function* listDiscards(store: Store): AsyncIterable<DiscardGroup> {
  for await (const { value } of listJson<DiscardGroup>(store, FOLDER)) yield value;
}

/** Whether the stream lacks a discarded record. An aborted DDL is met again, so it counts only until it is dealt with. */
export async function hasDiscards(store: Store): Promise<boolean> {
  try {
    for await (const { ddl } of listDiscards(store)) if (!ddl || !(await isPastAbort(store, ddl))) return true;
    return false;
  } catch (error) {
    if (isKind(error, "damaged")) return true;
    throw error;
  }
}

export function deleteDiscards(store: Store, id: string): Promise<void> {
  return store.delete(`${FOLDER}/${id}.json`);
}

/** A bad record's table may be unknown, so it loses every column that any rule excludes or masks. */
export function withoutExcludedColumns(record: string, map: Settings["map"]): string | undefined {
  // A record that cannot be read cannot be filtered, and nothing says which of its members are columns.
  if (map?.some(({ where, onlyColumns }) => where || onlyColumns)) return undefined;
  const excluded = new Set(map?.flatMap(hiddenNames).map((name) => name.toLowerCase()));
  if (excluded.size === 0) return record;
  const strip = (value: Value): Value => {
    if (Array.isArray(value)) return value.map(strip);
    if (!isValueObject(value)) return value;
    const kept = Object.entries(value).filter(([name]) => !excluded.has(name.toLowerCase()));
    return Object.fromEntries(kept.map(([name, member]) => [name, strip(member)]));
  };
  try {
    const value = parseExact(record);
    if (!isValueObject(value) || hasNamelessValues(value)) return undefined;
    const stripped = stringifyExact(strip(value));
    // A name that is still there sits inside a string, such as redo SQL or an image sent as text.
    return [...excluded].some((name) => stripped.toLowerCase().includes(name)) ? undefined : stripped;
  } catch {
    return undefined;
  }
}

/** Whether a record has values without a column name: an image that is no object, or the SQL that made the change. */
function hasNamelessValues({ payload, before, after, source }: ValueObject): boolean {
  if (isValueObject(payload) && hasNamelessValues(payload)) return true;
  if (isValueObject(source) && (source.query || source.redo_sql)) return true;
  return [before, after].some((image) => image !== undefined && image !== null && !isValueObject(image));
}
