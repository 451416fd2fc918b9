import type { KeyColumn } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { mayHold, safeBounds, type TypedKey } from "../../storage/delta/skipping.js";
import { isNumeric } from "../../storage/delta/statistics.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { selectPartitionValues } from "./partitions.js";
import { type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableColumn, TableVersion } from "./table-version.js";

/** Among fewer files than this, the keys are searched for sooner than the files are sorted out. */
const FEW_FILES = 3;

const SAMPLED_KEYS = 4096;

/** The table's files that may hold a staged key, going by their partitions and statistics. */
export async function candidateFiles(table: TableVersion, staged: StagedRows, keys: KeyColumn[]): Promise<AddFile[]> {
  if (staged.rowCount === 0) return [];
  const comparable = keys.flatMap((key) => {
    const { stored, type, partition } = table.column(key.name);
    const isSameType = staged.columns.some((column) => column.name === key.name && column.type === type);
    return isSameType && partition < 0 ? [{ ...key, name: stored.name, type }] : [];
  });
  let files = (await inPartitionsOfKeys(table, staged, keys)).filter((file) => mayHold(file, comparable));
  // The keys' range alone would make one old key and one new one read the whole table.
  for (const key of comparable)
    if (files.length >= FEW_FILES && key.range && !key.hasNull) files = await withSomeValue(table, staged, key, files);
  return files;
}

/** Only key columns can rule out a partition: in any other column, a changed row may have had another value. */
async function inPartitionsOfKeys(table: TableVersion, staged: StagedRows, keys: KeyColumn[]): Promise<AddFile[]> {
  const partitioning = keys.filter(({ name }) => table.column(name).partition >= 0);
  if (partitioning.length === 0 || table.files.length === 0) return table.files;
  const columns = partitioning.map(({ name }) => table.column(name));
  const sql = render("partitions-with-keys", {
    partitions: selectPartitionValues(table.files, columns),
    keys: scanStaged(table, staged, [], columns),
    sameKey: sameKey(table, partitioning),
  });
  const places = new Set((await table.database.run<{ file: number }>(sql)).map(({ file }) => file));
  return table.files.filter((_, place) => places.has(place));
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
  const column = table.columns.find(({ stored }) => stored.name === name) as TableColumn;
  const isText = type === "string";
  const keys = scanStaged(table, staged, [], [column]);
  const parts = {
    value: isText ? column.alias : `${isNumeric(type) ? column.alias : `epoch_ms(${column.alias})`}::DOUBLE`,
    boundType: isText ? "VARCHAR" : "DOUBLE",
    beginsWithHigh: isText ? "starts_with(value, high)" : "false",
  };
  const withNoneOf = (keys: string): Promise<{ place: number }[]> =>
    table.database.run(render("files-without-keys", { ...parts, keys }), { bounds: JSON.stringify(bounds) });
  // Where the keys are spread widely, the first few show that every file has one, and the rest need not be sorted.
  if (staged.rowCount > 4 * SAMPLED_KEYS && (await withNoneOf(`${keys} LIMIT ${SAMPLED_KEYS}`)).length === 0)
    return files;
  const skipped = new Set((await withNoneOf(keys)).map(({ place }) => place));
  return files.filter((_, place) => !skipped.has(place));
}
