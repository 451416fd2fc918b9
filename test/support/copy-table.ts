import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import type { Cell, ColumnType } from "../../src/model/column.js";
import {
  type CopyColumn,
  type CopyMark,
  type CopyMarking,
  type CopyMerge,
  type CopyRefill,
  type CopyRow,
  type CopyState,
  type CopyTable,
  type CopyTarget,
  FENCE_STEP,
} from "../../src/model/copy.js";
import { StagemergeError } from "../../src/model/errors.js";

export const column = (name: string, type: ColumnType = "string"): CopyColumn => ({
  name,
  type,
  isOwn: name.startsWith("_cdc_"),
});
export const [ID, NAME, NOTE] = [column("ID", "int"), column("NAME"), column("NOTE")];

export const put = (...cells: CopyRow["cells"]): CopyRow => ({ deleted: false, cells });
export const remove = (...cells: Cell[]): CopyRow => ({ deleted: true, cells });

/** Rows that tell when they are first read, and whose last page waits until it is let go. */
export function pausedRows(...rows: CopyRow[]): { pages: AsyncIterable<CopyRow[]>; begun: Promise<void>; go(): void } {
  let [begin, go] = [(): void => {}, (): void => {}];
  const begun = new Promise<void>((resolve) => (begin = resolve));
  const released = new Promise<void>((resolve) => (go = resolve));
  async function* pages(): AsyncGenerator<CopyRow[]> {
    yield rows.slice(0, -1);
    begin();
    await released;
    yield rows.slice(-1);
  }
  return { pages: pages(), begun, go };
}

/** The error with which a call fails. */
export async function failureOf(call: Promise<unknown>): Promise<StagemergeError> {
  const error = await call.then(
    () => "no error",
    (error: unknown) => error,
  );
  expect(error).toBeInstanceOf(StagemergeError);
  return error as StagemergeError;
}

/** Writes one table of a copy as the worker does. A test changes `table` to alter it. */
export class TestCopy {
  table: CopyTable;
  mark: CopyMark | undefined;

  constructor(
    readonly target: CopyTarget,
    schema: string,
    shape: Partial<CopyTable> = {},
  ) {
    const name = { schema, table: `t${randomBytes(4).toString("hex")}` };
    this.table = { name, mode: "mirror", columns: [ID, NAME], keys: ["ID"], ...shape };
  }

  /** Another worker, which believes that the copy stands where it does now. */
  rival(target: CopyTarget): TestCopy {
    return Object.assign(new TestCopy(target, "", this.table), { mark: this.mark });
  }

  alter(shape: Partial<CopyTable>): this {
    this.table = { ...this.table, ...shape };
    return this;
  }

  refill(rows: Cell[][], fields: Partial<CopyRefill> = {}): Promise<boolean> {
    const pages = pagesOf(rows.map((cells) => put(...cells)));
    return this.write({ kind: "refill", renamed: [], dropped: [], rows: pages, ...fields });
  }

  merge(rows: CopyRow[], fields: Partial<CopyMerge> = {}): Promise<boolean> {
    const namesWith = (has: (row: CopyRow, index: number) => boolean): string[] =>
      this.table.columns.flatMap(({ name }, index) => (rows.some((row) => has(row, index)) ? name : []));
    return this.write({
      kind: "merge",
      added: [],
      rowCount: rows.length,
      partialColumns: namesWith(({ deleted, cells }, index) => !deleted && cells[index] === undefined),
      nullKeys: namesWith(({ cells }, index) => cells[index] === null).filter((name) => this.table.keys.includes(name)),
      rows: pagesOf(rows),
      ...fields,
    });
  }

  async write(write: CopyMarking | CopyMerge | CopyRefill): Promise<boolean> {
    const fence = (this.mark?.fence ?? Date.now() * 1000) + FENCE_STEP;
    const to = { fence, note: JSON.stringify({ after: this.mark?.fence, text: `it's "größe" \\ $1` }) };
    const isWritten = await this.target.write({ table: this.table, from: this.mark, to, ...write });
    if (isWritten) this.mark = to;
    return isWritten;
  }

  inspect(): Promise<CopyState> {
    return this.target.inspect(this.table.name);
  }

  /** The rows, in the order of `sorted`. */
  async rows(): Promise<Cell[][]> {
    const rows: Cell[][] = [];
    for await (const page of (await this.target.read(this.table)).rows) rows.push(...page);
    return sorted(rows);
  }
}

export function sorted(rows: Cell[][]): Cell[][] {
  const texts = rows.map((row) => JSON.stringify(row));
  return texts.sort().map((text) => JSON.parse(text));
}

async function* pagesOf(rows: CopyRow[]): AsyncGenerator<CopyRow[]> {
  for (let start = 0; start < rows.length; start += 2000) yield rows.slice(start, start + 2000);
}
