// A column that is excluded after it was loaded leaves the table, and is passed over in the batches that still have it.
import type { MapRule } from "../config/settings.js";
import { findByName } from "../core/names.js";
import { excludedNames } from "../map/column-choice.js";
import type { SchemaColumn, TableSchema } from "./schema.js";

/** For each excluded name in the settings, the name that its column has in the table and in earlier batches. */
export function exclusionsOf(schema: TableSchema, rule: MapRule | undefined): Record<string, string> {
  if (!rule) return {};
  const renames = Object.entries(rule.renameColumns);
  const settings = excludedNames(rule);
  const sources = schema.columns.flatMap(({ source }) => source ?? []);
  const entries = settings.flatMap((setting): [string, string][] => {
    const staged = findByName(renames, setting, ([from]) => from)?.[1] ?? setting;
    const isTakenByAnother = renames.some(([from, to]) => to === staged && !findByName(settings, from, String));
    // A column in another letter case that was loaded while the setting stood is a twin of the excluded one.
    const spelled = schema.exclusions && (schema.exclusions[setting] ?? findByName(sources, staged, String));
    return isTakenByAnother ? [] : [[setting, spelled ?? staged]];
  });
  return Object.fromEntries(entries);
}

/** The columns that are to leave. One that stagemerge has never written is somebody else's, and a key cannot go. */
export function excludedColumns(schema: TableSchema, exclusions: Record<string, string>): SchemaColumn[] {
  const names = schema.landing ? [] : Object.values(exclusions);
  return schema.columns.filter(
    ({ id, source, unclaimed, isExported }) =>
      source !== undefined && names.includes(source) && (!unclaimed || isExported) && !schema.keys.includes(id),
  );
}
