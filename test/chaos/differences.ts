const OWN_COLUMN = /^(_cdc_.*|optype|scn|rsn)$/;

export type Row = Record<string, unknown>;

/** Reads all rows of a table, by the name that it has at the source. */
export type TableReader = (table: string) => Promise<Row[]>;

/** Says for each place and table how its rows differ from the source's. Twins count, and so does a column too many. */
export async function differences(
  tables: string[],
  source: TableReader,
  places: Record<string, TableReader>,
): Promise<string[]> {
  const found: string[] = [];
  for (const table of tables) {
    const wanted = (await source(table)).map(textOf);
    for (const [place, read] of Object.entries(places)) {
      const stored = (await read(table)).map(textOf);
      const [missing, extra] = [without(wanted, stored), without(stored, wanted)];
      if (missing.length + extra.length === 0) continue;
      const examples = [missing[0], extra[0]].map((row) => row?.slice(0, 300) ?? "none").join(" and ");
      found.push(`${table} in ${place}: ${missing.length} missing, ${extra.length} extra, such as ${examples}`);
    }
  }
  return found;
}

function textOf(row: Row): string {
  const cells = Object.entries(row).filter(([name]) => !OWN_COLUMN.test(name));
  return JSON.stringify(cells.map(([name, value]) => [name, cellOf(value)]).sort());
}

/** A decimal's trailing zeros are no part of its value. */
function cellOf(value: unknown): string | null {
  return value === null ? null : String(value).replace(/^(\d+)(?:\.0+|(\.\d+?)0+)$/, "$1$2");
}

function without(rows: string[], others: string[]): string[] {
  const counts = new Map<string, number>();
  for (const row of others) counts.set(row, (counts.get(row) ?? 0) + 1);
  return rows.filter((row) => {
    const count = counts.get(row) ?? 0;
    counts.set(row, count - 1);
    return count <= 0;
  });
}
