import assert from "node:assert/strict";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Cell } from "../../src/model/column.js";
import type { CopyServer } from "../measures/copies.js";
import { secondsOf } from "./contender.js";
import { startOwnPostgres } from "./postgres.js";

/** The peer is one COPY of text that is ready in memory, into an empty table with the copy's columns and key. */
export async function startPostgresForCopy(): Promise<CopyServer> {
  const { url, stop } = await startOwnPostgres();
  const client = new pg.Client(url);
  await client.connect();
  return {
    copyTo: async () => ({ url }),
    peer: "a bare COPY",
    async writeBare(schema, columns, rows) {
      const chunks = await copyText(rows);
      await client.query(`CREATE TABLE bare (LIKE ${schema}.orders_0 INCLUDING ALL)`);
      const stream = client.query(copyStreams.from(`COPY bare (${columns.map(({ name }) => name)}) FROM STDIN`));
      const seconds = await secondsOf(() => pipeline(chunks, stream));
      assert(stream.rowCount > 0, "the peer should have had rows");
      await client.query("DROP TABLE bare");
      return seconds;
    },
    exportCsv(schema, columns, file) {
      const rows = client.query(copyStreams.to(`COPY ${schema}.orders_0 (${columns}) TO STDOUT (FORMAT csv)`));
      return pipeline(rows, createWriteStream(file));
    },
    stop: () => client.end().then(stop),
  };
}

/** The workload has no text that COPY would need escaped. */
async function copyText(rows: AsyncIterable<Cell[]>): Promise<Buffer[]> {
  const chunks: Buffer[] = [];
  const lines: string[] = [];
  const flush = (): number => chunks.push(Buffer.from(lines.splice(0).join("")));
  for await (const row of rows) if (lines.push(`${row.map((cell) => cell ?? "\\N").join("\t")}\n`) === 2000) flush();
  flush();
  return chunks;
}
