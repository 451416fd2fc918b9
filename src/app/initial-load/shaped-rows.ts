// Gives the rows of a database or an export the filter, the computed columns and the masks of their `map` entry. Initial
// loads and comparisons see only these rows, so neither can stage or show a value that the stream would not.

import type { Change, Shape } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import { columnsOf } from "../../model/expression/expression.js";
import type { ImageShaper } from "../../pipeline/stage/shaping/image-shaper.js";
import { openShaper, type ShaperContext } from "../../pipeline/stage/shaping/open-shaper.js";
import { refuseAbsentInput } from "../../settings/map/input-guard.js";
import { expressionsOf, testsAbsence } from "../../settings/map/shaping.js";
import { hasName } from "../../settings/map/source-columns.js";
import type { Route } from "../../settings/map/table-map.js";
import type { RowShaping, SourceColumn, SourceRow, TableDescription } from "../../sources/database/source-rows.js";
import type { ExportRows } from "../../sources/exports/export-file.js";
import { segmentsOfRows } from "../../sources/exports/open-export.js";

/** Undefined if the entry takes the rows as they are. `source` may have more columns than are needed. */
export function shapingOf(context: ShaperContext, route: Route, source: TableDescription): RowShaping | undefined {
  if (!route.columns.shapesRows) return undefined;
  const shaper = openShaper(context, route);
  const read = source.columns.filter(({ name }) => route.columns.isRead(name));
  const names = read.map(({ name }) => name);
  const needed = expressionsOf(route.rule).flatMap((expression) =>
    testsAbsence(expression) ? [] : columnsOf(expression),
  );
  const absent = needed.filter((name) => !hasName(names, name));
  for (const name of absent) refuseAbsentInput(route, name, "the source has no such column");

  const shape: Shape = {
    types: read.flatMap(({ name, type }) => (type ? [[name, type] as const] : [])) as Shape["types"],
  };
  route.columns.lastTypes = shape.types;
  const change: Change = { table: source.table, operation: "insert", snapshot: true, shape };
  const columns = shapedColumns(shaper, read, shape);
  const shapeRow = ({ values }: SourceRow): SourceRow["values"] | undefined => {
    const row = Object.fromEntries([...names, ...absent].map((name, at) => [name, values[at] ?? null]));
    const scope = shaper.scope(row, change);
    if (!shaper.passes(scope)) return undefined;
    const image = shaper.shaped(row, scope);
    return columns.map(({ name }) => (Object.hasOwn(image, name) ? (image[name] ?? null) : null));
  };
  return {
    read,
    columns,
    apply: (rows) =>
      rows.flatMap((row) => {
        const values = at(row, shapeRow);
        return values ? [{ ...row, values }] : [];
      }),
  };
}

/** Such an export is read row by row, even if it is Parquet. */
export function shapedExport(context: ShaperContext, route: Route, rows: ExportRows): ExportRows {
  const shaping = shapingOf(context, route, rows);
  if (!shaping) return rows;
  const { columns } = shaping;
  const read = async function* (): AsyncIterable<SourceRow[]> {
    for await (const page of rows.read()) yield shaping.apply(page);
  };
  return {
    ...rows,
    columns,
    read,
    segments: (skipped, segmentBytes) => segmentsOfRows({ columns, read }, skipped, segmentBytes),
    provesDistinct: async () => false,
  };
}

/** The columns that the rows have once they are shaped. One that is taken as it is stays the same object. */
export function shapedColumns(shaper: ImageShaper, read: SourceColumn[], shape: Shape): SourceColumn[] {
  const { columns, target } = shaper.route;
  const own = read.filter(({ name }) => !columns.expressionOf(name));
  const computed = shaper.computed.map(([name]): SourceColumn => ({ name, type: undefined }));
  return [...own, ...computed].flatMap((column): SourceColumn[] => {
    const { name, type, sqlType } = column;
    if (columns.nameOf(name) === undefined) return [];
    if (columns.isPlain(name)) return [column];
    if (sqlType && !type && columns.maskOf(name) !== "redact") {
      const message = `${target}: the stream may spell the ${sqlType} in ${name} otherwise than the database, and so give it another mask`;
      throw new StagemergeError("config", message, { fix: "Mask it with `redact`, or put it in `excludeColumns`." });
    }
    return [{ name, type: shaper.typeOf(name, shape), isOfChange: columns.dependsOnChange(name) }];
  });
}

/** Adds the row's place to a fault. */
function at<Result>(row: SourceRow, work: (row: SourceRow) => Result): Result {
  try {
    return work(row);
  } catch (error) {
    if (!(error instanceof StagemergeError)) throw error;
    throw new StagemergeError(error.kind, `${row.place}: ${error.message}`, { fix: error.fix });
  }
}
