import type { KeyColumn } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { mayHold, safeBounds, type TypedKey } from "../../storage/delta/skipping.js";
import { isNumeric } from "../../storage/delta/statistics.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { type StagedRows, scanStaged } from "./staged-rows.js";
import type { TableVersion } from "./table-version.js";

/** Among fewer files than this, the keys are searched for sooner than the files are sorted out. */
const FEW_FILES = 3;

/** The table's files that may hold a staged key, going by their statistics. */
export async function candidateFiles(table: TableVersion, staged: StagedRows, keys: KeyColumn[]): Promise<AddFile[]> {
  if (staged.rowCount === 0) return [];
  const comparable = keys.flatMap((key) => {
    const { name, type } = table.column(key.name);
    const isSameType = staged.columns.some((column) => column.name === key.name && column.type === type);
    return isSameType ? [{ ...key, name, type }] : [];
  });
  let files = table.files.filter((file) => mayHold(file, comparable));
  // The keys' range alone would make one old key and one new one read the whole table.
  for (const key of comparable)
    if (files.length >= FEW_FILES && key.range && !key.hasNull) files = await withSomeValue(table, staged, key, files);
  return files;
}

/** Keeps the files whose bounds for this column enclose at least one of its staged values. */
async function withSomeValue(
  table: TableVersion,
  staged: StagedRows,
  { name, type }: TypedKey,
  files: AddFile[],
): Promise<AddFile[]> {
  const bounds = files.flatMap((file, place) => {
    const [low, high] = safeBounds(file, name, type) ?? [];
    return low === undefined ? [] : [{ place, low, high }];
  });
  if (bounds.length === 0) return files;
  const column = table.column(name);
  const isText = type === "string";
  const sql = render("files-without-keys", {
    keys: scanStaged(table, staged, [], [column]),
    value: isText ? column.alias : `${isNumeric(type) ? column.alias : `epoch_ms(${column.alias})`}::DOUBLE`,
    boundType: isText ? "VARCHAR" : "DOUBLE",
    beginsWithHigh: isText ? "starts_with(value, high)" : "false",
  });
  const empty = await table.database.run<{ place: number }>(sql, { bounds: JSON.stringify(bounds) });
  const skipped = new Set(empty.map(({ place }) => place));
  return files.filter((_, place) => !skipped.has(place));
}
