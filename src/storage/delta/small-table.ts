import { randomUUID } from "node:crypto";
import type { Cell, Column } from "../../model/column.js";
import type { Commit } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { fileFormat } from "../files/file-format.js";
import { DeltaLog } from "./log.js";
import type { LogState } from "./log-state.js";
import { formatSchema, newField } from "./schema.js";
import { createTable, type Edit, readableState, transact } from "./transaction.js";
import { vacuum } from "./vacuum.js";

/** So many versions stay for queries that are under way, and as many more may pile up. */
const KEPT_VERSIONS = 10;

/**
 * A Delta table of a few rows, written whole each time, with no engine. Plain files would not do: a Spark session
 * remembers an external table's files, but looks for a Delta table's new commits at every query.
 */
export class SmallTable<Row extends Record<string, Cell>> {
  private readonly log: DeltaLog;

  /** `store` is the table's folder. */
  constructor(
    store: Store,
    private readonly columns: Column[],
  ) {
    this.log = new DeltaLog(store);
  }

  private get location(): string {
    return this.log.store.locate("");
  }

  async read(): Promise<Row[]> {
    return this.rowsOf(await readableState(this.log));
  }

  /** `change` gives the new rows, or undefined to keep them, and runs again after a lost race. */
  async update(change: (rows: Row[]) => Row[] | undefined): Promise<void> {
    const { log } = this;
    let rows: Row[] | undefined;
    const prepare = async (state: LogState): Promise<Edit | undefined> => {
      rows = change(await this.rowsOf(state));
      return rows && this.overwrite(state, rows);
    };
    // A busy worker can win many races in a row, and an attempt costs little.
    const commit = (): Promise<Commit> => transact(log, prepare, { attempts: Infinity, triesKnown: true });
    // Looking for the table first would cost every update a round trip.
    const { version } = await commit().catch(async (error: unknown) => {
      if (!isKind(error, "engine")) throw error;
      await createTable(log, this.columns.map(newField));
      return commit();
    });
    if (rows && version % KEPT_VERSIONS === 0 && version > KEPT_VERSIONS) {
      const oldest = (await log.readCommit(version - KEPT_VERSIONS))?.[0]?.commitInfo?.timestamp;
      if (oldest) await vacuum(log, await readableState(log), oldest, version - KEPT_VERSIONS);
    }
  }

  /** Each commit of ours has the rows too. An engine may have added commits that change none, such as VACUUM's. */
  private async rowsOf({ version, files, metadata }: LogState): Promise<Row[]> {
    if (files.size === 0 && metadata.schemaString === this.schemaString) return [];
    for (let actions = await this.log.readCommit(version); actions; actions = await this.log.readCommit(--version)) {
      const note = actions[0]?.commitInfo?.stagemerge as { rows: Row[] } | undefined;
      if (note) return note.rows;
    }
    throw new StagemergeError("config", `${this.location} holds another table`);
  }

  private async overwrite({ metadata, files }: LogState, rows: Row[]): Promise<Edit> {
    const { columns, schemaString } = this;
    const cells = rows.map((row) => columns.map(({ name }) => row[name] ?? null));
    const bytes = await (await fileFormat("parquet")).write(columns, cells);
    const path = `part-${randomUUID()}.parquet`;
    await this.log.store.put(path, bytes);
    return {
      operation: "WRITE",
      // A table that an older version made gets its new columns in the same commit as their values.
      definition: { metadata: { ...metadata, schemaString } },
      added: [{ path, partitionValues: {}, size: bytes.length, modificationTime: Date.now(), dataChange: true }],
      removed: [...files.values()],
      note: { rows },
    };
  }

  private get schemaString(): string {
    return formatSchema(this.columns.map(newField));
  }
}
