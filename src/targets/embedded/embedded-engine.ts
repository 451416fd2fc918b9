import pLimit from "p-limit";
import type { Cell, Column } from "../../model/column.js";
import type {
  Capabilities,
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
  VersionOf,
} from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import { DELETION_VECTORS, ERASED_AT, type LayoutChange, type TableLayout } from "../../model/layout.js";
import { lostFileError } from "../../model/lost-file.js";
import { quoted } from "../../model/sql-template.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { withFields } from "../../storage/delta/column-mapping.js";
import { definitionActions, layoutOf, withLayout } from "../../storage/delta/definition.js";
import { assertReadable } from "../../storage/delta/features.js";
import { DeltaLog } from "../../storage/delta/log.js";
import { findField, newField, typeName } from "../../storage/delta/schema.js";
import { liveRowCount } from "../../storage/delta/skipping.js";
import {
  createTable,
  type Edit,
  findCommit,
  readableState,
  readHistoryEntry,
  transact,
} from "../../storage/delta/transaction.js";
import { vacuum } from "../../storage/delta/vacuum.js";
import { Database } from "../../storage/duckdb/database.js";
import type { Lake, Lease, TableFiles } from "../../storage/lake/lake.js";
import { embeddedCapabilities } from "./capabilities.js";
import { explainMerge } from "./explain.js";
import { defineExternal, selectExternal } from "./external.js";
import { lookUpRows } from "./look-up.js";
import { prepareMerge } from "./merge.js";
import { renamed } from "./nested-names.js";
import { runQuery } from "./query.js";
import { prepareCompaction, prepareRewrite } from "./rewrite.js";
import { Scanner } from "./scanner.js";
import { withStagedRows } from "./staged-rows.js";
import { tableError } from "./table-error.js";
import { TableVersion } from "./table-version.js";

export interface EmbeddedOptions {
  /** The engine closes it. */
  lake: Lake;
  /** Where the `RowFiles` of requests are. */
  store: Store;
  /** Whether the tables that it creates have deletion vectors. By default they do not, as fewer readers know those. */
  deletionVectors?: boolean;
}

interface OpenTable {
  folder: TableFiles;
  log: DeltaLog;
  /** The table's last erasure, as far as this process has seen. */
  erasedAt?: string;
}

/** How many commits are prepared at once. Each holds its changes in DuckDB's memory. */
const MAX_EDITS = 4;

/** An engine that needs only this process: DuckDB joins and writes Parquet, and `storage/delta` keeps the log. */
export async function openEmbeddedEngine({ lake, store, deletionVectors = false }: EmbeddedOptions): Promise<Engine> {
  return new EmbeddedEngine(lake, store, deletionVectors, await Database.open());
}

class EmbeddedEngine implements Engine {
  readonly format = "parquet";
  readonly capabilities: Capabilities;
  private readonly tables = new Map<TableName, OpenTable>();
  private readonly limitEdits = pLimit(MAX_EDITS);

  constructor(
    private readonly lake: Lake,
    private readonly store: Store,
    private readonly deletionVectors: boolean,
    private readonly database: Database,
  ) {
    this.capabilities = embeddedCapabilities(lake.isLocal);
  }

  describe(table: TableName): Promise<TableInfo | undefined> {
    return this.onTable(table, async (open) => {
      const { log } = open;
      const state = await log.latest();
      if (!state) return undefined;
      const erasedAt = state.metadata.configuration?.[ERASED_AT];
      // The cache may have copies of the files that another process has erased.
      if (erasedAt !== open.erasedAt) await open.folder.forgetAll();
      open.erasedAt = erasedAt;
      const columns = state.fields.map(({ name, type }) => ({ name, type: typeName(type) }));
      const fence = (await readHistoryEntry(log, state.version))?.fence;
      return { id: state.metadata.id, version: state.version, columns, fence, ...layoutOf(state) };
    });
  }

  isEmpty(table: TableName): Promise<boolean> {
    return this.onTable(table, async ({ log }) => {
      const { files } = await readableState(log);
      return [...files.values()].every((file) => liveRowCount(file) === 0);
    });
  }

  history(table: TableName, first: number): Promise<HistoryEntry[]> {
    return this.onTable(table, async ({ log }) => {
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
    return this.onTable(table, async ({ log }) => {
      const [lost] = await log.lostFiles(await readableState(log));
      return lost?.place;
    });
  }

  folderOf(table: TableName): Promise<string> {
    return this.onTable(table, async ({ folder }) => folder.store.locate(""));
  }

  defineExternal(table: TableName, files: ExternalTable): Promise<void> {
    return this.onTable(table, async ({ log }) => {
      if (await log.latest())
        throw new StagemergeError("engine", "it is a Delta table", { fix: "Give the landing table another `target`." });
      await defineExternal(log.store, files);
    });
  }

  explain(request: MergeRequest): string {
    return explainMerge(request, this.store);
  }

  create(table: TableName, columns: Column[], layout: TableLayout = {}): Promise<void> {
    const properties = { ...(this.deletionVectors && { [DELETION_VECTORS]: "true" }), ...layout.properties };
    return this.onTable(table, ({ log }) => createTable(log, columns.map(newField), { ...layout, properties }));
  }

  drop(table: TableName): Promise<void> {
    return this.onTable(table, async () => {
      await this.lake.remove(table);
      this.tables.delete(table);
    });
  }

  async addColumns(table: TableName, columns: Column[], change: LayoutChange = {}): Promise<void> {
    await this.onTable(table, ({ log }) =>
      transact(log, async (state) => {
        const lacking = columns.filter(({ name }) => !findField(state.fields, name)).map(newField);
        const metadata =
          lacking.length > 0 ? withFields(state.metadata, [...state.fields, ...lacking]) : state.metadata;
        const definition = withLayout({ ...state, metadata }, change);
        if (definitionActions(state, definition).length === 0) return undefined;
        return { operation: lacking.length > 0 ? "ADD COLUMNS" : "SET TBLPROPERTIES", definition };
      }),
    );
  }

  rewrite(table: TableName, columns: RewrittenColumn[], fence: Fence, partitionBy?: string[]): Promise<Commit> {
    const prepare = (version: TableVersion): Promise<Edit> => prepareRewrite(version, columns, partitionBy);
    return this.onTable(table, (open) => this.edit(open, prepare, fence));
  }

  dropLostFiles(table: TableName, fence: Fence): Promise<Commit> {
    return this.onTable(table, ({ log }) =>
      transact(
        log,
        async (state) => ({ operation: "FSCK", removed: (await log.lostFiles(state)).map(({ file }) => file) }),
        { fence },
      ),
    );
  }

  merge(request: MergeRequest): Promise<Commit> {
    const { store, database } = this;
    // The files are fetched only once the fence is known to be new: those of an old plan may be gone.
    const prepare = (version: TableVersion): Promise<Edit> =>
      withStagedRows(store, database.tempFolder, request.files, (staged) => prepareMerge(version, request, staged));
    return this.onTable(request.table, (open) => this.edit(open, prepare, request.fence));
  }

  committed(table: TableName, fence: Fence): Promise<Commit | undefined> {
    return this.onTable(table, async ({ log }) => {
      const state = await log.latest();
      return state && findCommit(log, state, fence);
    });
  }

  lookUp(request: LookupRequest): Promise<Cell[][] | undefined> {
    const { store, database } = this;
    return this.onTable(request.table, async ({ folder, log }) => {
      const state = await log.at(await log.afterCompactions(request.version));
      if (!state) return undefined;
      assertReadable(state);
      const version = new TableVersion(database, folder, log, state);
      return withStagedRows(store, database.tempFolder, request.files, (keys) => lookUpRows(version, request, keys));
    });
  }

  query(sql: string): Promise<QueryResult> {
    return this.select(sql, (_, version) => version);
  }

  queryAt(sql: string, versionOf: VersionOf): Promise<QueryResult> {
    return this.select(sql, (table, version) => {
      if (version === undefined) return versionOf(table);
      throw new StagemergeError("config", `${table} has a version of its own in the query`, { fix: "Remove its AT." });
    });
  }

  /** `choose` gets the version that the query gives a table, if any. */
  private select(
    sql: string,
    choose: (table: TableName, version?: number) => number | undefined,
  ): Promise<QueryResult> {
    const leases: Lease[] = [];
    const selectAll = (table: TableName, number: number | undefined): Promise<string> =>
      this.onTable(table, async ({ folder, log }) => {
        const external = await selectExternal(folder.store, this.store, this.database.tempFolder);
        if (external) return external;
        const state = number === undefined ? await readableState(log) : await log.at(number);
        if (!state) throw new StagemergeError("engine", `${table} has no version ${number}, or no longer has it`);
        assertReadable(state);
        const version = new TableVersion(this.database, folder, log, state);
        const lease = folder.lease();
        leases.push(lease);
        const columns = version.columns.map(
          ({ alias, name, stored, field }) =>
            `${renamed(`stored.${alias}`, stored.type, field.type)} AS ${quoted(name)}`,
        );
        return `SELECT ${columns.join(", ")} FROM (${await new Scanner(version, lease).rows(version.files)}) AS stored`;
      });
    const selectChosen: typeof selectAll = (table, version) => selectAll(table, choose(table, version));
    return runQuery(this.database, sql, selectChosen, () => Promise.all(leases.map((lease) => lease.release())));
  }

  maintain(table: TableName, keepSince: Date | undefined, options: MaintenanceOptions = {}): Promise<Date | undefined> {
    return this.onTable(table, async (open) => {
      if (!this.lake.isLocal) await refuseLostFiles(table, open);
      await this.edit(open, (version) => prepareCompaction(version, options.purge ?? false));
      return keepSince && vacuum(open.log, await readableState(open.log), keepSince.getTime(), options.oldestVersion);
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.database.close(), this.lake.close()]);
  }

  private async edit(
    { folder, log }: OpenTable,
    prepare: (version: TableVersion) => Promise<Edit | undefined>,
    fence?: Fence,
  ): Promise<Commit> {
    let edit: Edit | undefined;
    const commit = await transact(
      log,
      async (state) => {
        edit = await this.limitEdits(prepare, new TableVersion(this.database, folder, log, state));
        return edit;
      },
      { fence },
    );
    const kept = new Set(edit?.added?.map(({ path }) => path));
    await folder.forget((edit?.removed ?? []).filter(({ path }) => !kept.has(path)).map((file) => log.pathOf(file)));
    return commit;
  }

  private async onTable<T>(table: TableName, work: (open: OpenTable) => Promise<T>): Promise<T> {
    try {
      return await work(this.tables.get(table) ?? this.open(table));
    } catch (error) {
      throw tableError(table, error);
    }
  }

  private open(table: TableName): OpenTable {
    const folder = this.lake.filesOf(table);
    const open = { folder, log: new DeltaLog(folder.store) };
    this.tables.set(table, open);
    return open;
  }
}

/** Copies in the cache would let the merges go on without a file that every other reader misses. */
async function refuseLostFiles(table: TableName, { folder, log }: OpenTable): Promise<void> {
  const lost = await log.lostFiles(await readableState(log));
  await folder.forget(lost.map(({ file }) => log.pathOf(file)));
  if (lost[0]) throw lostFileError(table, lost[0].place);
}
