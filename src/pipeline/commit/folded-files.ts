import { bareColumn } from "../../model/column.js";
import type { StoredFile } from "../../model/manifest.js";
import type { FormatName } from "../../model/store.js";
import { encodeMergeRows, type MergeRow } from "../../storage/files/row-files.js";
import type { Fold, Folded } from "../fold/fold.js";
import type { Stage } from "../stage/stage.js";
import { KeyRanges } from "./key-ranges.js";
import type { Merge } from "./plan.js";

/** Writes the files that one MERGE reads, and collects what the engine should know about their rows. */
export class FoldedFiles {
  private readonly files: StoredFile[] = [];
  private readonly ranges: KeyRanges;
  private readonly partial = new Set<number>();
  private rowCount = 0;

  constructor(
    private readonly stage: Stage,
    private readonly format: FormatName,
    private readonly fold: Fold,
    private readonly folder: string,
  ) {
    this.ranges = new KeyRanges(fold.matchColumns);
  }

  async add({ rows, rowCount }: Folded): Promise<void> {
    this.rowCount += rowCount;
    if (rowCount > 0) await this.write(this.measured(rows));
  }

  async finish(rest: Pick<Merge, "others" | "expectedInserts">): Promise<Merge> {
    // An engine needs a file to read even when a truncate is all that there is.
    if (this.rowCount === 0 && rest.others) await this.write([]);
    const columns = this.fold.columns.map(bareColumn);
    const partialColumns = columns.filter((_, index) => this.partial.has(index)).map(({ name }) => name);
    const { folder, files, rowCount } = this;
    return {
      kind: "merge",
      format: this.format,
      folder,
      files,
      columns,
      rowCount,
      keys: this.ranges.result(),
      partialColumns,
      ...rest,
    };
  }

  private *measured(rows: Iterable<MergeRow>): Iterable<MergeRow> {
    const { columns, matchColumns } = this.fold;
    const keyIndexes = matchColumns.map((column) => columns.indexOf(column));
    for (const row of rows) {
      const { deleted, cells } = row;
      for (let part = 0; part < keyIndexes.length; part++) this.ranges.add(part, cells[keyIndexes[part] as number]);
      for (let index = 0; index < cells.length && !deleted; index++)
        if (cells[index] === undefined) this.partial.add(index);
      yield row;
    }
  }

  private async write(rows: Iterable<MergeRow>): Promise<void> {
    const { stage, format } = this;
    const bytes = await encodeMergeRows(format, this.fold.columns, rows);
    this.files.push(await stage.writeFile(`${this.folder}/part-${this.files.length}.${format}`, bytes));
  }
}
