import { copyFile } from "node:fs/promises";
import type { AddFile } from "../../storage/delta/actions.js";
import { mappingMode } from "../../storage/delta/column-mapping.js";
import type { WrittenColumn } from "../../storage/delta/statistics.js";
import { pathLiteral, render } from "../../storage/duckdb/sql-text.js";
import { addDataFile, hasConstraint } from "./data-writer.js";
import { estimatedBytes, fileCount } from "./file-sizes.js";
import type { StagedRows } from "./staged-rows.js";
import type { TableColumn, TableVersion } from "./table-version.js";

interface FooterColumn {
  is_bounded: boolean;
  min: string | null;
  max: string | null;
  null_count: string;
  bytes: bigint;
}

/** Copies a staged data file into the table's folder. Undefined if its rows must be converted, checked or split. */
export async function copyDataFile(
  table: TableVersion,
  keys: TableColumn[],
  { paths: [source, ...others], columns, rowCount }: StagedRows,
): Promise<AddFile | undefined> {
  const placeOf = ({ name, type }: TableColumn): number =>
    columns.findIndex((column) => column.name === name && column.type === type);
  const isAlike = columns.length === table.columns.length && table.columns.every((column) => placeOf(column) >= 0);
  if (table.state.metadata.partitionColumns.length > 0 || mappingMode(table.state.metadata) !== "none")
    return undefined;
  if (source === undefined || others.length > 0 || !isAlike || table.columns.some(hasConstraint)) return undefined;

  // A footer has its bounds as text, and they compare only in their own types.
  const bounds = (end: "min" | "max"): string =>
    table.columns
      .map((column) => {
        const bound = `${end}(TRY_CAST(stats_${end}_value AS ${column.sqlType}))::VARCHAR`;
        return `WHEN ${placeOf(column)} THEN ${bound}`;
      })
      .join(" ");
  const parts = { path: pathLiteral(source), lowest: bounds("min"), highest: bounds("max") };
  const footer = await table.database.run<FooterColumn>(render("file-statistics", parts));
  const uncompressedBytes = footer.reduce((sum, { bytes }) => sum + Number(bytes), 0);
  if (fileCount(estimatedBytes(rowCount, columns.length, uncompressedBytes)) > 1) return undefined;
  const statisticsOf = (column: TableColumn): WrittenColumn => {
    const { is_bounded, min, max, null_count } = footer[placeOf(column)] as FooterColumn;
    return { null_count, ...(is_bounded && min !== null && max !== null && { min, max }) };
  };

  return addDataFile(table, { columns: table.columns, keys }, {}, async (path) => {
    await copyFile(source, path);
    return { rowCount, uncompressedBytes, statisticsOf };
  });
}
