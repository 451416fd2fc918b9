import type { Value, ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import { badRecord } from "./fields.js";

type Part = "event" | "source" | "transaction";

const SOURCE_FIELDS = `version connector name snapshot db schema table sequence txId lsn xmin origin origin_lsn
  server_id gtid file pos row thread query change_lsn commit_lsn event_serial_no scn commit_scn lcr_position rs_id ssn
  redo_thread user_name redo_sql row_id commit_ts_ms start_scn start_ts_ms txSeq`.split(/\s+/);
const TIMES = ["ts_ms", "ts_us", "ts_ns"];
const TRANSACTION_FIELDS = ["id", "total_order", "data_collection_order"];

/** The fields that `ExtractNewRecordState` adds to a row, and where each stood in the event. */
const ADDED_FIELDS = new Map([
  ...added("__", "event", ["op", "deleted", ...TIMES]),
  ...added("__", "source", SOURCE_FIELDS),
  ...added("__source_", "source", [...SOURCE_FIELDS, ...TIMES]),
  ...added("__", "transaction", TRANSACTION_FIELDS),
  ...added("__transaction_", "transaction", TRANSACTION_FIELDS),
]);

/** The fields that name a table and order its changes. The first of `position` shows the connector. */
const NEEDED: Record<string, { table: string[]; position: string[] }> = {
  postgresql: { table: ["schema", "table"], position: ["lsn"] },
  mysql: { table: ["db", "table"], position: ["file", "pos", "row"] },
  mariadb: { table: ["db", "table"], position: ["file", "pos", "row"] },
  oracle: { table: ["schema", "table"], position: ["scn"] },
  sqlserver: { table: ["schema", "table"], position: ["commit_lsn", "change_lsn", "event_serial_no"] },
};

export function isAddedField(name: Value | undefined): boolean {
  return ADDED_FIELDS.has(name as string);
}

export function isUnwrapped(record: ValueObject): boolean {
  return record.__op !== undefined || record.__deleted !== undefined;
}

/** Rebuilds the Debezium event that an unwrapped record was made of, except for an update's before image. */
export function wrapAgain(record: ValueObject, { withoutDeletes }: FormatSettings): ValueObject {
  const parts: Record<Part, ValueObject> = { event: {}, source: {}, transaction: {} };
  const columns = Object.entries(record).filter(([name, value]) => {
    const place = ADDED_FIELDS.get(name);
    if (place) parts[place.part][place.field] = value;
    return !place;
  });
  const { event, source, transaction } = parts;
  source.connector ??= Object.entries(NEEDED).find(([, { position }]) => `${position[0]}` in source)?.[0] ?? null;
  checkFields(event, source);
  if (event.deleted === undefined && event.op !== "d" && !withoutDeletes) {
    throw badRecord(
      'the unwrapped record has no "__deleted", so its transformation drops deletes or sends them as bare tombstones',
      "Set delete.tombstone.handling.mode=rewrite on it. If no row is ever deleted, set `format.withoutDeletes: true`.",
    );
  }
  return { ...event, source, transaction, [event.op === "d" ? "before" : "after"]: Object.fromEntries(columns) };
}

function checkFields(event: ValueObject, source: ValueObject): void {
  const needed = Object.hasOwn(NEEDED, `${source.connector}`) ? NEEDED[`${source.connector}`] : undefined;
  const fields = needed ? [...needed.table, ...needed.position] : ["table"];
  const missing = [...(event.op === undefined ? ["op"] : []), ...fields.filter((name) => !(name in source))];
  const lacks = [...missing.map((name) => `"__${name}"`), ...(source.connector ? [] : ["a position"])];
  if (lacks.length === 0) return;
  const positions =
    "lsn for PostgreSQL; file,pos,row for MySQL; scn,commit_scn for Oracle; commit_lsn,change_lsn,event_serial_no for SQL Server";
  throw badRecord(
    `the unwrapped record lacks ${lacks.join(", ")}`,
    `Send whole events. Or have add.fields of ExtractNewRecordState name op,db,table, schema except for MySQL, and the position: ${positions}.`,
  );
}

function added(prefix: string, part: Part, fields: string[]): [string, { part: Part; field: string }][] {
  return fields.map((field) => [prefix + field, { part, field }]);
}
