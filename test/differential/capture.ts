import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Row, SourceType } from "./database.js";
import type { Round } from "./round.js";

export type Mode = "mirror" | "soft-delete" | "history" | "append";

export type CapturedColumn = { name: string } & Pick<SourceType, "sql" | "family" | "exceedsDelta">;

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
  /** How many rows were inserted, updated or read by a snapshot. */
  writes: number;
}

/** All that is needed to run a seed again without its database. */
export interface Capture {
  seed: number;
  round: Round;
  schema: string;
  tables: CapturedTable[];
  /** What the connector sent, a line for each record. */
  records: string[];
  /** What was done to the database and the connector, for people to read. */
  script: string[];
}

export function saveCapture(folder: string, { records, script, ...rest }: Capture): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "source.json"), JSON.stringify(rest, null, 1));
  writeFileSync(join(folder, "records.jsonl"), records.join("\n"));
  writeFileSync(join(folder, "script.sql"), script.join("\n"));
}

export function readCapture(folder: string): Capture {
  const read = (name: string): string => readFileSync(join(folder, name), "utf8");
  const lines = (name: string): string[] => read(name).split("\n");
  return { ...JSON.parse(read("source.json")), records: lines("records.jsonl"), script: lines("script.sql") };
}
