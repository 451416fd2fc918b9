import { LRUCache } from "lru-cache";
import type { Change, Operation } from "../../model/change.js";
import type { Log, Position } from "../../model/position.js";
import type { SourceTable } from "../../model/table-name.js";
import { isValueObject, numberText, textOf, type Value, type ValueObject } from "../../model/values/value.js";
import { CommitClock } from "./commit-clock.js";
import type { RowSchema } from "./connect-schema.js";
import { badRecord, imageOf, keysOf, shown, wholeNumber } from "./fields.js";
import { editImage, type ScannedImages } from "./scanned-image.js";
import { Shapes } from "./shapes.js";
import { parseSourceTable } from "./table-names.js";

const OPERATIONS = new Map<Value | undefined, Operation>([
  ["I", "insert"],
  ["INSERT", "insert"],
  ["U", "update"],
  ["UPDATE", "update"],
  ["D", "delete"],
  ["DELETE", "delete"],
  ["T", "truncate"],
  ["TRUNCATE", "truncate"],
  ["DDL", "ddl"],
]);

/** A change's place in its transaction, by the value of `txind` in digits or words. */
const PLACES_IN_TRANSACTION = new Map<string | undefined, { begins: boolean; ends: boolean }>([
  ...["0", "BEGIN", "FIRST"].map((word) => [word, { begins: true, ends: false }] as const),
  ...["1", "MIDDLE"].map((word) => [word, { begins: false, ends: false }] as const),
  ...["2", "END", "LAST"].map((word) => [word, { begins: false, ends: true }] as const),
  ...["3", "WHOLE", "ONLY"].map((word) => [word, { begins: true, ends: true }] as const),
]);

const TRAIL: Log = { kind: "goldengate" };

/** Commit numbers are a log of their own, because they must never be compared with the positions of a trail. */
const REDO_LOG: Log = { kind: "oracle" };

const ASK_FOR_METADATA =
  "Add this to the Replicat's properties: gg.handler.NAME.format.metaColumnsTemplate=" +
  "${objectname[table]},${optype[op_type]},${timestamp[op_ts]},${currenttimestamp[current_ts]}," +
  "${position[pos]},${primarykeycolumns[primary_keys]}. Or copy the Replicat's own template to `format.metaColumnsTemplate`.";

/** Decodes the operation model of GoldenGate's JSON formatter. */
export class GoldenGateDecoder {
  private readonly clock: CommitClock;
  private readonly shapes = new Shapes();
  private readonly tables = new LRUCache<string, SourceTable>({ max: 10_000, memoMethod: readTable });
  private last: { name: string; table: SourceTable } | undefined;

  constructor(timeZone: string) {
    this.clock = new CommitClock(timeZone);
  }

  decode(record: ValueObject, schema: RowSchema | undefined, scanned?: ScannedImages): Change {
    const operation = operationOf(record.op_type);
    const table = this.tableOf(record);
    const hasRow = operation !== "truncate" && operation !== "ddl";
    const place =
      record.txind === undefined ? undefined : PLACES_IN_TRANSACTION.get(textOf(record.txind)?.toUpperCase());
    const before = hasRow ? (scanned?.before ?? imageOf(record.before, "before")) : undefined;
    const after = hasRow ? (scanned?.after ?? imageOf(record.after, "after")) : undefined;
    const change: Change = {
      table,
      operation,
      position: positionOf(record),
      time: this.timeOf(record.op_ts),
      laterTime: typeof record.op_ts === "string" ? this.clock.laterInstant(record.op_ts) : undefined,
      xid: textOf(record.xid),
      commitNumber: textOf(record.csn),
      hasCommitScn: true,
      tokens: tokensOf(record.tokens),
      beginsTransaction: place?.begins,
      endsTransaction: place?.ends,
      before: editImage(before, schema?.logicalTypes),
      after: editImage(after, schema?.logicalTypes),
      shape: this.shapes.withKeys(keysOf(record.primary_keys, "primary_keys"), schema?.shape),
    };
    if (hasRow) requireImage(change);
    if (operation === "ddl") change.ddl = { statement: statementOf(record), dialect: "oracle", fromDebezium: false };
    return change;
  }

  tableOf({ table: name }: ValueObject): SourceTable {
    if (typeof name !== "string") throw badRecord('the GoldenGate record has no "table"', ASK_FOR_METADATA);
    if (name !== this.last?.name) this.last = { name, table: this.tables.get(name) ?? this.tables.memo(name) };
    return this.last.table;
  }

  private timeOf(value: Value | undefined): number | undefined {
    if (value === undefined || value === null) return undefined;
    const time = (typeof value === "string" ? this.clock.read(value) : undefined) ?? microsOf(value);
    if (time !== undefined) return time;
    throw badRecord(
      `op_ts is ${shown(value)}, which is not a time such as 2026-03-01 09:15:02.000000`,
      ASK_FOR_METADATA,
    );
  }
}

/** Reads a time as ${timestampmicro} writes it. A shorter number could be in any unit, and is refused. */
function microsOf(value: Value): number | undefined {
  const text = textOf(value) ?? "";
  return /^[1-8]\d{15}$/.test(text) ? Number(text) : undefined;
}

export function operationOf(value: Value | undefined): Operation {
  const operation = OPERATIONS.get(value) ?? OPERATIONS.get(textOf(value)?.trim().toUpperCase());
  if (operation) return operation;
  if (value === undefined) throw badRecord('the GoldenGate record has no "op_type"', ASK_FOR_METADATA);
  throw badRecord(
    `op_type is ${shown(value)}, which is not a known operation`,
    "If the Replicat has keys of its own, set `format.insertOpKey`, `updateOpKey`, `deleteOpKey` and `truncateOpKey`.",
  );
}

function readTable(text: string): SourceTable {
  const table = parseSourceTable(text.trim());
  if (table) return table;
  throw badRecord(`"table" is ${shown(text)}, not SCHEMA.TABLE or CONTAINER.SCHEMA.TABLE`, ASK_FOR_METADATA);
}

function positionOf(record: ValueObject): Position | undefined {
  const trail = wholeNumber(record.pos, "pos");
  if (trail !== undefined) return { log: TRAIL, text: trail, order: trail, unique: true, commitOrdered: true };
  if (record.csn === undefined || record.opseqno === undefined) return undefined;
  const commit = wholeNumber(record.csn, "csn");
  const index = wholeNumber(record.opseqno, "opseqno");
  if (commit === undefined || index === undefined) return undefined;
  const text = `${commit}.${commit}.0.${index}`;
  return { log: REDO_LOG, text, order: text, unique: true, commitOrdered: true };
}

/** A token that is null was not set. */
function tokensOf(sent: Value | undefined): Change["tokens"] {
  if (!isValueObject(sent)) return undefined;
  let tokens: Change["tokens"];
  for (const name in sent) {
    const value = sent[name];
    const text = typeof value === "string" ? value : numberText(value);
    if (text === undefined) continue;
    // Without a prototype, a token that is missing cannot be mistaken for `constructor`.
    tokens ??= Object.create(null) as Record<string, string>;
    tokens[name] = text;
  }
  return tokens;
}

function requireImage({ operation, before, after }: Change): void {
  const field = operation === "delete" ? "before" : "after";
  if (operation === "delete" ? before : after) return;
  throw badRecord(
    `the ${operation} has no "${field}" image, so its row is unknown`,
    "Have the source log the table's key and changed columns (ADD TRANDATA, and LOGALLSUPCOLS in the Extract).",
  );
}

function statementOf({ ddl }: ValueObject): string {
  if (typeof ddl === "string" && ddl !== "") return ddl;
  throw badRecord('the DDL record has no statement in "ddl"');
}
