import { randomUUID } from "node:crypto";
import type { Cell, Column } from "../../../model/column.js";
import { attemptId } from "../../../model/digest.js";
import { StagemergeError } from "../../../model/errors.js";
import type { Store } from "../../../model/store.js";
import type { Metadata } from "../../../storage/delta/actions.js";
import { fileFormat } from "../../../storage/files/file-format.js";
import { encodeLogCheckpoint } from "./log-checkpoint.js";

const CHECKPOINT_INTERVAL = 10;
const PROTOCOL = { minReaderVersion: 1, minWriterVersion: 2 };

/** One version of the table. It is kept in the commit's `commitInfo`, so that the next writer reads only one file. */
interface Version<Row> {
  id: string;
  file: string;
  rows: Row[];
  /** The names of its columns. Version 0.1 did not record them. */
  columns?: string[];
}

/**
 * A Delta table of a few rows in a folder of a store, written whole each time, with no engine. Plain files would not
 * do: a Spark session remembers an external table's files, but looks for a Delta table's new commits at every query.
 */
export class SmallTable<Row extends Record<string, Cell>> {
  constructor(
    private readonly store: Store,
    private readonly folder: string,
    private readonly columns: Column[],
  ) {}

  get location(): string {
    return this.store.locate(this.folder);
  }

  /** `change` gives the new rows, or undefined to keep them, and runs again after a lost race. Returns the table's id. */
  async update(change: (rows: Row[]) => Row[] | undefined): Promise<string | undefined> {
    for (;;) {
      const paths: string[] = [];
      for await (const path of this.store.list(this.folder)) paths.push(path);
      const commits = paths.filter((path) => /\/\d{20}\.json$/.test(path));
      const last = await this.newestOwn(commits);
      const rows = change(last?.rows ?? []);
      if (!rows) return last?.id;

      const number = versionOf(commits.at(-1)) + 1;
      const file = `${padded(number)}-${attemptId()}.parquet`;
      const next = { id: last?.id ?? randomUUID(), file, rows, columns: this.columns.map(({ name }) => name) };
      const checkpoint = versionOf(paths.findLast((path) => path.endsWith(".checkpoint.parquet")));
      const isCheckpointDue = number - checkpoint >= CHECKPOINT_INTERVAL;
      if (!(await this.commit(number, last, next, isCheckpointDue))) continue;
      // The versions since the previous log checkpoint stay, for queries that are under way.
      if (isCheckpointDue) for (const path of paths) if (versionOf(path) < checkpoint) await this.store.delete(path);
      return next.id;
    }
  }

  /** An engine may have added commits that change no rows, such as VACUUM's. */
  private async newestOwn(commits: string[]): Promise<Version<Row> | undefined> {
    if (commits.length === 0) return undefined;
    for (const path of commits.toReversed()) {
      const [firstLine] = (await this.store.get(path))?.toString().split("\n") ?? [];
      const version = firstLine && JSON.parse(firstLine).commitInfo?.stagemerge;
      if (version) return version;
    }
    throw new StagemergeError("config", `${this.location} holds another table`);
  }

  private async commit(
    number: number,
    last: Version<Row> | undefined,
    next: Version<Row>,
    withCheckpoint: boolean,
  ): Promise<boolean> {
    const { store, folder } = this;
    const rows = next.rows.map((row) => this.columns.map(({ name }) => row[name] ?? null));
    const bytes = await (await fileFormat("parquet")).write(this.columns, rows);
    await store.putIfAbsent(`${folder}/${next.file}`, bytes);

    const timestamp = Date.now();
    const metaData = this.metadata(next.id);
    const add = {
      path: next.file,
      partitionValues: {},
      size: bytes.length,
      modificationTime: timestamp,
      dataChange: true,
    };
    const actions = [
      { commitInfo: { timestamp, operation: "WRITE", operationParameters: { mode: "Overwrite" }, stagemerge: next } },
      last ? { remove: { path: last.file, deletionTimestamp: timestamp, dataChange: true } } : { protocol: PROTOCOL },
      // A table that an older version made gets its new columns in the same commit as their values.
      ...(last?.columns?.join() === next.columns?.join() ? [] : [{ metaData }]),
      { add },
    ];
    const log = `${folder}/_delta_log/${padded(number)}`;
    const lines = Buffer.from(actions.map((action) => `${JSON.stringify(action)}\n`).join(""));
    if (!(await store.putIfAbsent(`${log}.json`, lines))) return false;
    if (withCheckpoint)
      await store.putIfAbsent(`${log}.checkpoint.parquet`, encodeLogCheckpoint({ protocol: PROTOCOL, metaData, add }));
    return true;
  }

  private metadata(id: string): Metadata {
    const fields = this.columns.map(({ name, type }) => ({
      name,
      type: type === "bigint" ? "long" : type,
      nullable: true,
      metadata: {},
    }));
    return {
      id,
      format: { provider: "parquet", options: {} },
      schemaString: JSON.stringify({ type: "struct", fields }),
      partitionColumns: [],
      configuration: {},
    };
  }
}

function padded(version: number): string {
  return String(version).padStart(20, "0");
}

/** Data files, commits and log checkpoints all begin with their version. -1 for no file, NaN for one that is not ours. */
function versionOf(path: string | undefined): number {
  return path === undefined ? -1 : Number(/\/(\d{20})[.-][^/]+$/.exec(path)?.[1]);
}
