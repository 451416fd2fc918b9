import type mysql from "mysql2";
import type { Cell } from "../../model/column.js";
import { sqlFile } from "../../model/sql-template.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { RefusedParameter, ROWS_PER_FETCH, type Session } from "./driver.js";
import { ConnectionLost, errorNumberOf, type MysqlConnection, openConnection } from "./mysql-connection.js";

/** A page of large rows ends early. */
const PAGE_BYTES = 16 << 20;

/** A text that the column's character set lacks, or that is no time. These come while the statement is resolved. */
const REFUSED_LITERALS = new Set([1267, 1270, 1271, 1525, 3854, 3988]);

const BINARY_CHARACTER_SET = 63;

/** The protocol's types of strings, blobs, BIT and VECTOR. Numbers and times have the binary character set too. */
const MAY_BE_BYTES = new Set([15, 16, 242, 249, 250, 251, 252, 253, 254]);

/** Streams results: the connection is paused while a page waits to be taken. Statements have no parameters. */
export class MysqlSession implements Session {
  isClosed = false;
  private failure: Error | undefined;
  private wake = (): void => {};

  private constructor(private readonly connection: MysqlConnection) {
    connection.client.on("error", (cause: Error) => {
      this.failure ??= new ConnectionLost(cause.message, { cause });
      this.isClosed = true;
      connection.socket.destroy();
      this.wake();
    });
  }

  static async open(url: URL, settings: DatabaseSettings): Promise<MysqlSession> {
    const session = new MysqlSession(await openConnection(url, settings));
    try {
      for (const statement of sqlFile("source/mysql-session").split(/;\r?\n/)) await session.rows(statement).next();
    } catch (error) {
      await session.close();
      throw error;
    }
    return session;
  }

  async *rows(sql: string): AsyncGenerator<Cell[][]> {
    if (this.failure) throw this.failure;
    const { client } = this.connection;
    let encodings: BufferEncoding[] = [];
    let page: Cell[][] = [];
    let bytes = 0;
    let hasEnded = false;
    const isFull = (): boolean => page.length >= ROWS_PER_FETCH || bytes >= PAGE_BYTES;
    const query = client.query({ sql, rowsAsArray: true, typeCast: false });
    query.on("fields", (fields?: mysql.FieldPacket[]) => {
      encodings = fields?.map(encodingOf) ?? [];
    });
    query.on("result", (row) => {
      // A statement without rows has a summary here.
      if (!Array.isArray(row)) return;
      for (const value of row as (Buffer | null)[]) bytes += value?.length ?? 0;
      page.push(row.map((value: Buffer | null, index) => value?.toString(encodings[index]) ?? null));
      if (!isFull()) return;
      client.pause();
      this.wake();
    });
    query.on("error", (cause) => {
      const isRefused = encodings.length === 0 && REFUSED_LITERALS.has(errorNumberOf(cause));
      this.failure ??= isRefused ? new RefusedParameter(cause.message, { cause }) : cause;
      this.wake();
    });
    query.on("end", () => {
      hasEnded = true;
      this.wake();
    });
    try {
      for (;;) {
        while (!this.failure && !hasEnded && !isFull()) await new Promise<void>((wake) => (this.wake = wake));
        if (this.failure) throw this.failure;
        if (page.length === 0) return;
        const taken = page;
        [page, bytes] = [[], 0];
        if (!hasEnded) client.resume();
        yield taken;
      }
    } finally {
      // The protocol has no way to end a result early.
      if (!hasEnded) this.abort();
    }
  }

  async close(): Promise<void> {
    if (this.isClosed || this.failure) return this.abort();
    this.isClosed = true;
    // The server counts a connection that ends without this as aborted.
    await new Promise((resolve) => this.connection.client.end(resolve));
    this.connection.socket.unref();
  }

  private abort(): void {
    this.isClosed = true;
    this.connection.client.destroy();
    this.connection.socket.destroy();
  }
}

function encodingOf({ characterSet, columnType = 0 }: mysql.FieldPacket): BufferEncoding {
  return characterSet === BINARY_CHARACTER_SET && MAY_BE_BYTES.has(columnType) ? "hex" : "utf8";
}
