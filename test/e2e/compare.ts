import { expect } from "vitest";
import type { Stagemerge } from "../../src/index.js";
import { compareRanks } from "../../src/model/rank.js";
import type { SourceRecord } from "../../src/model/source.js";
import { rowsOf } from "../support/lab.js";
import type { Postgres } from "../support/postgres.js";

/** What an `append` table has beside the source's columns. */
const ADDED = ["optype", "scn", "rsn"];

/** Compares every cell of every row, and returns the number of rows. */
export async function expectEqualTables(postgres: Postgres, table: string, stagemerge: Stagemerge, target: string) {
  const columns = await postgres.query<{ name: string; type: string }>(
    "SELECT column_name AS name, data_type AS type FROM information_schema.columns WHERE table_name = $1",
    [table],
  );
  const cells = columns.map(({ name, type }) => `${asCell(name, type)} AS ${name}`);
  const source = await postgres.query(`SELECT ${cells.join(", ")} FROM ${table}`);
  const line = (row: object) =>
    JSON.stringify(
      Object.entries(row)
        .filter(([name]) => !ADDED.includes(name))
        .sort(),
    );
  const [wanted, found] = [source.map(line), (await rowsOf(stagemerge, target)).map(line)];
  expect({ target, missing: surplus(wanted, found), extra: surplus(found, wanted) }).toEqual({
    target,
    missing: [],
    extra: [],
  });
  return source.length;
}

function asCell(column: string, type: string): string {
  if (type.startsWith("timestamp")) return `to_char(${column}, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;
  if (type === "numeric") return `trim_scale(${column})::text`;
  // A cast would take the padding off.
  return type === "character" ? column : `${column}::text`;
}

/** The first few lines that are in `lines` more often than in `others`. */
function surplus(lines: string[], others: string[]): string[] {
  const counts = new Map<string, number>();
  for (const line of others) counts.set(line, (counts.get(line) ?? 0) + 1);
  return lines.filter((line) => (counts.set(line, (counts.get(line) ?? 0) - 1).get(line) as number) < 0).slice(0, 3);
}

/** Checks the positions of the branch's updates against the count that they keep themselves. */
export function expectTrueOrder(records: SourceRecord[]) {
  const updates = records.flatMap(({ changes }) => changes).filter(({ operation }) => operation === "update");
  const versionAt = new Map(updates.map(({ position, after }) => [position?.text as string, after?.version]));
  const versions = [...versionAt.keys()].sort(compareRanks).map((position) => versionAt.get(position));
  // An update that was sent again under another position would be here twice.
  expect(versions).toEqual(versions.map((_, index) => index + 1));
  return { updates: versions.length, sentAgain: updates.length - versions.length };
}

/** Makes sure that the run did have a change that was written before the snapshot and committed after it. */
export function expectStraddler(records: SourceRecord[]): void {
  const sources = records.map(({ text }) => JSON.parse(text).payload.source);
  const [snapshot, change] = [sources[0], sources.at(-1)];
  expect(change.sequence).toMatch(/^\[null,/);
  expect(change.lsn).toBeLessThan(snapshot.lsn);
}
