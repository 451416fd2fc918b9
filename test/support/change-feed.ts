import { expect } from "vitest";
import type { Cell } from "../../src/model/column.js";

/** A row of a change data feed: the table's cells, then `_change_type` and `_commit_version`. */
export type FeedRow = Cell[];

export function inOrder(rows: Cell[][]): Cell[][] {
  return rows
    .map((row) => JSON.stringify(row))
    .sort()
    .map((row) => JSON.parse(row));
}

/** The rows that one version's changes make of `rows`. A row that the feed takes away must be there. */
export function applyFeed(rows: Cell[][], feed: FeedRow[], version: number): Cell[][] {
  const cellsOf = (...types: string[]): string[] =>
    feed
      .filter((row) => row.at(-1) === String(version) && types.includes(row.at(-2) as string))
      .map((row) => JSON.stringify(row.slice(0, -2)));
  const result = rows.map((row) => JSON.stringify(row));
  for (const row of cellsOf("delete", "update_preimage")) {
    expect(result, `before version ${version}`).toContain(row);
    result.splice(result.indexOf(row), 1);
  }
  return inOrder([...result, ...cellsOf("insert", "update_postimage")].map((row) => JSON.parse(row)));
}
