import { StagemergeError } from "../../model/errors.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { readDeletedRows } from "../../storage/delta/deletion-vectors.js";
import type { DeltaLog } from "../../storage/delta/log.js";
import type { LogState } from "../../storage/delta/log-state.js";
import { type Field, findField, sqlType, typeName } from "../../storage/delta/schema.js";
import type { Database } from "../../storage/duckdb/database.js";
import { scan } from "../../storage/duckdb/sql-text.js";
import { isInSets } from "./deleted-rows.js";
import { refuseJulianDates } from "./julian-dates.js";

/** Ends the names of the data files that this engine writes. */
export const OWN_SUFFIX = ".stagemerge.parquet";

/** A column of a table. Statements call it by `alias`, so that no user's name can clash with one of ours. */
export interface TableColumn {
  field: Field;
  name: string;
  alias: string;
  /** The type as Spark SQL spells it; `sqlType` is DuckDB's spelling. */
  type: string;
  sqlType: string;
}

export function columnsOf(fields: Field[]): TableColumn[] {
  return fields.map((field, index) => ({
    field,
    name: field.name,
    alias: `t${index}`,
    type: typeName(field.type),
    sqlType: sqlType(field.type),
  }));
}

/** One version of a table, for reading in DuckDB. */
export class TableVersion {
  readonly columns: TableColumn[];
  readonly files: AddFile[];
  private readonly byName: Map<string, TableColumn>;

  constructor(
    readonly database: Database,
    readonly log: DeltaLog,
    readonly state: LogState,
  ) {
    this.columns = columnsOf(state.fields);
    this.files = [...state.files.values()];
    this.byName = new Map(this.columns.map((column) => [column.name, column]));
  }

  column(name: string): TableColumn {
    const column = this.byName.get(name) ?? this.byName.get(findField(this.state.fields, name)?.name ?? name);
    if (column) return column;
    throw new StagemergeError("engine", `it has no column ${name}`, {
      fix: "Run `stagemerge remerge TABLE`, which brings it back from the kept batches.",
    });
  }

  /** A query for the rows of some of the table's files, without those in their deletion vectors. */
  async scan(files: AddFile[], columns: TableColumn[] = this.columns): Promise<string> {
    const rows = await this.scanWithDeleted(files, columns);
    if (!files.some((file) => file.deletionVector)) return rows;
    return `FROM (${rows}) WHERE NOT (${isInSets(await readDeletedRows(this.log.tableFolder, files))})`;
  }

  /** For a caller that keeps few of the rows, and looks only those up in the deletion vectors. */
  async scanWithDeleted(files: AddFile[], columns: TableColumn[]): Promise<string> {
    const paths = files.map((file) => this.log.pathOf(file));
    const foreign = paths.filter((path) => !path.endsWith(OWN_SUFFIX));
    await refuseJulianDates(this.database, foreign, columns);
    return scan(paths, columns);
  }
}
