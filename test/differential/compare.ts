import type { QueryResult } from "../../src/index.js";
import type { CapturedTable, Mode } from "./capture.js";
import type { Row } from "./database.js";
import { FAMILIES } from "./families.js";
import { SECRET } from "./leaks.js";

const IS_LIVE: Record<Exclude<Mode, "append">, (row: Row) => boolean> = {
  mirror: () => true,
  "soft-delete": (row) => row._cdc_deleted === "false",
  history: (row) => row._cdc_valid_to === null,
};

/** How a Delta table breaks what its mode promises. `isTyped` says whether the records gave a column its type. */
export async function compareTable(
  source: CapturedTable,
  { columns, rows: cells }: QueryResult,
  isTyped: (column: string) => boolean,
): Promise<string[]> {
  const rows: Row[] = [];
  for await (const row of cells) rows.push(Object.fromEntries(columns.map(({ name }, at) => [name, row[at] ?? null])));

  const differences = source.columns.flatMap(({ name, sql, family }) => {
    const type = columns.find((column) => column.name === name)?.type ?? "missing";
    const isChecked = isTyped(name) && rows.some((row) => row[name] != null);
    return isChecked && !FAMILIES[family].delta.test(type) ? [`${name}, a ${sql}, became ${type}`] : [];
  });
  for (const { name } of columns) if (source.excluded?.includes(name)) differences.push(`${name} is not excluded`);
  if (JSON.stringify(rows).includes(SECRET)) differences.push("it has an excluded value");
  if (source.mode === "append") {
    const [inserted, deleted] = ["I", "D"].map((type) => rows.filter(({ optype }) => optype === type)) as [
      Row[],
      Row[],
    ];
    const kept = [...source.rows, ...source.retiredRows];
    // A row that is deleted between the start of the stream and the load has only its delete.
    const gone =
      source.writes === undefined ? split(source, deleted, split(source, kept, inserted).surplus).common : deleted;
    differences.push(...compareRows(source, [...kept, ...gone], inserted));
    if (source.writes !== undefined && inserted.length !== source.writes)
      differences.push(`${inserted.length} inserts for ${source.writes}`);
    return differences;
  }
  if (source.mode === "history" && source.writes !== undefined && rows.length !== source.writes)
    differences.push(`${rows.length} versions for ${source.writes} rows that were written`);
  return [...differences, ...compareRows(source, source.rows, rows.filter(IS_LIVE[source.mode]))];
}

function cellsOf({ columns }: CapturedTable, row: Row): (string | null)[] {
  return columns.map(({ name, family }) => (row[name] == null ? null : FAMILIES[family].canonical(row[name])));
}

/** Equal rows count as often as they occur. */
function split(table: CapturedTable, expected: Row[], actual: Row[]): Record<"common" | "missing" | "surplus", Row[]> {
  const parts = { common: [] as Row[], missing: [] as Row[], surplus: [...actual] };
  for (const row of expected) {
    const text = JSON.stringify(cellsOf(table, row));
    const at = parts.surplus.findIndex(
      (other) => other.id === row.id && JSON.stringify(cellsOf(table, other)) === text,
    );
    if (at >= 0) parts.surplus.splice(at, 1);
    parts[at < 0 ? "missing" : "common"].push(row);
  }
  return parts;
}

function compareRows(table: CapturedTable, expected: Row[], actual: Row[]): string[] {
  const { missing, surplus } = split(table, expected, actual);
  const differences = missing.flatMap((row) => {
    const at = surplus.findIndex(({ id }) => id === row.id);
    const [other] = at < 0 ? [] : surplus.splice(at, 1);
    if (!other) return `id ${row.id} is missing`;
    const [want, got] = [cellsOf(table, row), cellsOf(table, other)];
    return table.columns
      .filter((_, index) => want[index] !== got[index])
      .map(({ name, sql }) => `id ${row.id}: ${name}, a ${sql}, is ${shown(other[name])} for ${shown(row[name])}`);
  });
  return [...differences, ...surplus.map(({ id }) => `id ${id} is there too often`)];
}

function shown(cell: string | null | undefined): string {
  return JSON.stringify(cell?.slice(0, 80) ?? null);
}
