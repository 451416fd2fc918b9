import { StagemergeError } from "../../model/errors.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { clusteringColumns } from "../../storage/delta/clustering.js";
import { physicalField } from "../../storage/delta/column-mapping.js";
import type { DeltaLog } from "../../storage/delta/log.js";
import type { LogState, TableDefinition } from "../../storage/delta/log-state.js";
import { type Field, findField, parseSchema, sqlType, typeName } from "../../storage/delta/schema.js";
import type { Database } from "../../storage/duckdb/database.js";
import type { TableFiles } from "../../storage/lake/lake.js";
import { Scanner } from "./scanner.js";

/** A column of a table. Statements call it by `alias`, so that no user's name can clash with one of ours. */
export interface TableColumn {
  field: Field;
  /** The field as data files, statistics and partition values name it. */
  stored: Field;
  name: string;
  alias: string;
  /** The type as Spark SQL spells it; `sqlType` is DuckDB's spelling of the stored one. */
  type: string;
  sqlType: string;
  /** Its place among the partition columns, or -1. */
  partition: number;
  /** Its place among the clustering columns, or -1. */
  clustering: number;
}

export function columnsOf(table: TableDefinition): TableColumn[] {
  const fields = parseSchema(table.metadata.schemaString);
  const fieldsOf = (names: string[] = []): (Field | undefined)[] => names.map((name) => findField(fields, name));
  const [partitions, clustering] = [fieldsOf(table.metadata.partitionColumns), fieldsOf(clusteringColumns(table))];
  return fields.map((field, index) => {
    const stored = physicalField(table.metadata, field);
    return {
      field,
      stored,
      name: field.name,
      alias: `t${index}`,
      type: typeName(field.type),
      sqlType: sqlType(stored.type),
      partition: partitions.indexOf(field),
      clustering: clustering.indexOf(field),
    };
  });
}

/** One version of a table, for reading in DuckDB. */
export class TableVersion {
  readonly columns: TableColumn[];
  readonly files: AddFile[];
  private readonly byName: Map<string, TableColumn>;

  constructor(
    readonly database: Database,
    readonly folder: TableFiles,
    readonly log: DeltaLog,
    readonly state: LogState,
  ) {
    this.columns = columnsOf(state);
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

  /** Runs `work`, whose statements may read the files that it gives to the scanner. */
  async scanning<Result>(work: (scanner: Scanner) => Promise<Result>): Promise<Result> {
    const lease = this.folder.lease();
    try {
      return await work(new Scanner(this, lease));
    } finally {
      await lease.release();
    }
  }
}
