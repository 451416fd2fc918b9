/** The source of the fixtures with an unfinished snapshot. */
import type { Postgres } from "../support/postgres.js";
import { sourceTable } from "./records.js";
import type { Mode, Row } from "./story.js";

export const SNAPSHOT_MODES: Mode[] = ["mirror", "append"];

/** Their keys are none of the story's, and sort otherwise as text than as numbers. */
export const SNAPSHOT_ROWS: Row[] = Array.from({ length: 40 }, (_, QTY) => ({ ID: 90 + QTY, NOTE: "loaded", QTY }));

export const SNAPSHOT_CSV = ["ID,NOTE,QTY", ...SNAPSHOT_ROWS.map((row) => Object.values(row).join(","))];

export async function createSourceTables(postgres: Postgres): Promise<void> {
  await postgres.query('CREATE SCHEMA "SHOP"');
  for (const table of SNAPSHOT_MODES.map((mode) => `"SHOP"."${sourceTable(mode)}"`)) {
    await postgres.query(`CREATE TABLE ${table} ("ID" bigint PRIMARY KEY, "NOTE" text, "QTY" int)`);
    await postgres.query(`INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, $1)`, [
      JSON.stringify(SNAPSHOT_ROWS),
    ]);
  }
}
