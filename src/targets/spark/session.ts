import { setTimeout as sleep } from "node:timers/promises";
import hive from "hive-driver";
import type { OperationHandle, SessionHandle } from "hive-driver/dist/hive/Types/index.js";
import type { Cell } from "../../model/column.js";
import type { TypedName } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { Connection, type ConnectionOptions } from "./connection.js";
import { columnOf, rowsOf } from "./results.js";
import { identifier, sql } from "./sql.js";
import { RefusedSetting, StatementError } from "./statement-error.js";
import { Ways } from "./ways.js";

export interface SessionOptions extends ConnectionOptions {
  statementTimeoutMs: number;
}

export interface Cursor {
  columns: TypedName[];
  /** An empty page is the last, and frees the result. */
  nextPage(): Promise<Cell[][]>;
}

export type SparkConf = Record<string, string>;

const { TProtocolVersion, TOperationState: State, TFetchOrientation } = hive.thrift.TCLIService_types;
const UNDER_WAY = [State.INITIALIZED_STATE, State.PENDING_STATE, State.RUNNING_STATE];
const PAGE_ROWS = 10_000;
const LONGEST_PAUSE_MS = 500;

export const NEW_SESSION = "a new session in place of RESET";

/** A Spark session on a connection of its own. It runs one statement at a time. */
export class Session {
  private connection: Connection;
  private handle: SessionHandle | undefined;
  private readonly settings = new Map<string, string>();
  private isClosed = false;
  private tuning: SparkConf = {};
  /** What the statements are for, to end the message "Spark could not …". */
  task = "set up a session";

  constructor(
    private readonly options: SessionOptions,
    readonly ways: Ways = new Ways(),
  ) {
    this.connection = new Connection(options);
  }

  async open(): Promise<void> {
    const request = { client_protocol: TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V10 };
    this.handle = (await this.connection.call((driver) => driver.openSession(request))).sessionHandle;
  }

  /** False once the server has forgotten the session, after a restart or a long idle time. */
  async isAlive(): Promise<boolean> {
    return this.run(sql("get", { name: "spark.sql.session.timeZone" })).then(
      () => true,
      () => false,
    );
  }

  async run(statement: string): Promise<void> {
    await this.release(await this.execute(statement));
  }

  async rows(statement: string): Promise<Cell[][]> {
    return drain(await this.cursor(statement));
  }

  /** Rows by column name. */
  async records(statement: string): Promise<Record<string, Cell>[]> {
    const cursor = await this.cursor(statement);
    const rows = await drain(cursor);
    return rows.map((row) => Object.fromEntries(cursor.columns.map(({ name }, index) => [name, row[index] ?? null])));
  }

  async cursor(statement: string): Promise<Cursor> {
    const operationHandle = await this.execute(statement);
    const { schema } = await this.connection.call((driver) => driver.getResultSetMetadata({ operationHandle }));
    const columns = schema?.columns.map(columnOf) ?? [];
    const request = { operationHandle, orientation: TFetchOrientation.FETCH_NEXT, maxRows: PAGE_ROWS };
    const nextPage = async (): Promise<Cell[][]> => {
      const rows = rowsOf((await this.connection.call((driver) => driver.fetchResults(request))).results, columns);
      if (rows.length === 0) await this.release(operationHandle);
      return rows;
    };
    return { columns, nextPage };
  }

  async get(name: string): Promise<Cell | undefined> {
    return (await this.rows(sql("get", { name })))[0]?.[1];
  }

  /** A cluster may refuse a setting if it has that value already. */
  async set(settings: SparkConf): Promise<void> {
    for (const [name, value] of Object.entries(settings)) {
      try {
        await this.run(sql("set", { name, value: identifier(value) }));
        this.settings.set(name, value);
      } catch (error) {
        if (!(error instanceof StatementError) || error.kind !== "engine") throw error;
        const refusal = new RefusedSetting(name, value, error);
        if ((await this.get(name).catch(unlessRefused))?.toLowerCase() !== value.toLowerCase()) throw refusal;
        this.ways.note("setting", "the cluster's own value", refusal);
      }
    }
  }

  /** Replaces the tuning of the last call, with a statement for each setting that differs. */
  async tune(tuning: SparkConf): Promise<void> {
    try {
      await this.reset(Object.keys(this.tuning).filter((name) => !(name in tuning)));
      await this.prefer(Object.fromEntries(Object.entries(tuning).filter(([name, to]) => this.tuning[name] !== to)));
      this.tuning = tuning;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Runs `work` under settings that no later statement sees: a session that cannot take them back is closed. */
  withSettings<Result>(settings: SparkConf, work: () => Promise<Result>): Promise<Result> {
    return this.restoring(settings, () => this.set(settings).then(work));
  }

  /** Like `withSettings`, for settings that only save time. */
  withTuning<Result>(tuning: SparkConf, work: () => Promise<Result>): Promise<Result> {
    return this.restoring(tuning, () => this.prefer(tuning).then(work));
  }

  /** Where RESET does not work, this goes on in a new session, which has the other settings but no temporary view. */
  async reset(names: string[]): Promise<void> {
    const present = names.filter((name) => this.settings.delete(name));
    if (present.length === 0) return;
    if (!this.ways.otherWay("reset")) {
      try {
        for (const name of present) await this.run(sql("reset", { name }));
        return;
      } catch (error) {
        if (!isKind(error, "engine")) throw error;
        this.ways.note("reset", NEW_SESSION, error);
      }
    }
    await this.disconnect();
    if (this.isClosed) return;
    this.connection = new Connection(this.options);
    await this.open();
    await this.set(Object.fromEntries(this.settings));
  }

  /** Never fails: the server drops a session that it cannot be told about. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.disconnect();
  }

  private async disconnect(): Promise<void> {
    const sessionHandle = this.handle;
    if (sessionHandle && !this.connection.isBusy) {
      await this.connection.call((driver) => driver.closeSession({ sessionHandle })).catch(() => {});
    }
    this.connection.close();
  }

  /** Tuning only saves time, so a setting that the cluster refuses is skipped. */
  private async prefer(tuning: SparkConf): Promise<void> {
    for (const [name, value] of Object.entries(tuning)) await this.set({ [name]: value }).catch(unlessRefused);
  }

  private async restoring<Result>(settings: SparkConf, work: () => Promise<Result>): Promise<Result> {
    const before = Object.fromEntries([...this.settings].filter(([name]) => name in settings));
    try {
      return await work();
    } finally {
      await this.reset(Object.keys(settings).filter((name) => !(name in before)))
        .then(() => this.set(before))
        .catch(() => this.close());
    }
  }

  private async execute(statement: string): Promise<OperationHandle> {
    const request = { sessionHandle: this.handle as SessionHandle, statement, runAsync: true };
    const { operationHandle } = await this.connection.call((driver) => driver.executeStatement(request));
    const deadline = Date.now() + this.options.statementTimeoutMs;
    // Spark holds each poll until the statement ends or seconds pass; the pause is for servers that do not.
    for (let pause = 5; Date.now() < deadline; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      const status = await this.connection.call((driver) => driver.getOperationStatus({ operationHandle }));
      if (status.operationState === State.FINISHED_STATE) return operationHandle;
      if (!UNDER_WAY.includes(status.operationState)) {
        await this.release(operationHandle);
        if (status.operationState === State.ERROR_STATE)
          throw new StatementError(this.task, status.errorMessage ?? "", statement);
        throw this.interruption("was cancelled at the cluster");
      }
      await sleep(pause);
    }
    await this.connection.call((driver) => driver.cancelOperation({ operationHandle }));
    // The statement may take a while to stop, and must not meet the next one's settings.
    await this.close();
    throw this.interruption(`took over ${this.options.statementTimeoutMs} ms and was cancelled`);
  }

  private async release(operationHandle: OperationHandle): Promise<void> {
    await this.connection.call((driver) => driver.closeOperation({ operationHandle }));
  }

  private interruption(what: string): StagemergeError {
    return new StagemergeError("transient", `Spark could not ${this.task}: a statement ${what}`, {
      fix: "If this lasts, see whether the cluster is overloaded or too small.",
    });
  }
}

function unlessRefused(error: unknown): undefined {
  if (!isKind(error, "engine")) throw error;
}

async function drain({ nextPage }: Cursor): Promise<Cell[][]> {
  const pages: Cell[][][] = [];
  for (let page = await nextPage(); page.length > 0; page = await nextPage()) pages.push(page);
  return pages.flat();
}
