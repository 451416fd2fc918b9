// A connector's options decide how it spells some types, and a worker is not told them. So the table's own values decide.

import type { Cell } from "../../model/column.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { Spelling, Spellings } from "../../sources/database/stream-spellings/spelling.js";

/** Some of a column's cells in the table, and the values that the source has in the same rows. */
export interface Sample {
  cells: string[];
  values: Value[];
}

/** Fewer values than this may all have changed at the source by chance. */
const ENOUGH_TO_DISAGREE = 3;

/** How the stream spells one column of a table. */
export class ColumnSpelling {
  /** Whether values of the table could still show which spelling it has. */
  readonly wantsSample: boolean;
  /** The spellings that the sample leaves open, which must agree on a value for it to be written. */
  private readonly candidates: Spelling[];

  /** `toCell` converts a value as the table would. */
  constructor(
    private readonly spellings: Spellings,
    private readonly toCell: (value: Value) => Cell,
    { cells, values }: Sample = { cells: [], values: [] },
  ) {
    this.wantsSample = cells.length === 0 && (spellings.all.length > 1 || spellings.all.some(({ needs }) => needs));
    const agreeing = new Map(
      spellings.all.map((spelling) => {
        const spelled = new Set(values.map((value) => this.cellIn(spelling, value)));
        return [spelling, cells.filter((cell) => spelled.has(cell))];
      }),
    );
    const agreeingUnlike = (isOwn: (one: Spelling) => boolean | undefined): ((one: Spelling) => number) => {
      const own = new Set(spellings.all.filter(isOwn).flatMap((one) => agreeing.get(one) ?? []));
      return (one) => agreeing.get(one)?.filter((cell) => !own.has(cell)).length ?? 0;
    };
    const isKnownForm = cells.length === 0 || spellings.all.some(({ fits }) => cells.some(fits));
    // One row from the stream says more than a setting, and that more than many rows from an initial load.
    const best = bestBy(isKnownForm ? spellings.all : [], [
      agreeingUnlike((one) => one.isAsRead || one.isPresumed),
      agreeingUnlike((one) => one.isAsRead),
      (one) => Number(one.isNamed === true),
      (one) => agreeing.get(one)?.length ?? 0,
      (one) => cells.filter(one.fits).length,
    ]);
    const [first] = best;
    const agrees = first !== undefined && Boolean(agreeing.get(first)?.length);
    const disagrees = !agrees && Math.min(cells.length, values.length) >= ENOUGH_TO_DISAGREE;
    if (first && (!first.needs || (first.needs === "no disagreement" && !disagrees))) this.candidates = [first];
    else this.candidates = agrees || cells.length === 0 ? best : [];
  }

  /** The type that the stream's values would give a column that has none yet. */
  get type(): Spelling["type"] {
    return this.candidates[0]?.type;
  }

  /** Whether the table may have many rows in a spelling that was only presumed, and few in the stream's. */
  get mayBePresumed(): boolean {
    return this.spellings.all.some(({ isPresumed }) => isPresumed);
  }

  /** What the stream would send for a value of the source. Undefined if that is not sure. */
  spell(value: Value): Value | undefined {
    if (value === null) return null;
    const [first, ...others] = this.candidates.map((spelling) => spelling.spell(textOf(value)));
    return others.every((other) => other === first) ? first : undefined;
  }

  /** One text for all cells that mean the same. */
  meaning(cell: string): string {
    return this.spellings.meaning?.(cell) ?? cell;
  }

  /** Whether a cell is this value in any spelling, as a table may have rows from before its connector was changed. */
  matches(value: Value, cell: string): boolean {
    return this.spellings.all.some((spelling) => {
      const spelled = this.cellIn(spelling, value);
      return spelled !== undefined && this.meaning(spelled) === this.meaning(cell);
    });
  }

  /** Whether a cell that does not match the value thereby shows a difference, and not just an unknown spelling. */
  canJudge(value: Value, cell: string): boolean {
    return this.spellings.all.some((spelling) => spelling.fits(cell) && this.cellIn(spelling, value) !== undefined);
  }

  /** Whether a cell has the form of the spelling that was chosen. */
  fits(cell: string): boolean {
    return this.candidates[0]?.fits(cell) === true;
  }

  /** The source's text for a cell. Undefined if the cell is not surely in the spelling that was chosen. */
  read(cell: string): string | undefined {
    const [spelling] = this.candidates;
    // The sample may have had only rows from an initial load, and this cell be from the stream.
    if (!spelling?.fits(cell) || (spelling.isAsRead && this.readings(cell).length > 1)) return undefined;
    return spelling.read?.(cell);
  }

  /** The source's texts that a cell may stand for, in any spelling. */
  readings(cell: string): string[] {
    return [...new Set(this.spellings.all.flatMap(({ fits, read }) => (read && fits(cell) ? read(cell) : [])))];
  }

  private cellIn(spelling: Spelling, value: Value): string | undefined {
    const spelled = spelling.spell(textOf(value));
    return spelled === undefined ? undefined : (this.toCell(spelled) ?? undefined);
  }
}

function textOf(value: Value): string {
  return typeof value === "string" ? value : stringifyExact(value);
}

/** The items with the highest first score, of those the ones with the highest second, and so on. */
function bestBy<Item>(items: Item[], scores: ((item: Item) => number)[]): Item[] {
  return scores.reduce((left, score) => {
    const highest = Math.max(...left.map(score));
    return left.filter((item) => score(item) === highest);
  }, items);
}
