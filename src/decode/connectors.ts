import type { Dialect, Position } from "../core/change.js";
import type { Value, ValueObject } from "../core/value.js";
import { fault, shown, textOf, wholeNumber } from "./fields.js";

/** Where a Debezium event lies in the database's log. */
export interface LogPlace {
  position: Position;
  commitNumber?: string;
}

/** What differs between Debezium's connectors. */
export interface Connector {
  dialect: Dialect;
  /** With `initialSnapshot`, one place for all its rows, before every change at the same commit number. */
  locate(source: ValueObject, initialSnapshot: boolean): LogPlace | undefined;
  /** How to make the database log whole images. */
  logging: string;
}

const MYSQL: Connector = { dialect: "mysql", locate: inBinlog, logging: "Set binlog_row_image=FULL on the server." };

const CONNECTORS = new Map<Value | undefined, Connector>([
  ["mysql", MYSQL],
  ["mariadb", MYSQL],
  [
    "oracle",
    { dialect: "oracle", locate: inRedoLog, logging: "Run ALTER TABLE ... ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS." },
  ],
  [
    "postgresql",
    {
      dialect: "postgresql",
      locate: inWal,
      logging: "Give the table a primary key and REPLICA IDENTITY DEFAULT, or set REPLICA IDENTITY FULL.",
    },
  ],
  [
    "sqlserver",
    { dialect: "sqlserver", locate: inChangeTable, logging: "Capture all columns with sys.sp_cdc_enable_table." },
  ],
]);

export function connectorOf(source: ValueObject): Connector {
  const connector = CONNECTORS.get(source.connector);
  if (connector) return connector;
  throw fault(
    `source.connector is ${shown(source.connector)}, and the order of its changes is unknown`,
    "Send the whole events of Debezium's Oracle, PostgreSQL, MySQL, MariaDB or SQL Server connector.",
  );
}

function inRedoLog(source: ValueObject, initialSnapshot: boolean): LogPlace | undefined {
  const scn = wholeNumber(source.scn, "source.scn");
  const commit = wholeNumber(source.commit_scn, "source.commit_scn");
  const commitNumber = commit ?? scn;
  if (commitNumber === undefined) return undefined;
  const within = initialSnapshot
    ? "0.0.0"
    : `${scn ?? 0}.${logAddress(source.rs_id, "source.rs_id") ?? 0}.${wholeNumber(source.ssn, "source.ssn") ?? 0}`;
  const text = `${commitNumber}.${within}`;
  return { position: { kind: "oracle", text, commitOrdered: commit !== undefined }, commitNumber };
}

/** A JSON array inside a string: the LSN of the last commit before this change, and the change's own. */
const SEQUENCE = /^\[\s*(?:null|"?(\d+)"?)\s*(?:,\s*(?:null|"?(\d+)"?)\s*)?\]$/;

function inWal(source: ValueObject, initialSnapshot: boolean): LogPlace | undefined {
  const sequence = SEQUENCE.exec(textOf(source.sequence) ?? "[null]");
  if (!sequence) throw fault(`source.sequence is ${shown(source.sequence)}, which is not a pair of LSNs`);
  const lastCommit = wholeNumber(sequence[1], "source.sequence");
  const lsn = wholeNumber(source.lsn ?? sequence[2], "source.lsn");
  const commitNumber = lastCommit ?? lsn;
  if (commitNumber === undefined) return undefined;
  const text = `${commitNumber}.${initialSnapshot ? 0 : (lsn ?? 0)}`;
  return { position: { kind: "postgresql", text, commitOrdered: lastCommit !== undefined }, commitNumber };
}

function inBinlog(source: ValueObject, initialSnapshot: boolean): LogPlace | undefined {
  const name = textOf(source.file);
  if (name === undefined) return undefined;
  const file = wholeNumber(name.slice(name.lastIndexOf(".") + 1), "the end of source.file") ?? "0";
  const offset = wholeNumber(source.pos, "source.pos") ?? "0";
  // A snapshot has the offset of the next event, whose first row is row 0.
  const within = initialSnapshot
    ? `${offset === "0" ? 0 : BigInt(offset) - 1n}.0`
    : `${offset}.${wholeNumber(source.row, "source.row") ?? 0}`;
  return { position: { kind: "mysql", text: `${file}.${within}`, commitOrdered: true } };
}

function inChangeTable(source: ValueObject, initialSnapshot: boolean): LogPlace | undefined {
  const commit = logAddress(source.commit_lsn, "source.commit_lsn");
  if (commit === undefined) return undefined;
  const change = logAddress(source.change_lsn, "source.change_lsn") ?? 0;
  const serial = wholeNumber(source.event_serial_no, "source.event_serial_no") ?? 0;
  const text = initialSnapshot ? `${commit}.0.0` : `${commit}.${change}.${serial}`;
  return { position: { kind: "sqlserver", text, commitOrdered: true }, commitNumber: textOf(source.commit_lsn) };
}

const LOG_ADDRESS = /^(?:0x)?([\da-f]{1,8})[.:]([\da-f]{1,8})[.:]([\da-f]{1,4})$/i;

/** File, block and offset in hex as one number: Oracle's `0x000031.000004a0.0010`, SQL Server's `00000031:000004a0:0002`. */
function logAddress(value: Value | undefined, field: string): string | undefined {
  const text = textOf(value)?.trim();
  if (!text || text === "NULL") return undefined;
  const [, file, block = "", offset = ""] = LOG_ADDRESS.exec(text) ?? [];
  if (file === undefined) throw fault(`${field} is ${shown(value)}, which is not three hexadecimal numbers`);
  return String(BigInt(`0x${file}${block.padStart(8, "0")}${offset.padStart(4, "0")}`));
}
