import type { Dialect, Operation, Shape } from "../core/change.js";
import type { Cell, Column } from "../core/column.js";
import type { Ordered } from "../core/rank.js";
import type { StatedType } from "../ddl/parsed-ddl.js";
import { type FileRow, type FormatName, fileFormat } from "../files/file-format.js";
import { columnsAfterFormat1 } from "./format-1.js";

/** A DDL that is to be applied, with its column names as `excludeColumns` and `renameColumns` leave them. */
export interface StagedDdl {
  id: string;
  statement: string;
  dialect: Dialect;
  operation: string;
  objectType?: string;
  /** `DdlEffect[]` as exact JSON, since a default may be a long number. */
  effects: string;
  unsupported?: string;
  /** Its records will be in Debezium's encodings. */
  fromDebezium: boolean;
  /** How they send each column from here on. This holds even where the DDL is not applied. */
  stated?: [column: string, type: StatedType][];
  /** It is no statement but a list of all columns, with an `add` and a `modify` for each. */
  describes?: boolean;
  /** It was read from the source database, some time after its columns got these types. */
  fromDictionary?: boolean;
  /** The source has no table of this name after it. */
  endsTable?: boolean;
  /** It creates the table again, and follows a truncate of the old one. */
  recreates?: boolean;
}

/** A change as a batch file holds it. The images are JSON text, with the values as the source gave them. */
export interface StagedChange extends Ordered {
  operation: Operation;
  position: string | undefined;
  /** The last number of the rank, if that orders the changes of one position. */
  ordinal: string | undefined;
  /** An equal record with this position and ordinal is a repeat. If not, the next three fields tell. */
  unique: boolean;
  /** It came straight after another change of its table at this position, in the same input. */
  continues: boolean;
  sentAt: number | undefined;
  /** When the connector last left a position by a step back or after a pause. It does not go on with that one. */
  rewoundAt: number | undefined;
  /** The rank does not come from the position. */
  unranked: boolean;
  opaque: boolean;
  snapshot: boolean;
  /** A delete or an insert that may be half of a key change. */
  half: boolean;
  time: number | undefined;
  xid: string | undefined;
  commitNumber: string | undefined;
  place: string;
  before: string | undefined;
  after: string | undefined;
  shape: Shape | undefined;
  ddl: StagedDdl | undefined;
}

const BY_TIME = "at ";

/** The columns of a batch file, all of type string. */
const FIELDS = [
  "operation",
  "rank",
  "position",
  "flags",
  "time",
  "xid",
  "commit_number",
  "place",
  "before",
  "after",
  "shape",
  "ddl",
  "ordinal",
  "sent_at",
  "rewound_at",
] as const;

export async function encodeBatchFile(format: FormatName, changes: StagedChange[]): Promise<Uint8Array> {
  const columns = FIELDS.map((name): Column => ({ name, type: "string" }));
  return (await fileFormat(format)).write(columns, rowsOf(changes));
}

function* rowsOf(changes: StagedChange[]): Iterable<FileRow> {
  let shape: Shape | undefined;
  for (const change of changes) {
    const { unranked, opaque, snapshot, half, unique, continues } = change;
    yield [
      change.operation,
      change.rank,
      change.position,
      (unranked ? "u" : "") +
        (opaque ? "o" : "") +
        (snapshot ? "s" : "") +
        (half ? "h" : "") +
        (unique ? "q" : "") +
        (continues ? "c" : ""),
      change.time?.toString(),
      change.xid,
      change.commitNumber,
      change.place,
      change.before,
      change.after,
      // A schema is often longer than its record, so NULL stands for that of the row above.
      change.shape === shape ? null : JSON.stringify(change.shape ?? null),
      change.ddl && JSON.stringify(change.ddl),
      change.ordinal,
      change.sentAt?.toString(),
      change.rewoundAt?.toString(),
    ];
    shape = change.shape;
  }
}

export async function decodeBatchFile(format: FormatName, bytes: Buffer, batch: number): Promise<StagedChange[]> {
  const file = Object.fromEntries(await (await fileFormat(format)).readText(bytes)) as Record<
    (typeof FIELDS)[number],
    Cell[]
  >;
  if (!file.ordinal) Object.assign(file, columnsAfterFormat1(file));
  let shape: Shape | undefined;
  return file.operation.map((operation, index): StagedChange => {
    const flags = file.flags[index] as string;
    const [newShape, ddl] = [file.shape[index], file.ddl[index]];
    if (newShape) shape = JSON.parse(newShape) ?? undefined;
    return {
      batch,
      index,
      rank: file.rank[index] as string,
      operation: operation as Operation,
      position: file.position[index] ?? undefined,
      ordinal: file.ordinal[index] ?? undefined,
      unique: flags.includes("q"),
      continues: flags.includes("c"),
      sentAt: numberIn(file.sent_at[index]),
      rewoundAt: numberIn(file.rewound_at[index]),
      unranked: flags.includes("u"),
      opaque: flags.includes("o"),
      snapshot: flags.includes("s"),
      half: flags.includes("h"),
      time: numberIn(file.time[index]),
      xid: file.xid[index] ?? undefined,
      commitNumber: file.commit_number[index] ?? undefined,
      place: file.place[index] as string,
      before: file.before[index] ?? undefined,
      after: file.after[index] ?? undefined,
      shape,
      ddl: ddl ? JSON.parse(ddl) : undefined,
    };
  });
}

function numberIn(cell: Cell | undefined): number | undefined {
  return cell ? Number(cell) : undefined;
}

/** Roughly what a change takes in memory; batches and merges are capped by this measure. */
export function weightOf({ before, after }: Pick<StagedChange, "before" | "after">): number {
  return 200 + (before?.length ?? 0) + (after?.length ?? 0);
}

/** GoldenGate sends no `xid` unless asked to, but a transaction's changes also share their commit. */
export function transactionOf({ xid, commitNumber, time }: StagedChange): string | undefined {
  return xid ?? commitNumber ?? (time === undefined ? undefined : `${BY_TIME}${time}`);
}

/** Several transactions can commit at one time. */
export function mayBeSeveral(transaction: string): boolean {
  return transaction.startsWith(BY_TIME);
}

/** Where a user finds a change, for messages. */
export function whereIs({ place, position }: Pick<StagedChange, "place" | "position">): string {
  return position === undefined ? place : `${place}, position ${position}`;
}
