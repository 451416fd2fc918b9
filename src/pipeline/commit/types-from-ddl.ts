// What it means for a table's stored values when DDL or a dictionary says how its columns are sent.

import { unitFor } from "../../model/ddl/data-type.js";
import type { StatedType } from "../../model/ddl/parsed-ddl.js";
import { tokenize } from "../../model/ddl/tokens.js";
import { findByName } from "../../model/names.js";
import { type DdlChange, ddlHold } from "../schema/ddl-hold.js";
import type { SchemaColumn, TableSchema } from "../schema/schema.js";
import type { SchemaBuilder } from "../schema/schema-builder.js";
import { changesUnit, hasUnit, holdsSentValues, isTime, state } from "../schema/stated-types.js";

/**
 * Records the types that a DDL states. Returns whether the changes that overtook it must be read again.
 * Unless the DDL was `skipped`, it holds the table where values in two units would be mixed.
 */
export function recordStatedTypes(
  before: TableSchema,
  layout: SchemaBuilder,
  change: DdlChange,
  skipped: boolean,
): boolean {
  if (change.ddl.fromDictionary) layout.schema.hasDictionary = true;
  let readsAgain = false;
  for (const [name, type] of change.ddl.stated ?? []) {
    const restated = state(layout, name, { ...type, rank: change.rank });
    if (!restated || restated.column.origin === "unknown") continue;
    const { column, old } = restated;
    if (!old) {
      const stored = before.columns.find(({ id }) => id === column.id);
      if (!stored || !mayChangeUnit(change, stored, column, type)) continue;
      column.hasUnknownPast = true;
      if (!skipped) throw ddlHold(change, `Debezium may now send ${name} in another unit`, "retype");
      continue;
    }
    readsAgain ||= old.scale !== type.scale || old.unsigned !== type.unsigned || old.type === "float";
    const isBase64 = layout.schema.decimals?.shown?.at(-1)?.form === "base64";
    if (skipped || !changesUnit(old, type) || !(isTime(type) || isBase64)) continue;
    if (isTime(type) && keepsCounts(column))
      throw ddlHold(change, `${name} now has a type that Debezium sends in another unit`, "retype");
    if (change.ddl.fromDictionary && column.followsStated)
      throw ddlHold(change, `${name} is now sent in another unit, and no record shows since when`, "caughtUp");
  }
  return readsAgain;
}

/** Whether a statement that is the first to state a column's type may also be the one that gave it that unit. */
function mayChangeUnit({ ddl }: DdlChange, stored: SchemaColumn, column: SchemaColumn, type: StatedType): boolean {
  if (type.scale === undefined || ddl.operation !== "alter" || ddl.describes || ddl.fromDictionary) return false;
  if (!holdsSentValues({ ...stored, stated: column.stated }) && !hasUnit(column)) return false;
  // A statement that is not applied, or not understood, has no effects to go by.
  const words = [...tokenize(ddl.statement, ddl.dialect)].map(({ text }) => text);
  if (findByName(words, column.source as string, String) === undefined) return false;
  const [old, next] = [stored.declaredAs, column.declaredAs];
  if (!old || old.rank === next?.rank || old.family !== next?.family) return true;
  return type.type === "timestamp" && unitFor(old.size ?? 0) !== type.scale;
}

function keepsCounts(column: SchemaColumn): boolean {
  return column.origin !== "source" && (!isTime(column) || hasUnit(column) || !column.followsStated);
}

/**
 * Gives columns their stated types. A column that holds values as they were sent is `converted` only if `mayRebuild`
 * allows them all to be read again; otherwise it is `kept` as it is.
 */
export async function followStatedTypes(
  before: TableSchema,
  after: TableSchema,
  mayRebuild: (column: SchemaColumn) => Promise<boolean>,
): Promise<{ converted: string[]; kept: string[] }> {
  const waiting = after.columns.filter(({ stated, followsStated }) => stated && !followsStated);
  const oldOf = ({ id }: SchemaColumn): SchemaColumn | undefined => before.columns.find((old) => old.id === id);
  const raw = waiting.filter((column) => oldOf(column) && holdsSentValues(column));
  const converted: SchemaColumn[] = [];
  for (const column of raw) if (await mayRebuild(column)) converted.push(column);
  for (const column of waiting) if (!raw.includes(column) || converted.includes(column)) column.followsStated = true;
  for (const column of converted)
    if (column.origin === "inferred") Object.assign(column, { origin: "unknown", digits: undefined });
  const kept = raw.filter((column) => !column.followsStated && !oldOf(column)?.stated);
  const namesOf = (columns: SchemaColumn[]): string[] => columns.map(({ name }) => name);
  return { converted: namesOf(converted), kept: namesOf(kept) };
}
