import type { Dialect, Operation, Shape } from "./change.js";
import type { StatedType } from "./ddl/parsed-ddl.js";
import type { Ordered } from "./rank.js";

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

/** Roughly what a change takes in memory; batches and merges are capped by this measure. */
export function estimatedBytes({ before, after }: Pick<StagedChange, "before" | "after">): number {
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
