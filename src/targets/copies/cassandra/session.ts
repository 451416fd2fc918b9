import { setMaxListeners } from "node:events";
import { type Client, errors, type QueryOptions, types } from "cassandra-driver";
import pTimeout from "p-timeout";
import { StagemergeError } from "../../../model/errors.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import { newClient } from "./client.js";
import { cassandraError } from "./errors.js";

/** The server gives up long before, unless it is frozen or cut off. */
const ANSWER_MS = 30_000;
const CLOSE_MS = 500;

const LEVELS = {
  local_quorum: types.consistencies.localQuorum,
  quorum: types.consistencies.quorum,
  each_quorum: types.consistencies.eachQuorum,
  all: types.consistencies.all,
  local_one: types.consistencies.localOne,
  one: types.consistencies.one,
  two: types.consistencies.two,
  three: types.consistencies.three,
};

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The connections to one cluster. Every statement has a time limit, and fails with a `StagemergeError`. */
export class Session {
  /** The consistency levels of writes, of reads that see all confirmed writes, and of conditional statements. */
  readonly levels: { write: number; read: number; serial: number };
  private client: Promise<Client> | undefined;
  /** How often a node has gone down, or all connections were given up. */
  private losses = 0;
  private readonly closing = new AbortController();

  constructor(
    private readonly copy: CopySettings,
    private readonly folder: string,
  ) {
    const { consistency = "local_quorum" } = copy;
    const { all, serial, localSerial } = types.consistencies;
    this.levels = {
      write: LEVELS[consistency],
      read: consistency.endsWith("quorum") ? LEVELS[consistency] : all,
      serial: consistency.startsWith("local") ? localSerial : serial,
    };
    setMaxListeners(0, this.closing.signal);
  }

  /** Runs a statement that has no value of a row. It is prepared if it has parameters. */
  query(cql: string, values: unknown[] = [], options: QueryOptions = {}): Promise<types.ResultSet> {
    const { localOne: consistency } = types.consistencies;
    return this.execute(cql, values, { prepare: values.length > 0, consistency, readTimeout: ANSWER_MS, ...options });
  }

  /**
   * Returns a function that runs a statement for one row. With its timestamp it can be repeated, so the driver may
   * pass it on to another node.
   */
  writer(cql: string, timestamp: number): (values: unknown[]) => Promise<unknown> {
    const options = {
      prepare: true,
      isIdempotent: true,
      timestamp: types.Long.fromNumber(timestamp),
      consistency: this.levels.write,
      readTimeout: ANSWER_MS,
    };
    return (values) => this.execute(cql, values, options, true);
  }

  /** Reads a whole table, in pages that are small enough for the server's limit of 100,000 tombstones. */
  async *scan(table: string, selectors: string[]): AsyncIterable<unknown[][]> {
    const aliases = selectors.map((_, index) => `c${index}`);
    const cql = `SELECT ${selectors.map((selector, index) => `${selector} AS ${aliases[index]}`).join(", ")} FROM ${table}`;
    const options = { consistency: this.levels.read, fetchSize: Math.min(2000, Math.ceil(20_000 / selectors.length)) };
    let pageState: string | undefined;
    do {
      const page = await this.untilClosed(this.query(cql, [], { ...options, pageState }));
      pageState = page.pageState ?? undefined;
      yield page.rows.map((row) => aliases.map((alias) => row[alias]));
    } while (pageState);
  }

  /**
   * Returns a check that fails if a node has been lost since this call. By default a node confirms a write before its
   * commit log is on disk, so one that crashes may come back without it, and no statement need have failed.
   */
  watchNodes(): () => void {
    const { losses } = this;
    return () => {
      if (losses !== this.losses)
        throw new StagemergeError(
          "transient",
          "a node went down during the write, and may have lost some of its rows",
          {
            fix: "The write is repeated.",
          },
        );
    };
  }

  /** Fails as soon as the session is closed, whatever `work` is waiting for. */
  untilClosed<Result>(work: Promise<Result>): Promise<Result> {
    work.catch(() => {});
    return pTimeout(work, { milliseconds: Number.POSITIVE_INFINITY, signal: this.closing.signal });
  }

  async close(): Promise<void> {
    this.closing.abort(new StagemergeError("transient", "the connection to Cassandra has been closed"));
    await pTimeout(this.disconnect(), { milliseconds: CLOSE_MS, message: false });
  }

  private async execute(cql: string, values: unknown[], options: QueryOptions, hasValues = false) {
    this.closing.signal.throwIfAborted();
    this.client ??= this.connect();
    const { client } = this;
    try {
      return await (await client).execute(cql, values, options);
    } catch (error) {
      // A new client looks up the contact points and reads the certificates again.
      const isCutOff = error instanceof errors.NoHostAvailableError || error instanceof StagemergeError;
      if (isCutOff && client === this.client) void this.disconnect();
      throw cassandraError(error, hasValues);
    }
  }

  private async connect(): Promise<Client> {
    try {
      const client = await newClient(this.copy, this.folder);
      await client.connect();
      return client.on("hostDown", () => this.losses++);
    } catch (error) {
      throw cassandraError(error, false);
    }
  }

  private async disconnect(): Promise<void> {
    const { client } = this;
    this.client = undefined;
    this.losses++;
    await client?.then((connected) => connected.shutdown()).catch(() => {});
  }
}
