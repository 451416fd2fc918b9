import { hashOf, repeatedAmong } from "../../model/values/text-hash.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Key } from "../schema/keys.js";
import { copyOf, type LazyCells, overlay } from "../schema/lazy-cells.js";
import type { Cells } from "../schema/schema.js";
import type { DisplacedRow } from "./displaced-rows.js";

/** The live row that has a key. */
export interface Occupant {
  cells: LazyCells;
  /** The position of the insert or snapshot row that made the row, unless the row has changed since. */
  insertedAt?: string;
  /** For a row that was loaded beside the stream: until this time, in microseconds, it may be ahead of the changes. */
  loadedBy?: number;
}

/** Two rows under one key. */
export interface Collision {
  occupant: Cells;
  change: TypedChange;
  /** The id of a column that tells the two apart. */
  column: number;
}

export interface RowIdentity {
  /** The ids of the columns that tell rows apart. */
  columns: number[];
  /** The columns are the key that the records name. If not, only two inserts at one position are surely two rows. */
  isNamed: boolean;
}

/**
 * Follows which row has each key through `changes`, which are in order, and yields each that puts another row there.
 * `earlier` are the rows that were displaced before `changes`. Returns the collisions that the rest of the last
 * transaction may still resolve. An update is yielded even if it may have changed the telling column itself, which
 * only its before image shows.
 */
export function* keyCollisions(
  changes: TypedChange[],
  occupants: Map<Key, Occupant>,
  identity: RowIdentity,
  earlier: Iterable<DisplacedRow>,
): Generator<Collision, Collision[]> {
  // A statement may move a row onto a key before it moves that key's row away.
  const displaced = new Map<Key, Collision>();
  const waiting = new Map([...earlier].map(({ key, xid }) => [key, xid]));
  for (const change of changes) {
    const { key, from, operation, snapshot, position } = change;
    if (operation === "truncate") {
      occupants.clear();
      displaced.clear();
      continue;
    }
    const vacated = operation === "delete" ? key : from;
    const wasWaiting = from !== undefined && waiting.get(from) === change.xid && waiting.delete(from);
    const moved =
      vacated === undefined || displaced.delete(vacated) || wasWaiting ? undefined : take(occupants, vacated);
    if (operation === "delete") continue;

    const occupant = occupants.get(key);
    const collision = occupant && collisionWith(occupant, change, identity);
    if (collision && from !== undefined) displaced.set(key, collision);
    else if (collision) yield collision;
    const isInsert = operation === "insert" && from === undefined;
    const under = isInsert ? undefined : from === undefined ? occupant : moved;
    occupants.set(key, {
      cells: under ? overlay(under.cells, change.cells) : change.cells,
      insertedAt: isInsert ? position : undefined,
      loadedBy: snapshot && position === undefined ? Number.POSITIVE_INFINITY : undefined,
    });
  }
  const last = changes.at(-1);
  for (const collision of displaced.values()) if (last && hasEnded(collision.change, last)) yield collision;
  return [...displaced.values()];
}

/** Without a key that the records name, only such inserts can collide. */
export function mayHaveInsertsAtOnePosition(changes: TypedChange[]): boolean {
  const inserts = changes.filter(({ operation, position }) => operation === "insert" && position !== undefined);
  return repeatedAmong(Float64Array.from(inserts, ({ position }) => hashOf(position as string))).size > 0;
}

function collisionWith(occupant: Occupant, change: TypedChange, identity: RowIdentity): Collision | undefined {
  const { operation, from, snapshot, position, time = 0 } = change;
  const cameTogether = operation === "insert" && from === undefined && !!position && position === occupant.insertedAt;
  // A snapshot's row replaces whatever an earlier time left on its key.
  if (!cameTogether && (snapshot || !identity.isNamed)) return undefined;
  if (occupant.loadedBy !== undefined && time <= occupant.loadedBy + CLOCK_SLACK_MICROS) return undefined;
  const [old, cells] = [copyOf(occupant.cells), copyOf(change.cells)];
  const column = identity.columns.find((id) => old[id] != null && cells[id] != null && old[id] !== cells[id]);
  return column === undefined ? undefined : { occupant: old, change, column };
}

/** Whether the transaction of `change` ended before `last`. If not, its rest may be in the next batch. */
function hasEnded(change: TypedChange, last: TypedChange): boolean {
  if (last.xid !== undefined) return last.xid !== change.xid;
  return last.commitNumber !== change.commitNumber || (last.commitNumber === undefined && last.time !== change.time);
}

function take(occupants: Map<Key, Occupant>, key: Key): Occupant | undefined {
  const occupant = occupants.get(key);
  occupants.delete(key);
  return occupant;
}
