// What a repair and an initial load write for a value of the source, so that it is spelled as the stream's values are.

import type { SourceType } from "../../model/change.js";
import { findByName } from "../../model/names.js";
import type { Value } from "../../model/values/value.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { Route } from "../../settings/map/table-map.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import type { ColumnSpelling } from "./column-spelling.js";

/** Undefined if it is not known what the stream would send. */
export function sentValue(
  value: Value,
  column: SourceColumn,
  spelling: ColumnSpelling | undefined,
  route: Route,
): Value | undefined {
  if (value === null) return null;
  const spelled = spelling?.spell(value);
  if (spelled !== undefined) return spelled;
  if (column.type || column.sqlType === undefined) return spelling ? undefined : value;
  // Declaring a type that stagemerge does not know asks for the database's own text.
  return isDeclared(column, route) ? value : undefined;
}

/** The type to offer with such values. A column that has a type from the stream's spelling must keep it. */
export function sentType(
  column: SourceColumn,
  spelling: ColumnSpelling | undefined,
  stored: SchemaColumn | undefined,
): SourceType | undefined {
  if (!spelling) return column.type;
  return !stored || stored.origin === "unknown" ? spelling.type : undefined;
}

export function isDeclared({ name }: SourceColumn, { rule }: Route): boolean {
  return findByName(Object.keys(rule.types), name, String) !== undefined;
}

export function unknownSpelling({ name, type, sqlType }: SourceColumn): { cause: string; fix: string } {
  const cause = `it is not known how the stream spells a value of ${name}, whose type is ${sqlType}`;
  const exclude = `put ${name} in \`excludeColumns\``;
  if (!type)
    return { cause, fix: `Declare ${name} as string under \`types\` to load the database's own text, or ${exclude}.` };
  const [setting, option] =
    type === "binary" ? ["binaryHandlingMode", "binary.handling.mode"] : ["timePrecisionMode", "time.precision.mode"];
  return { cause, fix: `Set \`format.${setting}\` to the connector's \`${option}\`, or ${exclude}.` };
}
