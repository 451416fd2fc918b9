import { cellOf, type RawCell } from "../../model/raw-cell.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { Cells } from "./schema.js";

/** A row's cells by column id, as strings or still packed. */
export type LazyCells = Cells | PackedCells;

type RawCells = (RawCell | undefined)[];

/** A cell takes two numbers. For a slice they are its start and its end; otherwise the second is one of these. */
const NOT_PACKED = 0;
const NULL = -1;
const MICROS = -2;

const BLOCK_NUMBERS = 1 << 13;
let block = new Float64Array(0);
let used = 0;

/**
 * The cells of one image, as offsets into its bytes. They lie in a typed array that many rows share, so a row that waits
 * for its merge is one small object for the garbage collector, whatever its width.
 */
export class PackedCells {
  private readonly numbers: Float64Array;
  private readonly first: number;
  /** The cells that are not in `bytes`: those that had to be converted, or that came from another image. */
  private others: RawCells | undefined = undefined;

  /** There is room to pack the cells whose ids are below `width`. */
  constructor(
    private readonly bytes: Buffer | undefined,
    private readonly width: number,
  ) {
    if (used + 2 * width > block.length) [block, used] = [new Float64Array(Math.max(BLOCK_NUMBERS, 2 * width)), 0];
    this.numbers = block;
    this.first = used;
    used += 2 * width;
  }

  get length(): number {
    return Math.max(this.width, this.others?.length ?? 0);
  }

  has(id: number): boolean {
    return this.endOf(id) !== NOT_PACKED || this.others?.[id] !== undefined;
  }

  get(id: number): RawCell | undefined {
    const end = this.endOf(id);
    if (end === NOT_PACKED) return this.others?.[id];
    const start = this.numbers[this.first + 2 * id] as number;
    return end > 0 ? new TextSlice(this.bytes as Buffer, start | 0, end | 0) : end === MICROS ? start : null;
  }

  set(id: number, cell: RawCell | undefined): void {
    const fits = id < this.width;
    if (fits && cell === null) this.pack(id, 0, NULL);
    else if (fits && typeof cell === "number") this.pack(id, cell, MICROS);
    else if (fits && cell instanceof TextSlice && cell.bytes === this.bytes) this.pack(id, cell.start, cell.end);
    else {
      if (fits) this.pack(id, 0, NOT_PACKED);
      this.others ??= [];
      this.others[id] = cell;
    }
  }

  /** Gives these cells, with those of `under` where there are none. */
  over(under: LazyCells): PackedCells {
    let whole: PackedCells = this;
    for (let id = 0, { length } = under; id < length; id++) {
      const cell = this.has(id) ? undefined : Array.isArray(under) ? under[id] : under.get(id);
      if (cell === undefined) continue;
      if (whole === this) whole = this.copy();
      whole.set(id, cell);
    }
    return whole;
  }

  private copy(): PackedCells {
    const copy = new PackedCells(this.bytes, this.width);
    for (let at = 0; at < 2 * this.width; at++) copy.numbers[copy.first + at] = this.numbers[this.first + at] as number;
    copy.others = this.others?.slice();
    return copy;
  }

  private endOf(id: number): number {
    return id < this.width ? (this.numbers[this.first + 2 * id + 1] as number) : NOT_PACKED;
  }

  private pack(id: number, start: number, end: number): void {
    this.numbers[this.first + 2 * id] = start;
    this.numbers[this.first + 2 * id + 1] = end;
  }
}

/** A copy of the cells as strings, which keeps none of the input in memory. */
export function copyOf(lazy: LazyCells): Cells {
  if (Array.isArray(lazy)) return lazy.slice();
  const cells: Cells = new Array(lazy.length);
  for (let id = 0; id < cells.length; id++) if (lazy.has(id)) cells[id] = cellOf(lazy.get(id));
  return cells;
}

/** Gives `over`, with the cells of `under` where it has none. */
export function overlay(under: LazyCells, over: LazyCells): LazyCells {
  if (!Array.isArray(over)) return over.over(under);
  const cells = copyOf(under);
  for (let id = 0; id < over.length; id++) if (over[id] !== undefined) cells[id] = over[id];
  return cells;
}
