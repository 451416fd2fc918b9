import { type Change, parsedImage, type SourceType } from "../../model/change.js";
import type { ColumnType } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { formatSourceTable } from "../../model/table-name.js";
import { parseTimestamp } from "../../model/values/time.js";
import type { Value } from "../../model/values/value.js";
import { CellReader } from "../../pipeline/schema/cell-reader.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";
import { createDecoder } from "../../sources/decode/decoder.js";
import { readRecords } from "../../sources/decode/read-records.js";
import { findFiles } from "../../sources/files/find-files.js";

const MAX_SAMPLE_CHANGES = 100_000;

export interface SeenColumn extends SourceColumn {
  /** Where no type is stated: the type that a load of the sample would infer, and whether all its text was times. */
  seen?: { type: ColumnType; onlyTimes: boolean };
}

export interface SeenTable extends TableDescription {
  columns: SeenColumn[];
}

/** What the first change records in these files show of their tables. */
export async function tablesInSample(paths: string[]): Promise<SeenTable[]> {
  const samples = new Map<string, TableSample>();
  let count = 0;
  for await (const change of changesIn(paths)) {
    const name = formatSourceTable(change.table);
    const sample = samples.get(name) ?? new TableSample(change.table);
    samples.set(name, sample);
    sample.add(change);
    if (++count === MAX_SAMPLE_CHANGES) break;
  }
  if (count > 0) return [...samples.values()].map((sample) => sample.result());
  throw new StagemergeError("input", `There is no change record in ${paths.join(", ")}`, {
    fix: "Give a file with some records of each table.",
  });
}

async function* changesIn(paths: string[]): AsyncIterable<Change> {
  const decoder = createDecoder({ timeZone: "UTC" });
  for (const file of (await findFiles(paths, [])).files) {
    for await (const records of readRecords(file.open(), file.name, decoder)) {
      for (const { fault, place, changes } of records) {
        if (fault) throw new StagemergeError("input", `${place}: ${fault.message}`, { fix: fault.fix });
        yield* changes;
      }
    }
  }
}

interface ColumnSample {
  inferred: SchemaColumn;
  onlyTimes: boolean;
  stated?: SourceType;
}

class TableSample {
  private readonly reader = new CellReader("UTC");
  private readonly columns = new Map<string, ColumnSample>();
  private primaryKey: string[] = [];

  constructor(private readonly table: Change["table"]) {}

  add({ shape, before, after }: Change): void {
    if (shape?.keys?.length) this.primaryKey = shape.keys;
    for (const [name, type] of shape?.types ?? []) this.column(name).stated = type;
    for (const image of [after, before])
      for (const [name, value] of Object.entries(parsedImage(image))) this.see(name, value);
  }

  result(): SeenTable {
    const columns = [...this.columns].map(([name, { inferred, onlyTimes, stated }]): SeenColumn => {
      const isInferred = stated === undefined && inferred.origin === "inferred";
      return { name, type: stated, seen: isInferred ? { type: inferred.type, onlyTimes } : undefined };
    });
    return { table: this.table, columns, primaryKey: this.primaryKey };
  }

  private see(name: string, value: Value): void {
    const column = this.column(name);
    if (value === null) return;
    this.reader.read(column.inferred, value);
    column.onlyTimes &&= typeof value === "string" && parseTimestamp(value, "UTC") !== undefined;
  }

  private column(name: string): ColumnSample {
    const inferred: SchemaColumn = { id: this.columns.size, name, source: name, type: "string", origin: "unknown" };
    const column = this.columns.get(name) ?? { inferred, onlyTimes: true };
    this.columns.set(name, column);
    return column;
  }
}
