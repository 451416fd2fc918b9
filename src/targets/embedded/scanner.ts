import { allEnded } from "../../model/all-ended.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { fieldId, mappingMode } from "../../storage/delta/column-mapping.js";
import { readDeletedRows } from "../../storage/delta/deletion-vectors.js";
import { placeOf } from "../../storage/delta/paths.js";
import { scan } from "../../storage/duckdb/sql-text.js";
import type { Lease } from "../../storage/lake/lake.js";
import { isInSets } from "./deleted-rows.js";
import { refuseJulianDates } from "./julian-dates.js";
import { partitionColumns, selectPartitionValues } from "./partitions.js";
import type { TableColumn, TableVersion } from "./table-version.js";

/** Ends the names of the data files that this engine writes. */
export const OWN_SUFFIX = ".stagemerge.parquet";

/** Makes queries over a table's data files. They can run until the lease is released. */
export class Scanner {
  constructor(
    private readonly table: TableVersion,
    private readonly lease: Lease,
  ) {}

  /** A query for the rows of some of the table's files, without those in their deletion vectors. */
  async rows(files: AddFile[], columns: TableColumn[] = this.table.columns): Promise<string> {
    const rows = await this.withDeleted(files, columns);
    if (!files.some((file) => file.deletionVector)) return rows;
    return `FROM (${rows}) WHERE NOT (${isInSets(await readDeletedRows(this.table.log.store, files))})`;
  }

  /** For a caller that keeps few of the rows, and looks only those up in the deletion vectors. */
  async withDeleted(files: AddFile[], columns: TableColumn[]): Promise<string> {
    const partitions = files.length > 0 ? partitionColumns(columns) : [];
    if (partitions.length === 0) return this.stored(files, columns);
    const inFiles = columns.filter((column) => !partitions.includes(column));
    // A scan needs some column.
    const read = inFiles.length > 0 ? inFiles : this.table.columns.filter(({ partition }) => partition < 0).slice(0, 1);
    return `FROM (${await this.stored(files, read)}) JOIN (${selectPartitionValues(files, partitions)}) USING (file)`;
  }

  private async stored(files: AddFile[], columns: TableColumn[]): Promise<string> {
    const { log, database, state, columns: all } = this.table;
    const byFieldId = mappingMode(state.metadata) === "id";
    const isWhole = byFieldId || columns.length === all.length - state.metadata.partitionColumns.length;
    const names = isWhole ? undefined : columns.map(({ stored }) => stored.name);
    const opened = await allEnded(
      files.map(async (file) => {
        const path = log.pathOf(file);
        return { local: await this.lease.open({ path, size: file.size }, names), path };
      }),
    );
    const foreign = opened.filter(({ path }) => !path.endsWith(OWN_SUFFIX));
    const scanned = columns.map(({ stored, alias, sqlType }) => ({
      field: stored,
      name: byFieldId ? String(fieldId(stored)) : stored.name,
      alias,
      sqlType,
    }));
    const places = new Map(foreign.map(({ local, path }) => [local, placeOf(log.store, path)]));
    await refuseJulianDates(database, places, scanned, { byFieldId });
    const paths = opened.map(({ local }) => local);
    return scan(paths, scanned, { byFieldId });
  }
}
