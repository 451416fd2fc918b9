import { LRUCache } from "lru-cache";
import type { Change, Dialect, Operation } from "../../model/change.js";
import type { TransactionMarker } from "../../model/source.js";
import { ALL_TABLES, type SourceTable } from "../../model/table-name.js";
import { variableScaleDecimal } from "../../model/types/logical-types.js";
import { structuredTime } from "../../model/types/structured-times.js";
import { Kind } from "../../model/values/json-scanner.js";
import { isValueObject, textOf, type Value, type ValueObject } from "../../model/values/value.js";
import type { RowSchema } from "./connect-schema.js";
import { type Connector, connectorOf } from "./connectors.js";
import { describedColumns } from "./described-columns.js";
import { badRecord, imageOf, keysOf, shown, wholeNumber } from "./fields.js";
import { editImage, type ImageEdit, type ScannedImages } from "./scanned-image.js";
import { parseSourceTable } from "./table-names.js";
import { isUnavailable, mayBeUnavailable } from "./unavailable.js";

const OPERATIONS = new Map<Value | undefined, Operation>([
  ["c", "insert"],
  ["r", "insert"],
  ["u", "update"],
  ["d", "delete"],
  ["t", "truncate"],
]);

/** The values of `source.snapshot` during an initial snapshot. */
const INITIAL_SNAPSHOT = new Set<Value | undefined>([
  true,
  "true",
  "first",
  "first_in_data_collection",
  "last_in_data_collection",
  "last",
]);

/** Decodes an event that has `op`. */
export function decodeDataChange(event: ValueObject, schema: RowSchema | undefined, scanned?: ScannedImages): Change[] {
  if (event.op === "m") return [];
  const source = sourceOf(event);
  const operation = OPERATIONS.get(event.op);
  if (!operation)
    throw badRecord(`op is ${shown(event.op)}, which is not one of Debezium's operations c, r, u, d and t`);
  const connector = connectorOf(source);
  const table = tableOf(source, connector, textOf(source.table));
  if (!table) throw badRecord('the Debezium event names no schema and table in "source"');

  // Early versions of Debezium sent snapshot rows as inserts.
  const snapshot = event.op === "r" || (event.op === "c" && INITIAL_SNAPSHOT.has(source.snapshot));
  const change = changeAt(event, connector, table, operation, snapshot);
  change.shape = schema?.shape;
  change.lossyColumns = schema?.lossyColumns[connector.dialect];
  if (!schema) change.untypedFrom = connector.dialect;
  if (snapshot) markSnapshotRow(change, source, connector);
  if (operation === "truncate") return [change];

  const edit = new ImageDecoder(change, schema, connector.dialect);
  change.before = editImage(scanned?.before ?? imageOf(event.before, "before"), edit);
  change.after = editImage(scanned?.after ?? imageOf(event.after, "after"), edit);
  // Elsewhere an insert with placeholders is half of a key change. For those, Oracle's connector reads captured LOBs.
  if (change.unsentColumns) change.lacksLobs = operation === "insert" && connector.dialect === "oracle";
  const needed = operation === "delete" ? "before" : "after";
  if (!change[needed])
    throw badRecord(`the ${operation} has no "${needed}" image, so its row is unknown`, connector.logging);
  if (!snapshot && operation !== "update") change.splitsKeyChanges = true;
  return [change];
}

function markSnapshotRow(change: Change, source: ValueObject, connector: Connector): void {
  const { snapshot: flag } = source;
  if (flag === "incremental") return;
  const isMidStream = connector.isMidStream(source);
  if (isMidStream !== false && change.position) change.position.isPause = true;
  if (isMidStream) return;
  change.initialSnapshot = {
    beginsTable: flag === "first" || flag === "first_in_data_collection",
    endsTable: flag === "last" || flag === "last_in_data_collection",
    endsSnapshot: flag === "last",
    mayBeFiltered: isMidStream === undefined,
  };
}

/** Decodes an event that has `ddl`, to one change for each table that it names. */
export function decodeSchemaChange(event: ValueObject): Change[] {
  const source = sourceOf(event);
  // Skipping it would hide the mistake of reading this topic in place of the schema changes.
  if (source.connector === undefined && isValueObject(event.position))
    throw badRecord(
      "the record is of the schema history that a connector keeps for itself",
      "Leave that topic or file out. The schema changes to read are in the topic that is named like `topic.prefix`.",
    );
  const connector = connectorOf(source);
  const { dialect } = connector;
  // SQL Server's events describe the table, and have no statement or "N/A".
  const statement = event.ddl === "N/A" ? "" : (textOf(event.ddl) ?? "");
  return changedTables(event, connector).map(({ table, description }) => {
    const keys = keysOf(description?.primaryKeyColumnNames, "primaryKeyColumnNames");
    const leavesNoKey = (!keys && Array.isArray(description?.primaryKeyColumnNames)) || undefined;
    return {
      ...changeAt(event, connector, table, "ddl", INITIAL_SNAPSHOT.has(source.snapshot)),
      shape: keys && { keys },
      ddl: { statement, dialect, fromDebezium: true, columns: describedColumns(description, dialect), leavesNoKey },
    };
  });
}

const DROPS_SCHEMA = /^\s*DROP\s+(DATABASE|SCHEMA)\b/i;

/** A rename's id holds both names, with a comma between them. */
const TABLE_ID = /(?:"[^"]*"|[^,"])+/g;

function changedTables(event: ValueObject, connector: Connector): { table: SourceTable; description?: ValueObject }[] {
  const source = sourceOf(event);
  const described = Array.isArray(event.tableChanges) ? event.tableChanges.filter(isValueObject) : [];
  if (described.length === 0) {
    const dropsSchema = DROPS_SCHEMA.test(textOf(event.ddl) ?? "") && !INITIAL_SNAPSHOT.has(source.snapshot);
    const tables = (textOf(source.table)?.split(",") ?? (dropsSchema ? [ALL_TABLES] : [])).map((name) =>
      tableOf(source, connector, name),
    );
    return tables.filter((table) => table !== undefined).map((table) => ({ table }));
  }
  return described.flatMap(({ id, table: definition }) => {
    const description = isValueObject(definition) ? definition : undefined;
    return (textOf(id)?.match(TABLE_ID) ?? [""]).map((text) => {
      const named = parseSourceTable(text);
      if (!named) throw badRecord(`the schema change has the id ${shown(id)}, which is not a table's name`);
      // The container is the one that the table's rows will name.
      return { table: tableIn(source, connector, named.schema, named.name), description };
    });
  });
}

function sourceOf({ source }: ValueObject): ValueObject {
  if (isValueObject(source)) return source;
  throw badRecord(
    'the Debezium event has no "source"',
    "Send whole events, or unwrapped ones whose added fields begin with __. If it is GoldenGate's, set `format.metaColumnsTemplate`.",
  );
}

function tableOf(source: ValueObject, connector: Connector, name: string | undefined): SourceTable | undefined {
  const schema = textOf(connector.dialect === "mysql" ? source.db : source.schema);
  return schema && name ? tableIn(source, connector, schema, name) : undefined;
}

/** A table's records share one object, because later steps cache by its identity. They are filed by the table's name. */
const knownTables = new LRUCache<string, SourceTable[]>({ maxSize: 20_000, sizeCalculation: ({ length }) => length });

/** Tenants may have thousands of tables of one name, which are too many to search. */
const MOST_NAMESAKES = 32;

function tableIn(source: ValueObject, connector: Connector, schema: string, name: string): SourceTable {
  const container = connector.dialect === "mysql" ? undefined : textOf(source.db);
  const namesakes = knownTables.get(name) ?? [];
  const known = namesakes.find((table) => table.schema === schema && table.container === container);
  if (known) return known;
  const table = container === undefined ? { schema, name } : { container, schema, name };
  knownTables.set(name, [table, ...namesakes.slice(0, MOST_NAMESAKES)]);
  return table;
}

function changeAt(
  event: ValueObject,
  connector: Connector,
  table: SourceTable,
  operation: Operation,
  snapshot: boolean,
): Change {
  const source = sourceOf(event);
  const transaction = isValueObject(event.transaction) ? event.transaction : undefined;
  const totalOrder = snapshot ? undefined : wholeNumber(transaction?.total_order, "transaction.total_order");
  const id = totalOrder === undefined ? undefined : textOf(transaction?.id);
  const place = connector.locate(source, {
    isInsert: operation === "insert",
    isStatement: operation === "ddl" || operation === "truncate",
    isSnapshotRow: snapshot && source.snapshot !== "incremental",
    totalOrder,
  });
  const sentAt = micros(event.ts_us, 1) ?? micros(event.ts_ms, 1000);
  return {
    table,
    operation,
    // A snapshot row belongs to no transaction, even if it carries parts of the stream's position.
    position: place && snapshot ? { ...place.position, commitOrdered: false, gtid: undefined } : place?.position,
    // MySQL's snapshot rows may have a source time of 0. They show the table as it was when they were read.
    time: commitTime(source) ?? (snapshot ? sentAt : undefined),
    sentAt,
    xid: textOf(source.txId ?? source.gtid ?? transaction?.id ?? source.commit_lsn),
    numbered: id === undefined ? undefined : { transaction: transactionName(id), number: Number(totalOrder) },
    commitNumber: place?.commitNumber,
    // Without `commit_scn`, the SCN is that of the write, not of the commit.
    hasCommitScn: connector.dialect === "oracle" && (snapshot || place?.position.commitOrdered),
    snapshot: snapshot || undefined,
    initialSnapshot: undefined,
    splitsKeyChanges: undefined,
    before: undefined,
    after: undefined,
    shape: undefined,
    untypedFrom: undefined,
    lossyColumns: undefined,
    unsentColumns: undefined,
    lacksLobs: undefined,
  };
}

/** Decodes a BEGIN or an END. Undefined for an END that states no count. */
export function decodeMarker(event: ValueObject): TransactionMarker | undefined {
  const id = textOf(event.id);
  const count = event.status === "END" ? Number(textOf(event.event_count) ?? Number.NaN) : undefined;
  if (id === undefined || Number.isNaN(count)) return undefined;
  const time = Number(textOf(event.ts_ms)) * 1000 || undefined;
  return { id: transactionName(id), count, time, mayRenumber: POSTGRESQL_TRANSACTION.test(id) };
}

/** PostgreSQL's connector adds the LSN of each record to its transaction's id. */
const POSTGRESQL_TRANSACTION = /^(\d+)(?::\d+)?$/;

function transactionName(id: string): string {
  return POSTGRESQL_TRANSACTION.exec(id)?.[1] ?? id;
}

function commitTime(source: ValueObject): number | undefined {
  return micros(source.commit_ts_ms, 1000) ?? micros(source.ts_us, 1) ?? micros(source.ts_ms, 1000);
}

function micros(value: Value | undefined, perUnit: number): number | undefined {
  if (value === undefined || value === null) return undefined;
  const time = (typeof value === "number" ? value : Number(textOf(value))) * perUnit;
  if (!Number.isSafeInteger(time))
    throw badRecord(`the event's time is ${shown(value)}, which is not a time since 1970`);
  return time > 0 ? time : undefined;
}

/** Decodes an image's values, and moves the names of its placeholders to the change's `unsentColumns`. */
class ImageDecoder implements ImageEdit {
  constructor(
    private readonly change: Change,
    private readonly schema: RowSchema | undefined,
    private readonly dialect: Dialect,
  ) {}

  concerns(name: string, kind: number, length: number): boolean {
    return kind === Kind.object || mayBeUnavailable(kind, length) || this.schema?.logicalTypes.concerns(name) === true;
  }

  apply(name: string, value: Value): Value | undefined {
    const { change, schema, dialect } = this;
    if (isUnavailable(value)) {
      change.unsentColumns = [...(change.unsentColumns ?? []), name];
      return undefined;
    }
    if (schema) return schema.logicalTypes.apply(name, value, dialect);
    return isValueObject(value) ? (variableScaleDecimal(value) ?? structuredTime(value, dialect) ?? value) : value;
  }
}
