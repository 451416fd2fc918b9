import type { Cell } from "../../model/column.js";
import { defaultsSince } from "../schema/defaults.js";
import type { Cells, ShardDefault, TableSchema } from "../schema/schema.js";
import { shardOfRow } from "../schema/shard-column.js";

/** The defaults that the shards of a combined table have given to their rows since it had an earlier schema. */
export class LaterDefaults {
  private readonly columns: { id: number; byShard: Map<number, ShardDefault> }[];
  private readonly shardOf: (cells: Cells) => number;

  constructor(
    earlier: TableSchema,
    private readonly today: TableSchema,
  ) {
    this.shardOf = shardOfRow(today);
    this.columns = today.columns.flatMap((column) => {
      if (!column.shardDefaults) return [];
      const old = earlier.columns.find(({ id }) => id === column.id);
      return { id: column.id, byShard: defaultsSince(old, column) };
    });
  }

  /** Gives them to a row of that time. */
  fill(cells: Cells): Cells {
    for (const { id, byShard } of this.columns) {
      const given = byShard.get(this.shardOf(cells));
      if (given && (given.replaces || cells[id] == null)) cells[id] = given.fill;
    }
    return cells;
  }

  /** The keys that a row may have had then: a part that has its default today may have been NULL. */
  keysBefore(key: Cell[]): Cell[][] {
    if (this.columns.length === 0) return [key];
    const { keys } = this.today;
    const cells: Cells = [];
    for (const [part, id] of keys.entries()) cells[id] = key[part];
    const shard = this.shardOf(cells);
    const wasFilled = (id: number): boolean =>
      this.columns.some((column) => column.id === id && column.byShard.get(shard)?.fill === cells[id]);
    return keys.some(wasFilled) ? [key, keys.map((id) => (wasFilled(id) ? null : (cells[id] as Cell)))] : [key];
  }
}
