import { allEnded } from "../../model/all-ended.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { readDeletedRows } from "../../storage/delta/deletion-vectors.js";
import { placeOf } from "../../storage/delta/paths.js";
import { scan } from "../../storage/duckdb/sql-text.js";
import type { Lease } from "../../storage/lake/lake.js";
import { isInSets } from "./deleted-rows.js";
import { refuseJulianDates } from "./julian-dates.js";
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
    const { log, database, columns: all } = this.table;
    const names = columns.length < all.length ? columns.map(({ name }) => name) : undefined;
    const opened = await allEnded(
      files.map(async (file) => {
        const path = log.pathOf(file);
        return { local: await this.lease.open({ path, size: file.size }, names), path };
      }),
    );
    const foreign = opened.filter(({ path }) => !path.endsWith(OWN_SUFFIX));
    await refuseJulianDates(
      database,
      new Map(foreign.map(({ local, path }) => [local, placeOf(log.store, path)])),
      columns,
    );
    return scan(
      opened.map(({ local }) => local),
      columns,
    );
  }
}
