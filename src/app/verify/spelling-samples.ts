import type { Cell } from "../../model/column.js";
import { sqlFile } from "../../model/sql-template.js";
import { partsOf } from "../../model/table-name.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { SourceRow } from "../../sources/database/source-rows.js";
import type { Sample } from "./column-spelling.js";
import type { Sides } from "./repair.js";

const SAMPLE_ROWS = 100;

/** By the column's name at the source. */
export type Samples = Map<string, Sample>;

/**
 * Samples the columns whose spelling is open and of which no value has been seen yet. `lookUp` reads the source's rows
 * by their keys as the source has them. Without it, only the form of the table's values can tell.
 */
export async function sampleSpellings(
  sides: Sides,
  lookUp?: (keys: Cell[][]) => Promise<SourceRow[]>,
): Promise<Samples> {
  const { columns, source } = sides;
  const samples: Samples = new Map();
  const keys = columns.stored.slice(0, columns.keyCount).flatMap((column) => column ?? []);
  if (keys.length < columns.keyCount) return samples;
  for (const [at, name] of columns.names.entries()) {
    const column = columns.stored[at];
    if (!column || column.origin === "unknown" || !columns.spellings[at]?.wantsSample) continue;
    // An interval's counts sort before its presumed text, so the stream's rows are found among any number of loaded ones.
    const isSorted = column.origin === "inferred" && column.type === "string" && columns.spellings[at].mayBePresumed;
    const rows = await rowsWithValue(sides, keys, column, isSorted);
    if (rows.length === 0) continue;
    const found = (await lookUp?.(rows.flatMap((row) => columns.possibleSourceKeys(row.slice(0, -1))))) ?? [];
    const index = source.columns.findIndex((other) => other.name === name);
    samples.set(name, {
      cells: rows.map((row) => row.at(-1) as string),
      values: found.map(({ values }) => values[index] ?? null).filter((value) => value !== null),
    });
  }
  return samples;
}

/** Each row is its key and then the column's cell. */
async function rowsWithValue(
  { context, target }: Sides,
  keys: SchemaColumn[],
  column: SchemaColumn,
  isSorted: boolean,
): Promise<Cell[][]> {
  const quote = (name: string): string => context.engine.capabilitiesOf(target.name).quote(name);
  const sql = sqlFile("verify/some-values", {
    // The column may be one of the key's, and an engine may refuse two of one name.
    columns: [...keys, column].map(({ name }, at) => `${quote(name)} AS ${quote(`value ${at}`)}`),
    table: partsOf(target.name).map(quote).join("."),
    column: quote(column.name),
    order: isSorted ? `ORDER BY ${keys.length + 1}` : "",
    rows: SAMPLE_ROWS,
  });
  const rows: Cell[][] = [];
  for await (const row of (await context.withRetry(() => context.engine.query(sql, target.name))).rows) rows.push(row);
  return rows;
}
