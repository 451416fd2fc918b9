import type { Dialect } from "../../model/change.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import { isNumeric } from "../../sources/database/spelling.js";
import type { Hints, Spelling, Spellings } from "../../sources/database/stream-spellings/spelling.js";
import { spellingsOf } from "../../sources/database/stream-spellings/spellings-of.js";

/** The spellings of a source's column that the table's column could hold. Undefined if there is nothing to choose. */
export function knownSpellings(
  column: SourceColumn,
  stored: SchemaColumn | undefined,
  dialect: Dialect | undefined,
  { binaryHandlingMode, timePrecisionMode }: FormatSettings,
): Spellings | undefined {
  if (column.isAsStreamed) return undefined;
  const storedType = stored?.type ?? "string";
  const hints: Hints = { binaryHandlingMode, timePrecisionMode, storedType, typedBy: typedBy(stored) };
  const spellings = spellingsOf(column, dialect, hints);
  if (!spellings || storedType === "string") return spellings;
  const suits = ({ type }: Spelling): boolean => type === storedType || (isNumeric(type) && isNumeric(storedType));
  const all = spellings.all.filter(suits);
  return all.length > 0 ? { all } : undefined;
}

function typedBy(stored: SchemaColumn | undefined): Hints["typedBy"] {
  if (!stored || stored.origin === "unknown") return "nothing";
  if (stored.origin === "declared") return "settings";
  return stored.origin === "source" && !stored.followsStated ? "schemas" : "values";
}
