import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Row, SourceType } from "./database.js";
import type { Round } from "./round.js";
import type { Variant } from "./variant.js";

export type Mode = "mirror" | "soft-delete" | "history" | "append";

export type CapturedColumn = { name: string; formerNames?: string[] } & Pick<
  SourceType,
  "sql" | "family" | "exceedsDelta" | "declared"
>;

/** A source table at the end of a workload. */
export interface CapturedTable {
  name: string;
  mode: Mode;
  keys: string[];
  columns: CapturedColumn[];
  /** Every column that the table ever had, under each of its names. */
  everyColumn: CapturedColumn[];
  rows: Row[];
  /** Of an append table: rows that no delete was sent for, as they were truncated or a new snapshot began. */
  retiredRows: Row[];
  /** The ALTERs of columns that were added with an `unknownDefault`. A snapshot of the table then ends the records. */
  doubtfulClauses: string[];
  /** How many rows were inserted, updated or read by a snapshot, if that is known. */
  writes?: number;
  /** The names that its excluded column has had. That column is not among the others. */
  excluded?: string[];
  /** The records cannot give its rows. Until it is compared with the database, it may differ if `status` says so. */
  isDoubtful?: boolean;
  /** Not even a sign of that is in the records. */
  isChangedUnseen?: boolean;
  /** Its rows after changes that were made when the connector had stopped for good. */
  laterRows?: Row[];
}

/** A record as the JsonConverter writes it. */
export interface Message {
  key: string;
  value: string;
  /** The value after `ExtractNewRecordState`. Empty if that drops the record. */
  unwrapped: string;
}

/** All that is needed to run a seed again without its database. */
export interface Capture {
  seed: number;
  round: Round;
  variant: Variant;
  schema: string;
  tables: CapturedTable[];
  /** The other tables that the map takes, which do not exist in the end. */
  formerTables?: string[];
  /** The changes of a column's type that are counted. */
  alterations: string[];
  /** What the connector sent. */
  records: Message[];
  /** What was done to the database and the connector, for people to read. */
  script: string[];
}

export function saveCapture(folder: string, { records, script, ...rest }: Capture): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "source.json"), JSON.stringify(rest, null, 1));
  for (const [name, part] of [
    ["records", "value"],
    ["keys", "key"],
    ["unwrapped", "unwrapped"],
  ] as const)
    writeFileSync(join(folder, `${name}.jsonl`), records.map((record) => record[part]).join("\n"));
  writeFileSync(join(folder, "script.sql"), script.join("\n"));
}

export function readCapture(folder: string): Capture {
  const read = (name: string): string => readFileSync(join(folder, name), "utf8");
  const lines = (name: string): string[] => read(name).split("\n");
  const [keys, unwrapped] = [lines("keys.jsonl"), lines("unwrapped.jsonl")];
  const records = lines("records.jsonl").map((value, at) => ({ value, key: keys[at], unwrapped: unwrapped[at] }));
  return { ...JSON.parse(read("source.json")), records, script: lines("script.sql") };
}
