// Decodes version 1 of pgoutput, in which the server sends each transaction once it has committed.

import { CAPTURE_CONNECTOR, type CaptureCheckpoint } from "../../model/capture.js";
import type { Change, Operation } from "../../model/change.js";
import type { Log } from "../../model/position.js";
import { dotted } from "../../model/rank.js";
import type { Boundary, SourceRecord } from "../../model/source.js";
import type { TextSlice } from "../../model/values/text-slice.js";
import { withDoubt } from "./alterations.js";
import type { CatalogWatch, RowFormat } from "./catalog-watch.js";
import type { Definitions } from "./followed-tables.js";
import { ImageWriter } from "./images.js";
import { formatLsn } from "./lsn.js";
import { type Relation, readRelation } from "./relation.js";
import { COPY_DATA, EPOCH_MICROS, HEADER_BYTES } from "./replication-stream.js";

const code = (letter: string): number => letter.charCodeAt(0);
const [KEEPALIVE, BEGIN, COMMIT, RELATION, TRUNCATE, MESSAGE] = ["k", "B", "C", "R", "T", "M"].map(code);
const [INSERT, UPDATE, DELETE, NEW_ROW, OLD_KEY] = ["I", "U", "D", "N", "K"].map(code);

/** Before pgoutput's message come a letter, two LSNs and a time. */
const WAL_HEADER_BYTES = 25;

const LOG: Log = { kind: "postgresql", connector: CAPTURE_CONNECTOR };

const BETWEEN_TRANSACTIONS: Boundary = {};

/** A record, and where the stream stands after it. */
export interface CaptureRecord extends SourceRecord {
  lsn: bigint;
  /** The transaction that is not over, and how many of its changes have come. */
  commit: string | undefined;
  count: number;
  definitions: Definitions;
}

interface Transaction {
  commit: string;
  xid: string;
  time: number;
  place: string;
  count: number;
  /** This many of its changes were staged by an earlier reader. */
  staged: number;
  isMarked: boolean;
}

export class Decoder {
  /** Something waits for `lsn` to be staged: a server that shuts down, or a load or comparison that has left a mark. */
  isAwaited = false;
  private records: CaptureRecord[] = [];
  private transaction: Transaction | undefined;
  private readonly images = new ImageWriter();
  private readonly relations = new Map<number, Relation>();
  /** Null for a relation whose rows are not wanted. */
  private readonly formats = new Map<number, RowFormat | null>();

  constructor(
    private readonly watch: CatalogWatch,
    private readonly slot: string,
    /** All transactions that committed before it have been decoded. */
    public lsn: bigint,
    private partial: CaptureCheckpoint["partial"],
  ) {}

  /** Whether the stream stands between two transactions. It does not while one that is staged in part is yet to come. */
  get isBetween(): boolean {
    return !this.transaction && !this.partial;
  }

  /** Takes the decoded records. A transaction's newest is kept back, as only the next message tells if it is its last. */
  takeRecords(): CaptureRecord[] {
    const { records } = this;
    this.records = this.transaction && records.at(-1)?.commit ? records.splice(-1) : [];
    return records;
  }

  /** Adds a record for each step that the watch has made. */
  addSteps(): void {
    const steps = this.watch.tables.takeSteps();
    for (const step of steps)
      this.records.push({ ...this.recordOf([]), ...step, text: step.changes[0]?.ddl?.statement ?? "" });
    if (steps.length > 0) this.formats.clear();
  }

  /** A record without changes, which moves the checkpoint to where the stream stands. */
  addHeartbeat(boundary = BETWEEN_TRANSACTIONS): void {
    this.records.push({ ...this.recordOf([]), boundary });
  }

  async decode(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; at += 1 + bytes.readUInt32BE(at + 1)) {
      if (bytes[at] !== COPY_DATA) continue;
      if (bytes[at + HEADER_BYTES] === KEEPALIVE) {
        this.keepalive(bytes, at + HEADER_BYTES + 1);
        continue;
      }
      const body = at + HEADER_BYTES + WAL_HEADER_BYTES + 1;
      const kind = bytes[body - 1];
      const transaction = this.transaction as Transaction;
      if (kind === INSERT || kind === UPDATE || kind === DELETE) {
        if (transaction.count >= transaction.staged) {
          const oid = bytes.readUInt32BE(body);
          const known = this.formats.get(oid);
          const format = known === undefined ? await this.formatOf(oid) : known;
          if (format) {
            this.row(kind, format, bytes, body + 4);
            continue;
          }
        }
        transaction.count++;
      } else if (kind === BEGIN) this.begin(bytes, body);
      else if (kind === COMMIT) this.commit(bytes.readBigUInt64BE(body + 9));
      else if (kind === TRUNCATE) await this.truncate(bytes, body);
      else if (kind === MESSAGE) this.message(bytes, body);
      else if (kind === RELATION) {
        this.relations.set(bytes.readUInt32BE(body), readRelation(bytes, body));
        this.formats.delete(bytes.readUInt32BE(body));
      }
    }
  }

  private keepalive(bytes: Buffer, body: number): void {
    const sent = bytes.readBigUInt64BE(body);
    if (this.isBetween && sent > this.lsn) this.lsn = sent;
    this.isAwaited ||= bytes[body + 16] === 1;
  }

  /** The prefix follows a flag and an LSN. */
  private message(bytes: Buffer, body: number): void {
    const isMark = bytes.toString("latin1", body + 9, bytes.indexOf(0, body + 9)) === this.slot;
    if (this.transaction) this.transaction.isMarked ||= isMark;
  }

  private begin(bytes: Buffer, body: number): void {
    const lsn = bytes.readBigUInt64BE(body);
    const commit = String(lsn);
    this.transaction = {
      commit,
      xid: String(bytes.readUInt32BE(body + 16)),
      time: Number(bytes.readBigInt64BE(body + 8)) + EPOCH_MICROS,
      place: `LSN ${formatLsn(lsn)}`,
      count: 0,
      staged: this.partial?.commit === commit ? this.partial.changes : 0,
      isMarked: false,
    };
    if (this.partial && lsn >= BigInt(this.partial.commit)) this.partial = undefined;
  }

  private commit(end: bigint): void {
    const { commit, staged, isMarked } = this.transaction as Transaction;
    this.isAwaited ||= isMarked;
    this.transaction = undefined;
    this.lsn = end;
    const last = this.records.at(-1);
    if (last?.commit === commit) {
      last.lsn = end;
      last.commit = undefined;
      last.boundary = BETWEEN_TRANSACTIONS;
      for (const change of last.changes) change.endsTransaction = true;
    } else if (staged > 0) this.addHeartbeat();
  }

  private row(kind: number | undefined, format: RowFormat, bytes: Buffer, tuple: number): void {
    const { images } = this;
    const hasOld = bytes[tuple] !== NEW_ROW;
    const before = hasOld ? images.image(bytes, tuple + 1, format.columns, bytes[tuple] === OLD_KEY) : undefined;
    const newTuple = (hasOld ? images.tupleEnd : tuple) + 1;
    const after =
      kind === DELETE ? undefined : images.image(bytes, newTuple, format.columns, false, hasOld ? tuple + 1 : -1);
    (this.transaction as Transaction).count++;
    const change = this.changeOf(kind === INSERT ? "insert" : after ? "update" : "delete", format, before, after);
    change.unsentColumns = images.unsent;
    this.records.push(this.recordOf([change]));
  }

  /** A truncate names the partitions of a partitioned table. If it spares some, only the source knows which rows are left. */
  private async truncate(bytes: Buffer, body: number): Promise<void> {
    const transaction = this.transaction as Transaction;
    const count = transaction.count < transaction.staged ? 0 : bytes.readUInt32BE(body);
    const oids = Array.from({ length: count }, (_, index) => bytes.readUInt32BE(body + 5 + 4 * index));
    const { tables } = this.watch;
    const formats = new Map<string, RowFormat>();
    for (const oid of oids) {
      const format = await this.formatOf(oid);
      if (format) formats.set(tables.ownerOf(String(oid)) as string, format);
    }
    for (const owner of formats.keys()) {
      if (Object.keys(tables.get(owner).files).every((part) => oids.includes(Number(part)))) continue;
      tables.update(owner, withDoubt(tables.get(owner), "some of its partitions have been truncated"));
      tables.settle(owner);
      formats.delete(owner);
    }
    this.addSteps();
    transaction.count++;
    const changes = [...formats.values()].map((format) => this.changeOf("truncate", format, undefined, undefined));
    if (changes.length > 0) this.records.push(this.recordOf(changes));
  }

  private async formatOf(oid: number): Promise<RowFormat | null> {
    const format = (await this.watch.formatOf(this.relations.get(oid) as Relation)) ?? null;
    this.addSteps();
    this.formats.set(oid, format);
    return format;
  }

  private changeOf(operation: Operation, { table, shape }: RowFormat, before?: TextSlice, after?: TextSlice): Change {
    const { commit, xid, time, count } = this.transaction as Transaction;
    const order = dotted(commit, count);
    const position = { log: LOG, text: order, order, unique: true, commitOrdered: true };
    return {
      table,
      operation,
      position,
      time,
      xid,
      commitNumber: commit,
      endsTransaction: false,
      before,
      after,
      shape,
      unsentColumns: undefined,
    };
  }

  private recordOf(changes: Change[]): CaptureRecord {
    const { lsn, transaction } = this;
    const { definitions } = this.watch.tables;
    const place = transaction?.place ?? `LSN ${formatLsn(lsn)}`;
    const { commit, count = 0 } = transaction ?? {};
    const boundary = this.isBetween ? BETWEEN_TRANSACTIONS : undefined;
    return { place, text: "", changes, lsn, commit, count, definitions, boundary };
  }
}
