import assert from "node:assert/strict";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Cell } from "../../src/model/column.js";
import type { CopyServer } from "../measures/copies.js";
import { secondsOf } from "./contender.js";
import { startOwnPostgres } from "./postgres.js";

/**
 * The peer is one COPY of text that is ready in memory, into an empty table with the copy's columns. Like the copy, it
 * writes a fill frozen and builds the key afterwards, and has the key in place for a merge's rows.
 */
export async function startPostgresForCopy(): Promise<CopyServer> {
  const { url, stop } = await startOwnPostgres();
  const client = new pg.Client(url);
  await client.connect();
  return {
    copyTo: async () => ({ url }),
    peer: "a bare COPY",
    async writeBare(schema, columns, rows, isFill) {
      const chunks = await copyText(rows);
      const addKey = () => client.query("ALTER TABLE bare ADD PRIMARY KEY (id)");
      await client.query(`BEGIN; CREATE TABLE bare (LIKE ${schema}.orders_0)`);
      if (!isFill) await addKey();
      const copy = `COPY bare (${columns.map(({ name }) => name)}) FROM STDIN (FREEZE ${isFill})`;
      const stream = copyStreams.from(copy);
      const seconds = await secondsOf(async () => {
        await pipeline(chunks, client.query(stream));
        if (isFill) await addKey();
        await client.query("COMMIT");
      });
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
