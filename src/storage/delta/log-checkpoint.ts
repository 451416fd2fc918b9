// A log checkpoint is Delta's Parquet summary of a table's log up to one version.
import { listValue } from "@duckdb/node-api";
import type { Database } from "../duckdb/database.js";
import { literal, render, scan } from "../duckdb/sql-text.js";
import type { Action } from "./actions.js";

const TEXT_MAP = "MAP(VARCHAR, VARCHAR)";
const VECTOR =
  'STRUCT(storageType VARCHAR, pathOrInlineDv VARCHAR, "offset" INTEGER, sizeInBytes INTEGER, cardinality BIGINT)';

const ACTION_TYPES = {
  protocol:
    "STRUCT(minReaderVersion INTEGER, minWriterVersion INTEGER, readerFeatures VARCHAR[], writerFeatures VARCHAR[])",
  metaData: `STRUCT(id VARCHAR, name VARCHAR, description VARCHAR, format STRUCT(provider VARCHAR, options ${TEXT_MAP}),
    schemaString VARCHAR, partitionColumns VARCHAR[], configuration ${TEXT_MAP}, createdTime BIGINT)`,
  txn: "STRUCT(appId VARCHAR, version BIGINT, lastUpdated BIGINT)",
  add: `STRUCT(path VARCHAR, partitionValues ${TEXT_MAP}, size BIGINT, modificationTime BIGINT, dataChange BOOLEAN,
    stats VARCHAR, tags ${TEXT_MAP}, deletionVector ${VECTOR})`,
  remove: `STRUCT(path VARCHAR, deletionTimestamp BIGINT, dataChange BOOLEAN, deletionVector ${VECTOR})`,
};

export async function readLogCheckpoint(database: Database, parts: string[]): Promise<Action[]> {
  const columns = Object.entries(ACTION_TYPES).map(([name, sqlType]) => ({ name, alias: name, sqlType }));
  const rows = await database.run<{ action: string }>(render("read-checkpoint", { checkpoint: scan(parts, columns) }));
  return rows.map(({ action }) => JSON.parse(action, (_, value) => value ?? undefined));
}

export async function writeLogCheckpoint(database: Database, path: string, actions: Action[]): Promise<void> {
  const sql = render("write-checkpoint", { structure: literal(JSON.stringify(ACTION_TYPES)), path: literal(path) });
  await database.run(sql, { actions: listValue(actions.map((action) => JSON.stringify(action))) });
}
