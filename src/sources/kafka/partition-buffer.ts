import type { Position } from "../../model/position.js";
import { compareRanks } from "../../model/rank.js";
import type { SourceRecord, TransactionMarker } from "../../model/source.js";
import type { PartitionCheckpoint } from "./checkpoint.js";
import { type Cursor, type Fetched, nameOf } from "./cluster.js";
import type { Message } from "./committed-messages.js";
import type { MessageDecoder } from "./message-decoder.js";

export interface KafkaRecord extends SourceRecord {
  /** The partition's name, as in `topic[3]`. */
  partition: string;
  /** The partition's checkpoint once this record is taken. */
  next: PartitionCheckpoint;
}

/** Positions are compared only this close in time. Further apart, they may be of two sources or of a re-created log. */
const COMPARABLE_MILLIS = 60_000;

interface Head {
  records: KafkaRecord[];
  timestamp: number;
  position: Position | undefined;
  /** The transaction that its change is in, or that it `ends`. */
  transaction: string | undefined;
  ends: string | undefined;
}

/** One partition's fetched messages. Only the first of them, the head, is decoded. */
export class PartitionBuffer {
  readonly name: string;
  readonly cursor: Cursor;
  /** Whether the broker had more at the last fetch. */
  isBehind = true;
  /** Whether its topic has no other partition. Only then do Debezium's ENDs come in the order of their commits. */
  isWholeTopic = true;
  private head: Head | undefined;
  /** The messages after the head, in reverse order. */
  private messages: Message[] = [];

  constructor(
    private readonly start: PartitionCheckpoint,
    private readonly decoder: MessageDecoder,
  ) {
    this.name = nameOf(start);
    this.cursor = { ...start };
  }

  get isEmpty(): boolean {
    return this.head === undefined;
  }

  /** The records of the first message. */
  get records(): KafkaRecord[] {
    return (this.head as Head).records;
  }

  /** The buffer must be empty. If decoding fails it stays so, and the next fetch gets the same messages. */
  async fill({ messages, isBehind }: Fetched): Promise<void> {
    const last = messages.at(-1);
    this.messages = messages.reverse();
    await this.advance();
    this.isBehind = isBehind;
    if (last) this.cursor.offset = last.offset + 1n;
  }

  /** Goes on to the next message. */
  async advance(): Promise<void> {
    const message = this.messages.pop();
    this.head = message && (await this.decode(message));
  }

  /** Whether this buffer's head comes before the other's in the source's log, as far as can be told. */
  precedes(other: PartitionBuffer): boolean {
    const [a, b] = [this.head as Head, other.head as Head];
    const millis = a.timestamp - b.timestamp;
    // An END goes between its transaction and the next, so that the stage often has whole transactions only.
    if (a.ends !== undefined) return a.ends !== b.transaction && millis <= 0;
    if (b.ends !== undefined) return b.ends === a.transaction || millis < 0;
    const isOneLog =
      a.position?.log.kind === b.position?.log.kind && a.position?.log.connector === b.position?.log.connector;
    if (!a.position?.order || !b.position?.order || !isOneLog || Math.abs(millis) > COMPARABLE_MILLIS)
      return millis < 0;
    return (compareRanks(a.position.order, b.position.order) || millis) < 0;
  }

  private async decode(message: Message): Promise<Head> {
    const { offset, timestamp } = message;
    const { topic, index } = this.start;
    const all = await this.decoder.decode(message, `${this.name}@${offset}`);
    const records = all
      .map(({ place, text, changes, fault, marker }, at): KafkaRecord => {
        const isLast = at === all.length - 1;
        const next = { topic, index, offset: isLast ? offset + 1n : offset, taken: isLast ? 0 : at + 1 };
        return {
          place,
          text,
          changes,
          fault,
          marker: this.isWholeTopic ? marker : undefined,
          partition: this.name,
          next,
        };
      })
      .slice(offset === this.start.offset ? this.start.taken : 0);
    const position = records[0]?.changes[0]?.position;
    const ends = endedBy(records[0]?.marker);
    const isEmpty = ends === undefined && records.every(({ changes, fault }) => changes.length === 0 && !fault);
    return {
      records,
      // A tombstone has no position in the log, and must not keep its partition waiting.
      timestamp: isEmpty ? Number.NEGATIVE_INFINITY : timestamp,
      position: position?.commitOrdered ? position : undefined,
      transaction: records[0]?.changes[0]?.numbered?.transaction,
      ends,
    };
  }
}

function endedBy(marker: TransactionMarker | undefined): string | undefined {
  return marker?.count === undefined ? undefined : marker.id;
}

/**
 * Takes records from the buffers in the order of the source's log, until a buffer is empty and needs a fetch. The fold
 * reads earlier batches for each late change, so reading one partition after another would take quadratic time.
 */
export async function* mergePartitions(buffers: PartitionBuffer[], groupSize: number): AsyncIterable<KafkaRecord[]> {
  if (buffers.some((buffer) => buffer.isEmpty && buffer.isBehind)) return;
  let filled = buffers.filter((buffer) => !buffer.isEmpty);
  let group: KafkaRecord[] = [];
  while (filled.length > 0) {
    const first = filled.reduce((best, buffer) => (buffer.precedes(best) ? buffer : best));
    for (const record of first.records) group.push(record);
    try {
      await first.advance();
    } catch (error) {
      // What precedes a message without a schema is still staged.
      if (group.length > 0) yield group;
      throw error;
    }
    if (first.isEmpty && first.isBehind) break;
    if (first.isEmpty) filled = filled.filter((buffer) => buffer !== first);
    if (group.length < groupSize) continue;
    yield group;
    group = [];
  }
  if (group.length > 0) yield group;
}
