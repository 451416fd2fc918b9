import { closeSync, fstatSync, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { DebeziumHost } from "../support/debezium-host.js";
import type { Message } from "./capture.js";
import type { Database } from "./database.js";
import type { Round } from "./round.js";

const LONGEST_WAIT_MS = 120_000;

/** What docs/reference/formats.md asks `ExtractNewRecordState` to add. */
const ADDED_FIELDS = {
  postgresql: "op,db,schema,table,lsn,sequence,snapshot,ts_us,source.ts_ms",
  mysql: "op,db,table,file,pos,row,connector,gtid,server_id,snapshot,ts_us,source.ts_ms",
};

/** A record that the connector wrote, and the little that the harness reads of it. */
export interface SentRecord {
  message: Message;
  /** Undefined for a record of no table, and for the first and last of a snapshot, which concern all tables. */
  schema?: string;
  /** Of a row that was streamed. */
  change?: { op: string; table: string; position: string };
}

/** A round's Debezium connector, and what it has sent. */
export class Connector {
  /** What reached the consumer, in order. */
  readonly records: SentRecord[] = [];
  private readonly folder = mkdtempSync(join(tmpdir(), "stagemerge-connector-"));
  private readonly markSchema: string;
  private marks = 0;
  private isRunning = false;
  private bytesRead = 0;

  constructor(
    private readonly host: DebeziumHost,
    private readonly database: Database,
    private readonly round: Round,
    private readonly schemas: string[],
  ) {
    this.markSchema = `marks_${round.number}`;
  }

  /** The table by whose rows the harness sees how far the connector is, and the one by which it asks for snapshots. */
  async createMarks(): Promise<void> {
    const { run } = this.database.sessions[0];
    await run(`CREATE SCHEMA ${this.markSchema}`);
    await run(`CREATE TABLE ${this.markSchema}.mark (name varchar(20) PRIMARY KEY)`);
    await run(`CREATE TABLE ${this.markSchema}.signals (id varchar(64) PRIMARY KEY, type text, data text)`);
    await run(`INSERT INTO ${this.markSchema}.mark VALUES ('first')`);
  }

  async start(snapshotMode = "initial"): Promise<void> {
    const { schemas, transactionMetadata, dialect, timeMode, decimalMode, binaryMode, propagatesTypes } = this.round;
    await this.host.startConnector(this.folder, {
      name: `round-${this.round.number}`,
      "topic.prefix": `round-${this.round.number}`,
      "database.hostname": "127.0.0.1",
      [dialect === "mysql" ? "database.include.list" : "schema.include.list"]: `${this.markSchema},${this.schemas}`,
      "snapshot.mode": snapshotMode,
      "signal.data.collection": `${this.markSchema}.signals`,
      "skipped.operations": "none",
      "event.converting.failure.handling.mode": "fail",
      "provide.transaction.metadata": transactionMetadata,
      "converter.schemas.enable": schemas,
      "converter.replace.null.with.default": false,
      "time.precision.mode": timeMode,
      "decimal.handling.mode": decimalMode,
      "binary.handling.mode": binaryMode,
      ...(propagatesTypes && { "column.propagate.source.type": ".*" }),
      "unwrap.add.fields": ADDED_FIELDS[dialect] + (transactionMetadata ? ",transaction.total_order" : ""),
      "unwrap.delete.tombstone.handling.mode": "rewrite",
      "unwrap.replace.null.with.default": false,
      ...this.database.connectorProperties(this.folder, this.round),
    });
    this.isRunning = true;
  }

  /** Starts without offsets, and waits for the end of the snapshot. */
  async startAfresh(snapshotMode: "initial" | "no_data"): Promise<void> {
    for (const name of ["offsets", "history"]) rmSync(join(this.folder, name), { force: true });
    await this.start(snapshotMode);
    const hasRecords = snapshotMode === "initial" || this.round.dialect === "mysql";
    // PostgreSQL's connector shows in no other way that it has a slot and reads from it.
    if (hasRecords) await this.readUntil('"snapshot":"last"');
    else await this.readUntil(`"mark ${this.marks}.`, (attempt) => this.mark(`mark ${this.marks}.${attempt}`));
    this.marks++;
  }

  /** Waits until all that is committed has been sent. */
  async catchUp(): Promise<void> {
    const name = `mark ${this.marks++}`;
    await this.mark(name);
    await this.readUntil(`"${name}"`);
  }

  async snapshotIncrementally(table: string, rows: number): Promise<void> {
    if (rows === 0) return;
    const signal = `'${table}', 'execute-snapshot', '{"data-collections": ["${table}"]}'`;
    await this.database.sessions[0].run(`INSERT INTO ${this.markSchema}.signals VALUES (${signal})`);
    // All rows fit in one window, and are sent when it closes.
    await this.readUntil('"snapshot":"incremental"');
    await this.catchUp();
  }

  /** Returns the index of the first record whose offset is not saved. */
  async holdOffsets(): Promise<number> {
    await this.host.holdOffsets(this.folder);
    this.read();
    return this.records.length;
  }

  async stop(): Promise<void> {
    await this.host.stopConnector(this.folder);
    this.isRunning = false;
    this.read();
  }

  /** Ends as in a crash: of the records from `held` on, the first `saved` have their offsets saved, and `sent` got out. */
  async crash(held: number, saved: number, sent: number): Promise<void> {
    await this.host.stopConnector(this.folder, saved);
    this.isRunning = false;
    this.read();
    this.records.length = held + sent;
  }

  async dispose(): Promise<void> {
    if (this.isRunning) await this.stop().catch(() => {});
    rmSync(this.folder, { recursive: true, force: true });
  }

  private async mark(name: string): Promise<void> {
    await this.database.sessions[0].run(`INSERT INTO ${this.markSchema}.mark VALUES ('${name}')`);
  }

  private async readUntil(text: string, prod?: (attempt: number) => Promise<void>): Promise<void> {
    const deadline = Date.now() + LONGEST_WAIT_MS;
    for (let attempt = 0; !this.read().some((line) => line.includes(text)); attempt++) {
      this.host.assertRunning(this.folder);
      if (Date.now() > deadline) throw new Error(`Debezium did not send ${text}`);
      await prod?.(attempt);
      await sleep(prod ? 200 : 20);
    }
  }

  private read(): string[] {
    const bytes = readFrom(join(this.folder, "events.tsv"), this.bytesRead);
    const whole = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
    this.bytesRead += whole.length;
    const lines = whole.toString().split("\n").slice(0, -1);
    this.records.push(...lines.map(sentRecord));
    return lines;
  }
}

function readFrom(path: string, start: number): Buffer {
  const file = openSync(path, "r");
  const bytes = Buffer.alloc(fstatSync(file).size - start);
  readSync(file, bytes, { position: start });
  closeSync(file);
  return bytes;
}

function sentRecord(line: string): SentRecord {
  const [value = "", key = "", unwrapped = ""] = line.split("\t");
  const message = { key, value, unwrapped };
  const record = JSON.parse(value);
  const { op, source } = record?.payload ?? record ?? {};
  const schema = /^(first|last)$/.test(source?.snapshot) ? undefined : (source?.schema ?? source?.db);
  if (!op || op === "r") return { message, schema };
  const position = String(source.lsn ?? `${source.file}:${source.pos}`);
  return { message, schema, change: { op, table: source.table, position } };
}
