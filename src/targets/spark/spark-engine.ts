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
import { isKind } from "../../model/errors.js";
import { labelOf } from "../../model/fence-label.js";
import type { LayoutChange, TableLayout } from "../../model/layout.js";
import type { FormatName, Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { parseJdbcUrl } from "../../settings/jdbc-url.js";
import { MARKERS } from "../../storage/files/row-files.js";
import { SPARK_CAPABILITIES } from "./capabilities.js";
import type { Signer } from "./channel.js";
import { type DescribedTable, describeTable } from "./describe-table.js";
import { commitOfMerge, commitOnce, findCommit, isBefore, runFenced } from "./fences.js";
import { hadoopPath, type S3Scheme, storeUrl } from "./hadoop-url.js";
import { historySince } from "./history.js";
import { changeLayout, explainPartitionValue } from "./layout.js";
import { lookUpRows } from "./look-up.js";
import { dropLostFiles, findLostFile, throwWithLostFile } from "./lost-files.js";
import { maintainTable } from "./maintenance.js";
import { changeColumns, resumeFeed } from "./rewrite.js";
import { mergeStatement } from "./row-statements.js";
import type { Session, SparkConf } from "./session.js";
import { SessionPool } from "./session-pool.js";
import { sql, tableIdentifier } from "./sql.js";
import { StagedRows, VIEW } from "./staged-rows.js";
import { StatementError } from "./statement-error.js";
import { addColumns, createTable, defineExternal } from "./table-changes.js";
import { detailOf, explainCatalog, findTable } from "./tables.js";
import { withTimeTravel } from "./time-travel.js";
import { describeTuning, mergeTuning, NO_VECTORS } from "./tuning.js";
import { runQuery } from "./user-query.js";

export interface SparkEngineOptions {
  /** `jdbc:hive2://…`, or AIDP's `jdbc:spark://…`. */
  url: string;
  format: FormatName;
  store: Pick<Store, "locate">;
  /** Whether the tables that it creates have deletion vectors; they do by default. */
  deletionVectors?: boolean;
  s3Scheme?: S3Scheme;
  /** Needed for AIDP, and used only there. */
  signer?: Signer;
  /** PEM certificates to trust in place of Node's. */
  ca?: string | Buffer;
  /** For one exchange with the server; a minute by default. Spark holds a poll for up to 5 seconds. */
  requestTimeoutMs?: number;
  /** For a whole statement, which is then cancelled; 6 hours by default. */
  statementTimeoutMs?: number;
}

/** Checks the URL, but connects only at the first call. */
export function openSparkEngine(options: SparkEngineOptions): SparkEngine {
  return new SparkEngine(options);
}

export class SparkEngine implements Engine {
  readonly format: FormatName;
  readonly capabilities = SPARK_CAPABILITIES;
  /** These two are open to `doctor`, which tries single statements and tells the ways in use. */
  readonly sessions: SessionPool;
  readonly staged: StagedRows;
  private readonly seen = new Map<TableName, DescribedTable>();

  constructor(private readonly options: SparkEngineOptions) {
    const { format, store, signer, ca, requestTimeoutMs = 60_000, statementTimeoutMs = 6 * 3_600_000 } = options;
    const endpoint = parseJdbcUrl(options.url);
    if (endpoint.aidp && !signer) throw new TypeError("An AIDP endpoint needs a signer");
    this.format = format;
    this.sessions = new SessionPool({ endpoint, signer, ca, requestTimeoutMs, statementTimeoutMs });
    this.staged = new StagedRows({
      format,
      store,
      prefersTable: endpoint.aidp !== undefined,
      s3Scheme: options.s3Scheme,
    });
  }

  describe(table: TableName): Promise<TableInfo | undefined> {
    const earlier = this.seen.get(table);
    const describe = async (session: Session): Promise<TableInfo | undefined> => {
      this.seen.delete(table);
      const seen = await describeTable(session, table, earlier);
      if (seen) this.seen.set(table, seen);
      return seen && { id: seen.id, version: seen.version, columns: seen.columns, fence: seen.fence, ...seen.layout };
    };
    return this.on("describe", table, describe, describeTuning(earlier));
  }

  /** Drops what was last seen of the table, by which its statements are tuned. */
  forget(table: TableName): void {
    this.seen.delete(table);
  }

  isEmpty(table: TableName): Promise<boolean> {
    return this.on(
      "read",
      table,
      async (session) => (await session.rows(sql("any-row", { table: tableIdentifier(table) }))).length === 0,
    );
  }

  history(table: TableName, version: number): Promise<HistoryEntry[]> {
    return this.on("read the history of", table, (session) => historySince(session, table, version));
  }

  findLostFile(table: TableName): Promise<string | undefined> {
    return this.on("read", table, (session) => findLostFile(session, table));
  }

  folderOf(table: TableName): Promise<string> {
    return this.on("describe", table, async (session) => storeUrl((await detailOf(session, table)).location));
  }

  defineExternal(table: TableName, files: ExternalTable): Promise<void> {
    const location = hadoopPath(this.options.store.locate(files.folder), this.options.s3Scheme);
    return this.on("create", table, (session) => defineExternal(session, table, files, location));
  }

  explain(request: MergeRequest): string {
    return mergeStatement(request, VIEW);
  }

  create(table: TableName, columns: Column[], layout?: TableLayout): Promise<void> {
    const { deletionVectors = true } = this.options;
    return this.on("create", table, (session) => createTable(session, table, columns, deletionVectors, layout));
  }

  async drop(table: TableName): Promise<void> {
    this.seen.delete(table);
    await this.on("drop", table, (session) => session.rows(sql("drop-table", { table: tableIdentifier(table) })));
  }

  addColumns(table: TableName, columns: Column[], change?: LayoutChange): Promise<void> {
    return this.on(change ? "change the layout of" : "add columns to", table, async (session) => {
      await addColumns(session, table, columns);
      if (change) await changeLayout(session, table, change);
    });
  }

  rewrite(table: TableName, columns: RewrittenColumn[], fence: Fence, partitionBy?: string[]): Promise<Commit> {
    this.seen.delete(table);
    return this.on("rewrite", table, async (session) => {
      const change = (): Promise<undefined> => changeColumns(session, table, columns, fence, partitionBy);
      const commit = await commitOnce(session, table, fence, change).catch((error: unknown) =>
        throwWithLostFile(session, table, error),
      );
      await resumeFeed(session, table);
      return commit;
    });
  }

  dropLostFiles(table: TableName, fence: Fence): Promise<Commit> {
    return this.on("rewrite", table, (session) =>
      commitOnce(session, table, fence, () => dropLostFiles(session, table, fence)),
    );
  }

  merge(request: MergeRequest): Promise<Commit> {
    const { table, fence } = request;
    const seen = this.seen.get(table);
    const isNew = seen !== undefined && !seen.mergeLabel && isBefore(seen, fence);
    if (seen) seen.mergeLabel = labelOf(fence);
    const write = async (session: Session): Promise<Commit | undefined> => {
      const { partitionBy } = (seen ?? (await detailOf(session, table))).layout;
      const run = (): Promise<Record<string, Cell>[]> =>
        this.staged.read(session, request, MARKERS, (source) =>
          runFenced(session, fence, mergeStatement(request, source, partitionBy)),
        );
      const result = await session.ways.first(
        "merge with vectors",
        { "merges that write them": run, "merges that rewrite files": () => session.withSettings(NO_VECTORS, run) },
        (error) => !(error instanceof StatementError && /deletion.?vector/i.test(error.reason)),
      );
      return commitOfMerge(session, result, seen);
    };
    const merge = (session: Session): Promise<Commit> =>
      commitOnce(session, table, fence, () => write(session), isNew).catch((error: unknown) =>
        throwWithLostFile(session, table, error),
      );
    return this.on("merge into", table, merge, mergeTuning(seen, request));
  }

  committed(table: TableName, fence: Fence): Promise<Commit | undefined> {
    return this.on("read the history of", table, async (session) => {
      const detail = await findTable(session, table);
      const commit = detail && (await findCommit(session, table, fence));
      // The plan of a worker that crashed just after a replacement ends here.
      if (commit && detail.layout.mapsColumns) await resumeFeed(session, table);
      return commit;
    });
  }

  lookUp(request: LookupRequest): Promise<Cell[][] | undefined> {
    return this.on("look up rows in", request.table, (session) =>
      this.staged.read(session, request, [], (source) => lookUpRows(session, request, source)),
    );
  }

  async query(statement: string): Promise<QueryResult> {
    const session = await this.sessions.openPrivate();
    session.task = "run the query";
    const finish = (): Promise<void> => this.sessions.discard(session);
    try {
      return await withTimeTravel(session, statement, (text) => runQuery(session, text, finish));
    } catch (error) {
      await finish();
      throw explainCatalog(error);
    }
  }

  maintain(table: TableName, keepSince: Date | undefined, options: MaintenanceOptions = {}): Promise<Date | undefined> {
    return this.on("maintain", table, async (session) => {
      // A refusal here must not keep deleted rows on the disk.
      const refusal = await this.staged.dropLeftovers(session, table).catch((error: unknown) => {
        if (!isKind(error, "engine")) throw error;
        return error;
      });
      const dueAt = await maintainTable(session, table, keepSince, options);
      if (refusal) throw refusal;
      return dueAt;
    });
  }

  close(): Promise<void> {
    return this.sessions.close();
  }

  private async on<Result>(
    verb: string,
    table: TableName,
    work: (session: Session) => Promise<Result>,
    tuning: SparkConf = {},
  ): Promise<Result> {
    try {
      return await this.sessions.use(`${verb} ${table}`, work, tuning);
    } catch (error) {
      throw explainCatalog(explainPartitionValue(error, table), table);
    }
  }
}
