import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import type { DeltaType, Field } from "../../storage/delta/schema.js";
import type { Database } from "../../storage/duckdb/database.js";
import { pathLiteral, render, type ScannedColumn, scan } from "../../storage/duckdb/sql-text.js";

/**
 * Refuses files with dates in Spark's legacy calendar: DuckDB would read them days off, and a rewrite would keep that.
 * `places` has each file's name for messages, by its local path.
 */
export async function refuseJulianDates(
  database: Database,
  places: Map<string, string>,
  columns: (ScannedColumn & { field: Field })[],
  options: { byFieldId: boolean },
): Promise<void> {
  const paths = [...places.keys()];
  const conditions = columns.flatMap(({ alias, field }) => isEarly(alias, field.type));
  if (paths.length === 0 || conditions.length === 0) return;
  const legacy = await database.run<{ file: string }>(render("julian-files", { paths: paths.map(pathLiteral) }));
  const legacyPaths = legacy.map(({ file }) => file);
  const [early] = await database.run<{ file: number }>(
    `SELECT file FROM (${scan(legacyPaths, columns, options)}) WHERE ${conditions.join(" OR ")} LIMIT 1`,
  );
  if (!early) return;
  throw new StagemergeError(
    "engine",
    `${places.get(legacyPaths[early.file] as string)} has early dates in Spark's legacy calendar`,
    {
      fix: "Write the table again in Spark, with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED.",
    },
  );
}

/** SQL conditions that find a date or a time which is so early that Spark's two calendars differ on it. */
function isEarly(value: string, type: DeltaType): string[] {
  if (type === "date") return [`${value} < '1582-10-15'`];
  if (type === "timestamp") return [`${value} < '1900-01-01'`];
  if (typeof type === "string") return [];
  if (type.type === "struct") return type.fields.flatMap((f) => isEarly(`(${value}).${quoted(f.name)}`, f.type));
  if (type.type === "array") return hasEarly(value, type.elementType);
  return [...hasEarly(`map_keys(${value})`, type.keyType), ...hasEarly(`map_values(${value})`, type.valueType)];
}

function hasEarly(list: string, type: DeltaType): string[] {
  return isEarly("item", type).map((condition) => `len(list_filter(${list}, lambda item: ${condition})) > 0`);
}
