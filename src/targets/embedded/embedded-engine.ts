import { randomUUID } from "node:crypto";
import { rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import pLimit from "p-limit";
import type { Cell, Column } from "../../model/column.js";
import type {
  Commit,
  Engine,
  ExternalTable,
  Fence,
  HistoryEntry,
  LookupRequest,
  MaintenanceOptions,
  MergeRequest,
  QueryResult,
  RewrittenColumn,
  TableInfo,
} from "../../model/engine.js";
import { codeOf, StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import type { Store } from "../../model/store.js";
import { partsOf, type TableName } from "../../model/table-name.js";
import { assertReadable, newTableFeatures } from "../../storage/delta/features.js";
import { DeltaLog } from "../../storage/delta/log.js";
import { findField, formatSchema, newField, typeName } from "../../storage/delta/schema.js";
import { liveRowCount } from "../../storage/delta/skipping.js";
import {
  commitInfo,
  type Edit,
  findCommit,
  readableState,
  readHistoryEntry,
  transact,
} from "../../storage/delta/transaction.js";
import { vacuum } from "../../storage/delta/vacuum.js";
import { Database } from "../../storage/duckdb/database.js";
import { explainMerge } from "./explain.js";
import { defineExternal, selectExternal } from "./external.js";
import { lookUpRows } from "./look-up.js";
import { prepareMerge } from "./merge.js";
import { runQuery } from "./query.js";
import { prepareCompaction, prepareRewrite } from "./rewrite.js";
import { withStagedRows } from "./staged-rows.js";
import { tableError } from "./table-error.js";
import { TableVersion } from "./table-version.js";

export interface EmbeddedOptions {
  /** Tables are the folders `<lake>/<catalog>/<schema>/<table>`. */
  lake: string;
  /** Where the `RowFiles` of requests are. */
  store: Store;
  /** Whether the tables that it creates have deletion vectors. By default they do not, as fewer readers know those. */
  deletionVectors?: boolean;
}

/** How many commits are prepared at once. Each holds its changes in DuckDB's memory. */
const MAX_EDITS = 4;

/** An engine that needs only this process: DuckDB joins and writes Parquet, and `storage/delta` keeps the log. */
export async function openEmbeddedEngine({ lake, store, deletionVectors = false }: EmbeddedOptions): Promise<Engine> {
  return new EmbeddedEngine(resolve(lake), store, deletionVectors, await Database.open());
}

class EmbeddedEngine implements Engine {
  readonly format = "parquet";
  readonly capabilities = {
    mergeBytes: 64 << 20,
    findsLostFilesQuickly: true,
    quote: quoted,
    atVersion: (version: number): string => `AT (VERSION => ${version})`,
  };
  private readonly logs = new Map<TableName, DeltaLog>();
  private readonly limitEdits = pLimit(MAX_EDITS);

  constructor(
    private readonly lake: string,
    private readonly store: Store,
    private readonly deletionVectors: boolean,
    private readonly database: Database,
  ) {}

  describe(table: TableName): Promise<TableInfo | undefined> {
    return this.onTable(table, async (log) => {
      const state = await log.latest();
      if (!state) return undefined;
      const columns = state.fields.map(({ name, type }) => ({ name, type: typeName(type) }));
      const fence = (await readHistoryEntry(log, state.version))?.fence;
      return { id: state.metadata.id, version: state.version, columns, fence };
    });
  }

  isEmpty(table: TableName): Promise<boolean> {
    return this.onTable(table, async (log) => {
      const { files } = await readableState(log);
      return [...files.values()].every((file) => liveRowCount(file) === 0);
    });
  }

  history(table: TableName, first: number): Promise<HistoryEntry[]> {
    return this.onTable(table, async (log) => {
      const entries: HistoryEntry[] = [];
      for (let { version } = await readableState(log); version >= first; version--) {
        const entry = await readHistoryEntry(log, version);
        if (!entry) break;
        entries.push(entry);
      }
      return entries;
    });
  }

  findLostFile(table: TableName): Promise<string | undefined> {
    return this.onTable(table, async (log) => {
      const [lost] = await log.lostFiles(await readableState(log));
      return lost?.path;
    });
  }

  defineExternal(table: TableName, files: ExternalTable): Promise<void> {
    return this.onTable(table, async (log) => {
      if (await log.latest())
        throw new StagemergeError("engine", "it is a Delta table", { fix: "Give the landing table another `target`." });
      await defineExternal(log.tableFolder, files);
    });
  }

  explain(request: MergeRequest): string {
    return explainMerge(request, this.store);
  }

  create(table: TableName, columns: Column[]): Promise<void> {
    return this.onTable(table, async (log) => {
      if (await log.latest()) return;
      const { protocol, configuration } = newTableFeatures(this.deletionVectors);
      const metaData = {
        id: randomUUID(),
        format: { provider: "parquet", options: {} },
        schemaString: formatSchema(columns.map(newField)),
        partitionColumns: [],
        configuration,
        createdTime: Date.now(),
      };
      await log.commit(undefined, [{ commitInfo: commitInfo("CREATE TABLE") }, { protocol }, { metaData }]);
    });
  }

  drop(table: TableName): Promise<void> {
    return this.onTable(table, async ({ tableFolder }) => {
      // The table goes in one step, so that a crash cannot leave half of it. No table has a dot in its name.
      const dropped = `${tableFolder}.dropped`;
      await rm(dropped, { recursive: true, force: true });
      await rename(tableFolder, dropped).catch((error: unknown) => {
        if (codeOf(error) !== "ENOENT") throw error;
      });
      this.logs.delete(table);
      await rm(dropped, { recursive: true, force: true });
    });
  }

  async addColumns(table: TableName, columns: Column[]): Promise<void> {
    await this.onTable(table, (log) =>
      transact(log, async ({ fields, metadata }) => {
        const lacking = columns.filter(({ name }) => !findField(fields, name));
        if (lacking.length === 0) return undefined;
        const schemaString = formatSchema([...fields, ...lacking.map(newField)]);
        return { operation: "ADD COLUMNS", metadata: { ...metadata, schemaString } };
      }),
    );
  }

  rewrite(table: TableName, columns: RewrittenColumn[], fence: Fence): Promise<Commit> {
    return this.onTable(table, (log) => this.edit(log, (version) => prepareRewrite(version, columns), fence));
  }

  dropLostFiles(table: TableName, fence: Fence): Promise<Commit> {
    return this.onTable(table, (log) =>
      transact(
        log,
        async (state) => ({ operation: "FSCK", removed: (await log.lostFiles(state)).map(({ file }) => file) }),
        fence,
      ),
    );
  }

  merge(request: MergeRequest): Promise<Commit> {
    const { store, database } = this;
    // The files are fetched only once the fence is known to be new: those of an old plan may be gone.
    const prepare = (version: TableVersion): Promise<Edit> =>
      withStagedRows(store, database.tempFolder, request.files, (staged) => prepareMerge(version, request, staged));
    return this.onTable(request.table, (log) => this.edit(log, prepare, request.fence));
  }

  committed(table: TableName, fence: Fence): Promise<Commit | undefined> {
    return this.onTable(table, async (log) => {
      const state = await log.latest();
      return state && findCommit(log, state, fence);
    });
  }

  lookUp(request: LookupRequest): Promise<Cell[][] | undefined> {
    const { store, database } = this;
    return this.onTable(request.table, async (log) => {
      const state = await log.at(await log.afterCompactions(request.version));
      if (!state) return undefined;
      assertReadable(state);
      const version = new TableVersion(database, log, state);
      return withStagedRows(store, database.tempFolder, request.files, (keys) => lookUpRows(version, request, keys));
    });
  }

  query(sql: string): Promise<QueryResult> {
    return runQuery(this.database, sql, (table, number) =>
      this.onTable(table, async (log) => {
        const external = await selectExternal(log.tableFolder, this.store, this.database.tempFolder);
        if (external) return external;
        const state = number === undefined ? await readableState(log) : await log.at(number);
        if (!state) throw new StagemergeError("engine", `${table} has no version ${number}, or no longer has it`);
        assertReadable(state);
        const version = new TableVersion(this.database, log, state);
        const columns = version.columns.map(({ alias, name }) => `stored.${alias} AS ${quoted(name)}`);
        return `SELECT ${columns.join(", ")} FROM (${await version.scan(version.files)}) AS stored`;
      }),
    );
  }

  maintain(table: TableName, keepSince: Date | undefined, options: MaintenanceOptions = {}): Promise<Date | undefined> {
    return this.onTable(table, async (log) => {
      await this.edit(log, (version) => prepareCompaction(version, options.purge ?? false));
      return keepSince && vacuum(log, await readableState(log), keepSince.getTime(), options.oldestVersion);
    });
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private edit(
    log: DeltaLog,
    prepare: (version: TableVersion) => Promise<Edit | undefined>,
    fence?: Fence,
  ): Promise<Commit> {
    return this.limitEdits(() => transact(log, (at) => prepare(new TableVersion(this.database, log, at)), fence));
  }

  private async onTable<T>(table: TableName, work: (log: DeltaLog) => Promise<T>): Promise<T> {
    const log = this.logs.get(table) ?? new DeltaLog(this.database, join(this.lake, ...partsOf(table)));
    this.logs.set(table, log);
    try {
      return await work(log);
    } catch (error) {
      throw tableError(table, error);
    }
  }
}
