import { spelledOut } from "../../src/model/cell-or-count.js";
import type { Cell } from "../../src/model/column.js";
import type { CopyMark, CopyName, CopyRow, CopyState, CopyTable, CopyTarget, CopyWrite } from "../../src/model/copy.js";
import { StagemergeError } from "../../src/model/errors.js";

interface StoredRow {
  /** Each cell with the fence that wrote it. */
  cells: Map<string, [cell: Cell, fence: number]>;
  deletedAt: number;
}

interface StoredTable {
  columns: Set<string>;
  rows: Map<string, StoredRow>;
  /** A refill has removed all that was written before this fence. */
  clearedAt: number;
}

export function outage(): StagemergeError {
  return new StagemergeError("transient", "the database does not answer");
}

/**
 * The weakest database that `CopyTarget` allows: it has no transactions and no locks, and the highest fence wins each
 * cell. So a write that fails halfway, or goes on after another has overtaken it, leaves its rows.
 */
export class MemoryCopy implements CopyTarget {
  readonly tables = new Map<string, StoredTable>();
  readonly marks = new Map<string, CopyMark>();
  /** The writes that have moved a mark. */
  readonly writes: CopyWrite[] = [];
  /** Called before each step of a call. It may throw or wait. */
  before: (step: "inspect" | "write" | "row" | "mark" | "reply", row?: CopyRow) => unknown = () => {};

  /** The same database, for a worker with a `before` of its own. */
  connect(before: MemoryCopy["before"]): CopyTarget {
    return Object.assign(Object.create(this), { before });
  }

  async inspect(name: CopyName): Promise<CopyState> {
    await this.before("inspect");
    const id = idOf(name);
    return { mark: this.marks.get(id), isLost: !this.tables.has(id), hasRows: this.rows(id).length > 0 };
  }

  async write(write: CopyWrite): Promise<boolean> {
    const id = idOf(write.table.name);
    const isNext = (): boolean => this.marks.get(id)?.fence === write.from?.fence;
    await this.before("write");
    if (!isNext()) return false;
    if (write.kind !== "mark") {
      const table = this.prepare(write);
      for await (const page of write.rows)
        for (const row of page) {
          await this.before("row", row);
          put(table, write, row);
        }
      if (write.kind === "refill") table.clearedAt = Math.max(table.clearedAt, write.to.fence);
    }
    await this.before("mark");
    if (!isNext()) return false;
    this.marks.set(id, write.to);
    this.writes.push(write);
    await this.before("reply");
    return true;
  }

  async read({ name, columns }: CopyTable) {
    await this.before("inspect");
    const page = this.rows(idOf(name)).map((row) => columns.map((column) => row[column.name] ?? null));
    return {
      rows: (async function* () {
        yield page;
      })(),
    };
  }

  async close(): Promise<void> {}

  rows(id: string): Record<string, Cell>[] {
    const { columns = [], rows = new Map<string, StoredRow>(), clearedAt = 0 } = this.tables.get(id) ?? {};
    return [...rows.values()].flatMap(({ cells, deletedAt }) => {
      const live = new Map([...cells].filter(([, [, fence]]) => fence > deletedAt && fence >= clearedAt));
      return live.size > 0 ? Object.fromEntries([...columns].map((name) => [name, live.get(name)?.[0] ?? null])) : [];
    });
  }

  private prepare(write: CopyWrite): StoredTable {
    const id = idOf(write.table.name);
    const names = write.table.columns.map(({ name }) => name);
    if (write.kind === "refill" && !this.tables.has(id))
      this.tables.set(id, { columns: new Set(), rows: new Map(), clearedAt: 0 });
    const table = this.tables.get(id);
    if (!table) throw new StagemergeError("engine", "the table does not exist");
    if (write.kind === "refill")
      for (const name of [...write.dropped, ...write.renamed.map(({ from }) => from)]) table.columns.delete(name);
    for (const name of write.kind === "merge" ? write.added : names) table.columns.add(name);
    const missing = names.find((name) => !table.columns.has(name));
    if (missing) throw new StagemergeError("engine", `the table has no column ${missing}`);
    return table;
  }
}

function put({ rows }: StoredTable, { table, to: { fence } }: CopyWrite, { deleted, cells: sent }: CopyRow): void {
  const cells = sent.map((cell, at) => (typeof cell === "number" ? spelledOut(cell, table.columns[at].type) : cell));
  const key = JSON.stringify(table.keys.map((name) => cells[table.columns.findIndex((one) => one.name === name)]));
  const row = rows.get(key) ?? { cells: new Map(), deletedAt: 0 };
  rows.set(key, row);
  if (deleted) row.deletedAt = Math.max(row.deletedAt, fence);
  else
    for (const [at, { name }] of table.columns.entries()) {
      const cell = cells[at];
      if (cell !== undefined && fence >= (row.cells.get(name)?.[1] ?? 0)) row.cells.set(name, [cell, fence]);
    }
}

function idOf({ schema, table }: CopyName): string {
  return `${schema}.${table}`;
}
