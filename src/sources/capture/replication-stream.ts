// The streaming part of PostgreSQL's replication protocol. `pg` makes the connection, and its socket is then read here:
// the driver would make several objects for each message, and cannot stop reading while a batch is written.

import { once } from "node:events";
import type { Duplex } from "node:stream";
import pg from "pg";
import { type CaptureDatabase, CLOSING_MS } from "./database.js";
import { formatLsn } from "./lsn.js";
import type { ReplyLimit } from "./reply-limit.js";
import { publicationsOf } from "./slot.js";

export const COPY_DATA = 0x64;
const [ERROR, COPY_BOTH, COMMAND_COMPLETE] = [0x45, 0x57, 0x43];

/** PostgreSQL counts time from the year 2000. */
export const EPOCH_MICROS = 946_684_800_000_000;

/** A message begins with its kind and its length. */
export const HEADER_BYTES = 5;

/** The socket rests while this much waits to be decoded, which bounds the memory that a transaction needs. */
const READ_AHEAD_BYTES = 4 << 20;
const GROUP_BYTES = 64 << 10;

/** Each report asks for an answer, which tells how far the server has read its WAL. */
const REPORT_MS = 1000;

export class ReplicationStream {
  private readonly socket: Duplex;
  private readonly reports = setInterval(() => this.tick(), REPORT_MS).unref();
  private pieces: Buffer[] = [];
  private waitingBytes = 0;
  /** How many bytes must wait before there is a whole message. */
  private neededBytes = HEADER_BYTES;
  private wake = (): void => {};
  private isStarted = false;
  /** It is counted in reports, so that a fold which blocks this process is not held against the server. */
  private unansweredMs = 0;
  private failure: unknown;

  /** Asks for the transactions that commit at `confirmed` or later. */
  constructor(
    private readonly database: CaptureDatabase,
    slot: string,
    private confirmed: bigint,
    private readonly limit: ReplyLimit,
    private readonly onNoReply: (error: Error) => void,
  ) {
    this.socket = database.connection.client.connection.stream;
    this.socket.removeAllListeners("data");
    this.socket.on("data", (piece: Buffer) => {
      this.unansweredMs = 0;
      this.pieces.push(piece);
      this.waitingBytes += piece.length;
      if (this.waitingBytes >= Math.max(READ_AHEAD_BYTES, this.neededBytes)) this.socket.pause();
      this.wake();
    });
    this.socket.on("close", () => this.fail(connectionEnded()));
    const options = `proto_version '1', messages 'true', publication_names '${publicationsOf(slot).join()}'`;
    this.send("Q", Buffer.from(`START_REPLICATION SLOT ${slot} LOGICAL ${formatLsn(confirmed)} (${options})\0`));
  }

  /** Waits for whole messages, and returns them in one buffer. That is empty once `signal` has aborted. */
  async next(signal: AbortSignal): Promise<Buffer> {
    const wake = (): void => this.wake();
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        while (this.waitingBytes >= this.neededBytes) {
          const messages = this.takeMessages();
          if (messages.length > 0) return messages;
        }
        if (this.failure) throw this.database.errorFor(this.failure);
        this.socket.resume();
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
      }
      return Buffer.alloc(0);
    } finally {
      signal.removeEventListener("abort", wake);
    }
  }

  /** Lets the server forget all that was committed before `lsn`. */
  confirm(lsn: bigint): void {
    this.confirmed = lsn;
    this.report();
  }

  /** The server ends the connection once it has taken the last report, and frees the slot. */
  async close(): Promise<void> {
    clearInterval(this.reports);
    this.socket.removeAllListeners("data").resume();
    this.send("X", Buffer.alloc(0));
    if (!this.socket.closed)
      await once(this.socket, "close", { signal: AbortSignal.timeout(CLOSING_MS) }).catch(() => {});
    this.socket.destroy();
  }

  /**
   * Takes the whole messages of the first pieces, up to one that ends the stream. The records of a few pieces are
   * staged before the garbage collector has to move them.
   */
  private takeMessages(): Buffer {
    const least = Math.min(Math.max(this.neededBytes, GROUP_BYTES), this.waitingBytes);
    let count = 0;
    for (let size = 0; size < least; count++) size += (this.pieces[count] as Buffer).length;
    const bytes = Buffer.concat(this.pieces.splice(0, count));
    let end = 0;
    for (this.neededBytes = HEADER_BYTES; end + HEADER_BYTES <= bytes.length; ) {
      const [kind, length] = [bytes[end], 1 + bytes.readUInt32BE(end + 1)];
      if (end + length > bytes.length) {
        this.neededBytes = length;
        break;
      }
      if (kind === COPY_BOTH) this.isStarted = true;
      if (kind === ERROR || kind === COMMAND_COMPLETE) {
        this.failure =
          kind === ERROR ? serverError(bytes.subarray(end + HEADER_BYTES, end + length)) : connectionEnded();
        this.neededBytes = Number.POSITIVE_INFINITY;
        break;
      }
      end += length;
    }
    if (end < bytes.length) this.pieces.unshift(bytes.subarray(end));
    this.waitingBytes -= end;
    if (this.waitingBytes < READ_AHEAD_BYTES) this.socket.resume();
    return bytes.subarray(0, end);
  }

  private tick(): void {
    this.report();
    if (this.socket.isPaused() || this.failure) return;
    this.unansweredMs += REPORT_MS;
    const seconds = this.limit.secondsAt(this.confirmed);
    if (this.unansweredMs < seconds * 1000) return;
    this.limit.ranOutAt(this.confirmed);
    const error = Object.assign(new Error(`the server has not replied for ${seconds} seconds`), { code: "ETIMEDOUT" });
    this.fail(error);
    this.onNoReply(error);
  }

  /** Sends a standby status update: the positions that are written, flushed and applied, a time, and the wish for a reply. */
  private report(): void {
    if (!this.isStarted) return;
    const update = Buffer.alloc(34);
    update.write("r");
    for (const at of [1, 9, 17]) update.writeBigUInt64BE(this.confirmed, at);
    update.writeBigInt64BE(BigInt(Date.now() * 1000 - EPOCH_MICROS), 25);
    update[33] = 1;
    this.send("d", update);
  }

  private send(kind: string, body: Buffer): void {
    const header = Buffer.alloc(HEADER_BYTES, kind);
    header.writeUInt32BE(4 + body.length, 1);
    if (this.socket.writable) this.socket.write(Buffer.concat([header, body]));
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.wake();
  }
}

function connectionEnded(): Error {
  return Object.assign(new Error("the server has ended the stream"), { code: "ECONNRESET" });
}

/** An error's fields each begin with a letter. Only its code and its message are kept, since the others may quote rows. */
function serverError(body: Buffer): Error {
  const field = (letter: string): string | undefined =>
    String(body)
      .split("\0")
      .find((text) => text.startsWith(letter))
      ?.slice(1);
  return Object.assign(new pg.DatabaseError(field("M") ?? "", body.length, "error"), { code: field("C") });
}
