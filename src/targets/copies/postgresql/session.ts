import { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import copyStreams from "pg-copy-streams";
import type { Cell } from "../../../model/column.js";
import { StagemergeError } from "../../../model/errors.js";
import { LONGEST_TIMER } from "../../../model/retry.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import { parseDatabaseUrl } from "../../../settings/database-url.js";
import { connectPostgres, type PostgresConnection } from "../../../storage/postgresql.js";
import { copyError } from "./errors.js";
import { statement } from "./sql.js";

const USUAL_STATEMENT_MS = 3_600_000;
const LONGEST_SILENCE_MS = 30_000;
const LOCK_MS = 5000;
const KEEP_ALIVE_MS = 10_000;

/**
 * One connection, which runs one transaction at a time. Neither side waits for ever: each statement has a time limit
 * here, and the server ends a transaction whose worker has fallen silent, so that another can write the table.
 */
export class Session {
  /** For how long a side may say nothing, unless a statement has rows to work through. */
  readonly silenceMs: number;
  private readonly statementMs: number;
  private readonly socket = new Socket();
  private readonly inTurn = pLimit(1);
  private readonly waiting = new Set<(error: Error) => void>();
  private connection: PostgresConnection | undefined;
  private heartbeat: NodeJS.Timeout | undefined;
  private ended: StagemergeError | undefined;

  constructor(private readonly settings: CopySettings) {
    this.statementMs = Math.min(Math.ceil(settings.statementTimeout ?? USUAL_STATEMENT_MS), LONGEST_TIMER);
    this.silenceMs = Math.min(this.statementMs, LONGEST_SILENCE_MS);
  }

  get isOpen(): boolean {
    return !this.ended;
  }

  async begin(): Promise<void> {
    const { statementMs, silenceMs } = this;
    await this.run(statement("begin", { statementMs, silenceMs, lockMs: LOCK_MS }));
    // The rows may be slow to come, and the server must not take that for a frozen worker.
    this.heartbeat = setInterval(() => {
      if (this.inTurn.activeCount === 0) this.run("SELECT").catch((error) => this.end(error));
    }, silenceMs / 5).unref();
  }

  async commit(): Promise<void> {
    clearInterval(this.heartbeat);
    // After a failed statement, COMMIT would roll back without an error. SELECT gives one.
    await this.runLong("SELECT; COMMIT");
  }

  /** Ends the session after a failure. Its locks are then free, so that the next write is not turned away. */
  async abandon(): Promise<void> {
    if (this.connection) await this.run("ROLLBACK").catch(() => {});
    this.end();
  }

  /** Runs a statement that takes no time to speak of. */
  run(text: string, values?: Cell[]): Promise<Cell[][]> {
    return this.call(
      this.silenceMs,
      async ({ client }) => (await client.query({ text, values, rowMode: "array" })).rows,
    );
  }

  /** Runs statements that may work through a whole table. */
  runLong(text: string): Promise<Cell[][]> {
    return this.call(this.statementMs, async ({ client }) => (await client.query({ text, rowMode: "array" })).rows);
  }

  /** Runs a statement after whose failure the transaction can go on. */
  async attempt(text: string): Promise<void> {
    await this.call(this.statementMs, async ({ client }) => {
      await client.query(`SAVEPOINT attempt; ${text}`).catch(async (error) => {
        await client.query("ROLLBACK TO attempt");
        throw error;
      });
    });
  }

  copy(text: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    return this.call(this.statementMs, ({ client }) => pipeline(chunks, client.query(copyStreams.from(text))));
  }

  /** Waits for something, but only for as long as the session lasts. */
  watch<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.ended) reject(this.ended);
      this.waiting.add(reject);
      work.then(resolve, reject).finally(() => this.waiting.delete(reject));
    });
  }

  /** Drops the connection at once, and with it any transaction. What is under way fails for this reason. */
  end(reason: string | StagemergeError = "the connection was closed"): void {
    if (this.ended) return;
    const fix = "Check that the server is running and can be reached.";
    this.ended = typeof reason === "string" ? new StagemergeError("transient", reason, { fix }) : reason;
    clearInterval(this.heartbeat);
    // Its goodbye keeps a complaint out of the server's log.
    this.connection?.client.end().catch(() => {});
    this.socket.destroy();
    for (const reject of this.waiting) reject(this.ended);
  }

  private async connect(): Promise<PostgresConnection> {
    const connection = await connectPostgres(parseDatabaseUrl(this.settings.url, "the copy's `password`"), {
      password: this.settings.password,
      stream: () => this.socket,
      // This is what notices a dead server in the middle of a long statement.
      keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    });
    connection.client.on("error", () => this.end("the connection was lost"));
    return connection;
  }

  private call<Result>(limitMs: number, work: (connection: PostgresConnection) => Promise<Result>): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      this.connection ??= await this.connect();
      return work(this.connection).catch(this.connection.fail);
    };
    return this.inTurn(async () => {
      if (this.ended) throw this.ended;
      const timer = setTimeout(() => this.end(`the server did not answer within ${limitMs / 1000} s`), limitMs);
      try {
        return await this.watch(attempt());
      } catch (error) {
        throw copyError(error);
      } finally {
        clearTimeout(timer);
      }
    });
  }
}
