import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { ROOT, scratchFolder } from "../cache.js";
import { literal, withDuckDb } from "../workload/duckdb.js";
import { Child } from "./child.js";
import type { Timing } from "./contender.js";

const JVM = ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"];

/** What makes it fastest, of what leaves the changes whole and in order. */
const TUNING = {
  "converter.schemas.enable": false,
  "tombstones.on.delete": false,
  "extended.headers.enabled": false,
  "max.batch.size": 32_768,
  "max.queue.size": 131_072,
  "poll.interval.ms": 5,
};

export interface Backlog {
  port: number;
  slot: string;
  publication: string;
  changes: number;
}

/** Debezium's embedded engine, in one JVM that stays warm. */
export interface Debezium {
  /** Writes the backlog to a file as JSON lines, and checks that the file has each change. */
  read(backlog: Backlog): Promise<Timing>;
  close(): Promise<void>;
}

export async function startDebezium(): Promise<Debezium> {
  const { classPath, hasMaven } = await import("../../test/support/maven.js");
  if (!hasMaven) throw new Error("This measure needs Maven and a JDK");
  const script = join(ROOT, "bench", "children", "with-debezium.java");
  const child = new Child<object, Timing>(["java", ...JVM, "-cp", await classPath("debezium")], script, {});
  return {
    async read({ port, slot, publication, changes }) {
      const folder = scratchFolder();
      const file = join(folder, "events.jsonl");
      const properties = {
        name: "bench",
        "topic.prefix": "bench",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.dbname": "postgres",
        "slot.name": slot,
        "publication.name": publication,
        "publication.autocreate.mode": "disabled",
        "schema.include.list": "shop",
        "snapshot.mode": "no_data",
        "offset.storage.file.filename": join(folder, "offsets"),
        ...TUNING,
      };
      const timing = await child.ask({ properties, file, changes });
      assert.equal(await countChanges(file), changes, "Debezium should have written each change");
      await rm(folder, { recursive: true });
      return timing;
    },
    close: () => child.close(),
  };
}

function countChanges(file: string): Promise<number> {
  const events = `read_json(${literal(file)}, columns = {op: 'VARCHAR', source: 'STRUCT(lsn BIGINT)'})`;
  const count = `SELECT count(DISTINCT source.lsn) FROM ${events} WHERE op IN ('c', 'u', 'd')`;
  return withDuckDb(async (db) => Number((await db.runAndReadAll(count)).getRows()[0]?.[0]));
}
