import type { Dialect } from "../../model/change.js";
import type { Gtid, Log, Position } from "../../model/position.js";
import { dotted } from "../../model/rank.js";
import { textOf, type Value, type ValueObject } from "../../model/values/value.js";
import { badRecord, shown, wholeNumber } from "./fields.js";

/** Where a Debezium event lies in the database's log. */
interface LogPlace {
  position: Position;
  commitNumber?: string;
}

/** What is needed to locate an event, besides its `source`. */
interface EventFacts {
  isInsert: boolean;
  /** The event is a DDL or a truncate. */
  isStatement: boolean;
  /** All rows of a non-incremental snapshot share a position, before every change at the same commit number. */
  isSnapshotRow: boolean;
  /** `transaction.total_order`, which is there with `provide.transaction.metadata`. */
  totalOrder: string | undefined;
}

/** What differs between Debezium's connectors. */
export interface Connector {
  dialect: Dialect;
  locate(source: ValueObject, event: EventFacts): LogPlace | undefined;
  /**
   * Whether a snapshot row belongs to a snapshot that was requested in mid-stream. Such a row keeps parts of the
   * stream's position. It is undefined if that cannot be told.
   */
  isMidStream(source: ValueObject): boolean | undefined;
  /** How to make the database log whole images. */
  logging: string;
}

/** How far, in microseconds, concurrent commits' times can cross: the clock is read before the log is written. */
const COMMIT_TIME_SLACK = 500_000;

/** The time of a statement, or of a transaction's begin, may precede the commit by a whole transaction's length. */
const STATEMENT_TIME_SLACK = 3_600_000_000;

const MYSQL: Connector = {
  dialect: "mysql",
  locate: inBinlog,
  isMidStream: ({ gtid, server_id }) => (gtid ? true : server_id ? undefined : false),
  logging: "Set binlog_row_image=FULL on the server.",
};

const CONNECTORS = new Map<Value | undefined, Connector>([
  ["mysql", MYSQL],
  ["mariadb", MYSQL],
  [
    "oracle",
    {
      dialect: "oracle",
      locate: inRedoLog,
      isMidStream: ({ commit_scn, lcr_position }) => (commit_scn || lcr_position ? undefined : false),
      logging: "Run ALTER TABLE ... ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS.",
    },
  ],
  [
    "postgresql",
    {
      dialect: "postgresql",
      locate: inWal,
      isMidStream: (source) => sequenceOf(source)[0] !== undefined,
      logging: "Give the table a primary key and REPLICA IDENTITY DEFAULT, or set REPLICA IDENTITY FULL.",
    },
  ],
  [
    "sqlserver",
    {
      dialect: "sqlserver",
      locate: inChangeTable,
      isMidStream: ({ change_lsn }) => (logAddress(change_lsn, "source.change_lsn") ? undefined : false),
      logging: "Capture all columns with sys.sp_cdc_enable_table.",
    },
  ],
]);

export function connectorOf(source: ValueObject): Connector {
  const connector = CONNECTORS.get(source.connector);
  if (connector) return connector;
  throw badRecord(
    `source.connector is ${shown(source.connector)}, and the order of its changes is unknown`,
    "Send the whole events of Debezium's Oracle, PostgreSQL, MySQL, MariaDB or SQL Server connector.",
  );
}

/** Oracle: an array insert's rows share an SCN and an address, and some adapters give a whole transaction one SCN. */
function inRedoLog(source: ValueObject, { isSnapshotRow, totalOrder }: EventFacts): LogPlace | undefined {
  const scn = wholeNumber(source.scn, "source.scn");
  const commit = wholeNumber(source.commit_scn, "source.commit_scn");
  const commitNumber = commit ?? scn;
  if (commitNumber === undefined) return undefined;
  const within = isSnapshotRow
    ? "0.0.0"
    : `${scn ?? 0}.${logAddress(source.rs_id, "source.rs_id") ?? 0}.${wholeNumber(source.ssn, "source.ssn") ?? 0}`;
  const text = `${commitNumber}.${within}`;
  const ordinal = isSnapshotRow
    ? undefined
    : (wholeNumber(source.txSeq, "source.txSeq") ?? lcrPosition(source.lcr_position) ?? totalOrder);
  const timeSlack = source.commit_ts_ms ? 0 : STATEMENT_TIME_SLACK;
  const log: Log = { kind: "oracle", connector: textOf(source.name), timeSlack };
  const unique = ordinal !== undefined;
  return { position: { log, text, order: text, ordinal, unique, commitOrdered: commit !== undefined }, commitNumber };
}

/** XStream's position is a fixed number of bytes, in hex. */
function lcrPosition(value: Value | undefined): string | undefined {
  const text = textOf(value);
  if (text === undefined) return undefined;
  if (/^[\da-f]{1,128}$/i.test(text)) return String(BigInt(`0x${text}`));
  throw badRecord(`source.lcr_position is ${shown(value)}, which is not a hexadecimal number`);
}

/** PostgreSQL: the rows of one COPY share an LSN. Every other change has its own. */
function inWal(source: ValueObject, { isInsert, isSnapshotRow, totalOrder }: EventFacts): LogPlace | undefined {
  const [lastCommit, ownLsn] = sequenceOf(source);
  const lsn = wholeNumber(source.lsn ?? ownLsn, "source.lsn");
  const commitNumber = lastCommit ?? lsn;
  if (commitNumber === undefined) return undefined;
  const text = dotted(commitNumber, isSnapshotRow ? 0 : (lsn ?? 0));
  const log: Log = { kind: "postgresql", connector: textOf(source.name), timeSlack: COMMIT_TIME_SLACK };
  const unique = !isInsert || totalOrder !== undefined;
  const commitOrdered = lastCommit !== undefined;
  return { position: { log, text, order: text, ordinal: totalOrder, unique, commitOrdered }, commitNumber };
}

/** A JSON array inside a string: the LSN of the last commit before this change, and the change's own. */
const SEQUENCE = /^\[\s*(?:null|"?(\d+)"?)\s*(?:,\s*(?:null|"?(\d+)"?)\s*)?\]$/;

function sequenceOf({ sequence }: ValueObject): (string | undefined)[] {
  const match = SEQUENCE.exec(textOf(sequence) ?? "[null]");
  if (!match) throw badRecord(`source.sequence is ${shown(sequence)}, which is not a pair of LSNs`);
  return [wholeNumber(match[1], "source.sequence"), match[2]];
}

/** MySQL: the statements of a compressed transaction share `pos`, and `row` starts again in each. */
function inBinlog(source: ValueObject, { isSnapshotRow, isStatement, totalOrder }: EventFacts): LogPlace | undefined {
  const fileName = textOf(source.file);
  if (fileName === undefined) return undefined;
  const dot = fileName.lastIndexOf(".");
  const file = wholeNumber(fileName.slice(dot + 1), "the end of source.file") ?? "0";
  const offset = wholeNumber(source.pos, "source.pos") ?? "0";
  // A snapshot has the offset of the next event.
  const order = `${file}.${isSnapshotRow && offset !== "0" ? BigInt(offset) - 1n : offset}`;
  // A statement has the `row` of whatever the connector read before it, which differs after a restart.
  const row = isSnapshotRow || isStatement ? "0" : (wholeNumber(source.row, "source.row") ?? "0");
  const gtid = gtidOf(source);
  const hasCommitTime = gtid !== undefined && source.connector === "mysql";
  const log: Log = {
    kind: "mysql",
    connector: textOf(source.name),
    name: fileName.slice(0, Math.max(dot, 0)),
    commitParts: 2,
    timeSlack: hasCommitTime ? COMMIT_TIME_SLACK : STATEMENT_TIME_SLACK,
  };
  const position: Position = {
    log,
    text: `${order}.${row}`,
    order,
    ordinal: totalOrder ?? row,
    unique: totalOrder !== undefined,
    commitOrdered: true,
    gtid,
    server: source.server_id ? textOf(source.server_id) : undefined,
  };
  return { position };
}

/** A GTID is `UUID:7` or `UUID:TAG:7` in MySQL, and `DOMAIN-SERVER-7` in MariaDB. */
const GTID = /^(?:(.+):|(\d+)-\d+-)(\d+)$/;

function gtidOf({ gtid, server_id }: ValueObject): Gtid | undefined {
  const [, uuid, domain, number] = GTID.exec(textOf(gtid) ?? "") ?? [];
  if (number === undefined) return undefined;
  // The members of a replication group share a UUID, and each counts in a block of its own.
  return { source: domain ?? `${uuid}@${textOf(server_id) ?? ""}`, number };
}

/** SQL Server: the delete and the create of a key change share `change_lsn`. */
function inChangeTable(source: ValueObject, { isSnapshotRow }: EventFacts): LogPlace | undefined {
  const commit = logAddress(source.commit_lsn, "source.commit_lsn");
  if (commit === undefined) return undefined;
  const order = `${commit}.${isSnapshotRow ? 0 : (logAddress(source.change_lsn, "source.change_lsn") ?? 0)}`;
  const ordinal = isSnapshotRow ? "0" : (wholeNumber(source.event_serial_no, "source.event_serial_no") ?? "0");
  const log: Log = { kind: "sqlserver", connector: textOf(source.name), timeSlack: STATEMENT_TIME_SLACK };
  return {
    position: { log, text: `${order}.${ordinal}`, order, ordinal, unique: true, commitOrdered: true },
    commitNumber: textOf(source.commit_lsn),
  };
}

const LOG_ADDRESS = /^(?:0x)?([\da-f]{1,8})[.:]([\da-f]{1,8})[.:]([\da-f]{1,4})$/i;

/** Makes one number of three in hex: Oracle's `0x000031.000004a0.0010`, SQL Server's `00000031:000004a0:0002`. */
function logAddress(value: Value | undefined, field: string): string | undefined {
  const text = textOf(value)?.trim();
  if (!text || text === "NULL") return undefined;
  const [, file, block = "", offset = ""] = LOG_ADDRESS.exec(text) ?? [];
  if (file === undefined) throw badRecord(`${field} is ${shown(value)}, which is not three hexadecimal numbers`);
  return String(BigInt(`0x${file}${block.padStart(8, "0")}${offset.padStart(4, "0")}`));
}
