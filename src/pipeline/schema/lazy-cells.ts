import type { CheckedImage } from "./image-pattern.js";
import type { Cells } from "./schema.js";

/** A row's cells, or a full image that has been checked. An image that a later change replaces is never converted. */
export type LazyCells = Cells | CheckedImage;

export function copyOf(lazy: LazyCells): Cells {
  if (Array.isArray(lazy)) return lazy.slice();
  const cells: Cells = new Array(lazy.pattern.width);
  lazy.pattern.read(lazy.text, cells);
  return cells;
}

/** Gives `over`, with the cells of `under` where it has none. */
export function overlay(under: LazyCells, over: LazyCells): LazyCells {
  if (!Array.isArray(under) && !Array.isArray(over) && under.pattern === over.pattern) return over;
  const cells = copyOf(under);
  if (!Array.isArray(over)) over.pattern.read(over.text, cells);
  else for (let id = 0; id < over.length; id++) if (over[id] !== undefined) cells[id] = over[id];
  return cells;
}
