import type { Cell } from "./column.js";
import type { RewrittenColumn } from "./engine.js";

/** How an engine's SQL spells a column's cell, and the test of an old column for a text. */
interface Spelling {
  fill(cell: Cell): string;
  equals(column: string, text: string): string;
}

/** The SQL for a rewritten column with its `partFills`, given that for its `value` without them. */
export function withPartFills(value: string, { partFills }: RewrittenColumn, spelling: Spelling): string {
  if (!partFills) return value;
  const cases = partFills.map(({ fill, replaces, where }) => {
    const filled = replaces ? spelling.fill(fill) : `coalesce(${value}, ${spelling.fill(fill)})`;
    return `WHEN ${where ? spelling.equals(where.column, where.is) : "true"} THEN ${filled}`;
  });
  return `CASE ${cases.join(" ")} ELSE ${value} END`;
}
