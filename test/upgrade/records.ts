/** The story's steps as each kind of source sends them. Every statement runs on one source table for each mode. */
import type { StreamChange } from "../support/data-stream.js";
import { commitTime, isKeyChange, type Mode, STEPS, type Step } from "./story.js";

export const sourceTable = (mode: Mode): string => mode.replace("-", "_").toUpperCase();
export const targetTable = (mode: Mode): string => `bronze.shop.${sourceTable(mode).toLowerCase()}`;

/** A step on one table, and where that is in the source's log. */
export interface LogEntry extends Step {
  step: Step;
  mode: Mode;
  /** Counts the transaction's statements from 0, over all tables. */
  event: number;
  /** Counts the statement's rows from 0. */
  row: number;
  /** Count from 1: the transaction's rows over all tables, and those of this table. */
  order: number;
  orderInTable: number;
}

export interface Source<Record extends object = object> {
  recordsOf(entry: LogEntry): Record[];
  isDebezium?: boolean;
}

/** The entries of these steps, in the order of the log. */
export function logOf(modes: Mode[], steps: Step[]): LogEntry[] {
  const log: LogEntry[] = [];
  for (const { transaction, statement } of STEPS.filter((step) => rowsOf(step)[0] === step)) {
    for (const [index, mode] of modes.entries()) {
      for (const [row, step] of rowsOf({ transaction, statement }).entries()) {
        const earlier = log.filter((entry) => entry.transaction === transaction);
        const orderInTable = earlier.filter((entry) => entry.mode === mode).length + 1;
        const event = statement * modes.length + index;
        log.push({ ...step, step, mode, event, row, order: earlier.length + 1, orderInTable });
      }
    }
  }
  return log.filter(({ step }) => steps.includes(step));
}

function rowsOf({ transaction, statement }: Pick<Step, "transaction" | "statement">): Step[] {
  return STEPS.filter((step) => step.transaction === transaction && step.statement === statement);
}

/** Updates lack QTY, which they never change, so the product must take it from the row. */
function compressedImages({ before, after }: Step) {
  return { before: before && { ID: before.ID }, after: before && after ? { ID: after.ID, NOTE: after.NOTE } : after };
}

function goldenGate(fieldsOf: (entry: LogEntry) => object): Source {
  return {
    recordsOf: (entry) => [
      {
        table: `SHOP.${sourceTable(entry.mode)}`,
        op_type: entry.before ? (entry.after ? "U" : "D") : "I",
        op_ts: new Date(commitTime(entry.transaction)).toISOString().replace("T", " ").replace("Z", "000"),
        primary_keys: ["ID"],
        xid: `5.12.${entry.transaction}`,
        ...fieldsOf(entry),
        ...compressedImages(entry),
      },
    ],
  };
}

const trailPosition = (transaction: number, order: number) => String(transaction * 1000 + order * 10).padStart(20, "0");

export const withPos = goldenGate(({ transaction, order }) => ({ pos: trailPosition(transaction + 5, order) }));
export const withCsn = goldenGate(({ transaction, order }) => ({ csn: String(995 + transaction), opseqno: order }));
export const withoutPositions = goldenGate(() => ({}));
export const withoutKeys = goldenGate(({ transaction, order }) => ({
  pos: trailPosition(transaction, order),
  primary_keys: undefined,
}));

/** Positions that fall from each transaction to the next, for `order: arrival`. */
export const withFallingPos = goldenGate(({ transaction, order }) => ({ pos: trailPosition(20 - transaction, order) }));

/** A trail that is re-created before transaction `first`, and then uses its first positions again. */
export const withNewTrail = (first: number) =>
  goldenGate(({ transaction, order }) => ({
    pos: trailPosition(transaction < first ? transaction : transaction - first, order),
  }));

export const dataStream: Source<StreamChange> = {
  recordsOf: (entry) => [
    {
      qual_table: `SHOP.${sourceTable(entry.mode)}`,
      op_type: entry.before ? (entry.after ? "UPDATE" : "DELETE") : "INSERT",
      op_ts: new Date(commitTime(entry.transaction)).toISOString(),
      xid: `5.12.${entry.transaction}`,
      ...compressedImages(entry),
    },
  ],
};

/** `sourceOf` gives the connector's own part of `source`. `half` is 1 for the insert of a key change. */
function debezium(
  sourceOf: (entry: LogEntry, half: number) => object,
  transactionOf?: (entry: LogEntry, half: number) => object,
): Source {
  return {
    isDebezium: true,
    recordsOf(entry) {
      const { before = null, after = null, transaction } = entry;
      const halves = isKeyChange(entry)
        ? [
            { before, after: null },
            { before: null, after },
          ]
        : [{ before, after }];
      const ts_ms = commitTime(transaction);
      return halves.map((images, half) => ({
        ...images,
        source: {
          name: "erp",
          ts_ms,
          snapshot: marker(entry),
          table: sourceTable(entry.mode),
          ...sourceOf(entry, half),
        },
        transaction: (transaction > 0 && transactionOf?.(entry, half)) || null,
        op: transaction === 0 ? "r" : images.before ? (images.after ? "u" : "d") : "c",
        ts_ms: transaction === 0 ? ts_ms : ts_ms + 40,
      }));
    },
  };
}

/** The append table is the last of every fixture. */
function marker(entry: LogEntry): string {
  if (entry.transaction > 0) return "false";
  if (entry.row === 0) return entry.event === 0 ? "first" : "first_in_data_collection";
  if (entry.row < rowsOf(entry).length - 1) return "true";
  return entry.mode === "append" ? "last" : "last_in_data_collection";
}

const hex = (number: number, digits: number) => number.toString(16).padStart(digits, "0");

/** The rows of one statement share their SCN and `rs_id`, and differ in `txSeq` alone. */
export const oracle = debezium(({ transaction, event, order }) => ({
  connector: "oracle",
  db: "PDB",
  schema: "SHOP",
  ...(transaction === 0
    ? { scn: "800", commit_scn: null, txId: null, rs_id: null, ssn: 0 }
    : {
        txId: `0a00${hex(transaction, 4)}`,
        scn: String(750 + transaction * 100 + event),
        commit_scn: String(790 + transaction * 100),
        rs_id: `0x000031.${hex(transaction * 100 + event, 8)}.0010`,
        ssn: 0,
        txSeq: order,
      }),
}));

const SNAPSHOT_LSN = 9500;

/** The first transaction wrote before the snapshot's LSN, and names no last commit. A statement's inserts are a COPY. */
function inWal({ transaction, event, row, before }: LogEntry): object {
  const lsn = transaction === 0 ? SNAPSHOT_LSN : 8000 + transaction * 1000 + event * 40 + (before ? row * 8 : 0);
  const lastCommit = transaction > 1 ? String(7900 + transaction * 1000) : null;
  const sequence = JSON.stringify([lastCommit, String(lsn)]);
  return { connector: "postgresql", db: "erp", schema: "SHOP", sequence, txId: 700 + transaction, lsn };
}

export const postgresql = debezium(inWal);

/** Each table's half of a key change counts as an event, and a key change ends its transaction. */
export const postgresqlWithTotalOrder = debezium(inWal, (entry, half) => {
  const earlierTables = isKeyChange(entry) ? entry.event % 3 : 0;
  return {
    id: String(700 + entry.transaction),
    total_order: entry.order + earlierTables + half,
    data_collection_order: entry.orderInTable + half,
  };
});

/** The snapshot has the offset of the first event after it. The binlog rotates before transaction 5. */
function inBinlog({ transaction, event, row }: LogEntry, hasGtids: boolean): object {
  const common = { connector: "mysql", db: "SHOP", file: transaction < 5 ? "bin.000009" : "bin.000010" };
  if (transaction === 0) return { ...common, ts_ms: 0, server_id: 0, gtid: null, pos: 2157, row: 0 };
  const gtid = hasGtids ? `3f1c2a90-0000-4000-8000-00000000000a:${transaction + 5}` : null;
  return { ...common, server_id: 11, gtid, pos: 157 + (transaction % 5) * 2000 + event * 100, row };
}

export const mysql = debezium((entry) => inBinlog(entry, false));
export const mysqlWithGtids = debezium((entry) => inBinlog(entry, true));

/** An update has the serial number of its second image. The halves of a key change have 1 and 2. */
export const sqlServer = debezium((entry, half) => {
  const lsn = (slot: number) => `00000031:${hex(1184 + entry.transaction * 8, 8)}:${hex(slot, 4)}`;
  const serial = entry.before && entry.after && !isKeyChange(entry) ? 2 : 1 + half;
  return {
    connector: "sqlserver",
    db: "erp",
    schema: "SHOP",
    commit_lsn: lsn(99),
    change_lsn: entry.transaction === 0 ? null : lsn(entry.order + 1),
    event_serial_no: entry.transaction === 0 ? null : serial,
  };
});
