// Advisory locks, which last until their transaction ends, and exist before their tables do.
import { sha256 } from "../../../model/digest.js";
import { quoted } from "../../../model/sql-template.js";
import { describe } from "./catalog.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import type { PgName } from "./table.js";

/** Sets these locks apart from other programs'. It is "stmg" in ASCII. */
const SPACE = 0x73746d67;

/** False if another worker is writing the table. */
export async function lockTable(session: Session, name: PgName): Promise<boolean> {
  const lock = { space: SPACE, id: idOf(name.sql) };
  const [row] = await session.run(statement("lock", lock));
  if (row?.[0] === "t") return true;
  await session.run(statement("end-frozen-writer", { ...lock, silenceMs: session.silenceMs }));
  return false;
}

/** Creates the schema and its table of marks. IF NOT EXISTS alone would fail in a race. */
export async function createMarks(session: Session, name: PgName): Promise<void> {
  await session.run(`SELECT pg_advisory_xact_lock(${SPACE}, ${idOf(name.marks)})`);
  const { hasSchema, hasMarks } = await describe(session, name);
  if (!hasSchema) await session.run(`CREATE SCHEMA ${quoted(name.schema)}`);
  if (!hasMarks) await session.run(statement("create-marks", { marks: name.marks }));
}

function idOf(name: string): number {
  return Number.parseInt(sha256(name).slice(0, 8), 16) >>> 1;
}
