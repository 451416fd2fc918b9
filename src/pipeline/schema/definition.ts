// A table's definition is its columns and key at one moment, without their history. A new table starts from one.

import { type DdlColumn, type DdlEffect, KEY_IS_GONE, MOVES_ROWS, RENAMES_TABLE } from "../../model/ddl/parsed-ddl.js";
import { effectsOf, effectsText } from "../../model/ddl/staged-effects.js";
import { findByName } from "../../model/names.js";
import type { StagedChange, StagedDdl } from "../../model/staged-change.js";
import { isDropped, type SchemaColumn, sourceName, storedColumns, type TableSchema } from "./schema.js";

export interface Definition {
  columns: DdlColumn[];
  keys?: string[];
}

export const NO_DEFINITION: Definition = { columns: [] };

/** The columns that the source table has now. */
export function presentColumns(schema: TableSchema): SchemaColumn[] {
  return storedColumns(schema).filter(({ source }) => source !== undefined && !isDropped(schema.log, source));
}

export function definitionOf(schema: TableSchema): Definition {
  const keys = schema.keys.flatMap((id) => schema.columns.filter((column) => column.id === id).map(sourceName));
  const awaited = (schema.awaited ?? []).map(({ name, stated }) => ({ name, stated: withoutRank(stated?.at(-1)) }));
  const columns = presentColumns(schema).map(
    (column): DdlColumn => ({
      name: sourceName(column),
      type: column.origin === "source" || (column.origin === "unknown" && column.stated) ? column.type : undefined,
      declaredAs: withoutRank(column.declaredAs),
      stated: column.followsStated || column.origin === "unknown" ? withoutRank(column.stated?.at(-1)) : undefined,
    }),
  );
  return { columns: [...columns, ...awaited], keys: keys.length > 0 ? keys : undefined };
}

/** What a DDL makes of a table that has no rows. Undefined if it does not tell, or may bring rows in. */
export function definitionAfter(
  before: Definition,
  { ddl, shape }: Pick<StagedChange, "shape"> & { ddl: StagedDdl },
): Definition | undefined {
  const { unsupported, operation, stated = [] } = ddl;
  let definition = effectsOf(ddl).reduce(afterEffect, ddl.recreates || ddl.describes ? NO_DEFINITION : before);
  if (unsupported === KEY_IS_GONE) definition = { ...definition, keys: undefined };
  else if (unsupported !== undefined) {
    if (operation !== "alter" || [MOVES_ROWS, RENAMES_TABLE].includes(unsupported) || stated.length === 0) return;
    // The source has listed the columns beside the statement.
    definition = { columns: [] };
  }
  for (const [name, type] of stated)
    definition = withColumn(definition, { ...findByName(definition.columns, name, nameOf), name, stated: type });
  return shape?.keys?.length ? { ...definition, keys: shape.keys } : definition;
}

/** The parts of a staged CREATE TABLE that give a table this definition. */
export function creating({ columns, keys }: Definition): Pick<StagedDdl, "effects" | "stated"> {
  return {
    effects: effectsText([{ kind: "create", columns, keys }]),
    stated: columns.flatMap(({ name, stated }) => (stated ? [[name, stated] as const] : [])),
  };
}

function afterEffect(definition: Definition, effect: DdlEffect): Definition {
  const { columns, keys } = definition;
  if (effect.kind === "create") return { ...effect.columns.reduce(withColumn, definition), keys: effect.keys ?? keys };
  if (effect.kind === "add" || effect.kind === "modify") return withColumn(definition, effect.column);
  if (effect.kind !== "drop" && effect.kind !== "rename") return definition;
  const old = findByName(columns, effect.kind === "drop" ? effect.name : effect.from, nameOf);
  const names = effect.kind === "drop" ? [] : [effect.to];
  return {
    columns: columns.flatMap((column) => (column === old ? names.map((name) => ({ ...column, name })) : column)),
    keys: keys?.flatMap((key) => (key === old?.name ? names : key)),
  };
}

function withColumn({ columns, keys }: Definition, column: DdlColumn): Definition {
  const old = findByName(columns, column.name, nameOf);
  return { columns: old ? columns.map((other) => (other === old ? column : other)) : [...columns, column], keys };
}

function nameOf({ name }: DdlColumn): string {
  return name;
}

function withoutRank<Entry extends { rank: string }>(entry: Entry | undefined): Omit<Entry, "rank"> | undefined {
  if (!entry) return undefined;
  const { rank: _, ...rest } = entry;
  return rest;
}
