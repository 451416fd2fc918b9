import type { TableHead } from "../../model/manifest.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { unknownTable } from "../../pipeline/commit/table-merger.js";
import type { Stage } from "../../pipeline/stage/stage.js";

export interface EpochOptions {
  /** By default every table. */
  table?: TableName;
  /** The source table that fills `table` from now on. */
  source?: SourceTable;
  /** No epoch begins: the log is the same, and the record that seemed to be of a new one is late. */
  same?: boolean;
}

/** Begins an epoch: positions start afresh, and what comes next ranks above all that is staged. Returns the tables. */
export async function beginEpoch(stage: Stage, { table, source, same }: EpochOptions): Promise<TableName[]> {
  let chosen: TableName[] = [];
  await stage.amend((heads) => {
    if (table && !heads[table]) throw unknownTable(table);
    chosen = table ? [table] : (Object.keys(heads) as TableName[]);
    for (const head of chosen.map((name) => heads[name] as TableHead)) {
      if (same) for (const epoch of head.epochs.slice(-1)) epoch.takesLateRecords = true;
      else for (const epoch of head.epochs) epoch.closed = true;
      head.source = source ?? head.source;
    }
  });
  return chosen;
}
