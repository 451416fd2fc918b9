// In `SET id = id + 1`, row 1 moves onto key 2 before row 2 moves away. Row 2 is then displaced: the table has no place
// for it, and a later key change of the same transaction needs its values.

import type { Cell } from "../../model/column.js";
import type { ChangeId } from "../../model/rank.js";
import type { Key } from "../schema/keys.js";
import { copyOf, type LazyCells } from "../schema/lazy-cells.js";

export interface DisplacedRow {
  /** The transaction that pushed the row off `key`. */
  xid: string;
  key: Key;
  cells: LazyCells;
  /** As in `NetRow`. */
  isStub?: boolean | "maybe";
  /**
   * The row that came onto the key was taken for this very row, and got values from it. Should this row move on after
   * all, that key change must be folded again.
   */
  lentValues?: boolean;
  /** Set if the two rows differ in the records' own key: the change that brought the other, and its value there. */
  collision?: ChangeId & { column: number; value: Cell };
}

/** The rows that are displaced at some point of a fold, by transaction and key. */
export class DisplacedRows {
  private readonly byTransaction = new Map<string | undefined, Map<Key, DisplacedRow>>();

  add(row: DisplacedRow): void {
    const rows = this.byTransaction.get(row.xid) ?? new Map();
    this.byTransaction.set(row.xid, rows.set(row.key, row));
  }

  get(xid: string | undefined, key: Key): DisplacedRow | undefined {
    return this.byTransaction.get(xid)?.get(key);
  }

  take(xid: string | undefined, key: Key): DisplacedRow | undefined {
    const row = this.get(xid, key);
    this.byTransaction.get(xid)?.delete(key);
    return row;
  }

  *[Symbol.iterator](): Iterator<DisplacedRow> {
    for (const rows of this.byTransaction.values()) yield* rows.values();
  }
}

/** Whether `occupant` has a value where `moved` has none and the key change's own `image` says nothing. */
export function fillsGaps(occupant: LazyCells, moved: LazyCells, image: LazyCells): boolean {
  const [own, sent] = [copyOf(moved), copyOf(image)];
  return copyOf(occupant).some((cell, id) => cell != null && own[id] == null && sent[id] === undefined);
}
