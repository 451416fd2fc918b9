import { MODES } from "../../model/modes.js";
import { LOWEST_RANK } from "../../model/rank.js";
import type { StagedChange } from "../../model/staged-change.js";
import { fitsInPattern, Learner } from "../../model/values/learner.js";
import { ImagePattern } from "./image-pattern.js";
import type { SchemaColumn } from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";

/** A longer image could exhaust the stack of a regular expression. */
const LONGEST_IMAGE = 2 ** 16;

/**
 * Keeps the pattern by which most of a table's images can be read. A pattern stays right while values change the
 * schema, since they only ever widen it. It must be forgotten when a source's types or the key change, and it
 * serves no record from before a DDL.
 */
export class PatternCache {
  private learner = this.newLearner();

  constructor(
    private readonly builder: SchemaBuilder,
    private readonly timeZone: string,
  ) {}

  for(image: string, change: StagedChange): ImagePattern | undefined {
    const learned = this.learner.pattern;
    return learned?.isExport === isExport(change) && this.mayMatch(image, change) ? learned.pattern : undefined;
  }

  /** Counts an image that had to be read without a pattern, so that one may be made from it. */
  learn(image: string, columns: number, change: StagedChange): void {
    if (this.mayMatch(image, change)) this.learner.missed(columns, () => ({ image, change }));
  }

  forget(): void {
    this.learner = this.newLearner();
  }

  private mayMatch(image: string, change: StagedChange): boolean {
    return image.length <= LONGEST_IMAGE && this.builder.eventsAfter(change).length === 0;
  }

  private newLearner(): Learner<{ pattern: ImagePattern; isExport: boolean }, { image: string; change: StagedChange }> {
    return new Learner(({ image, change }) => {
      const { builder } = this;
      const names = Object.keys(JSON.parse(image));
      if (!fitsInPattern(names)) return undefined;
      const columns = names.flatMap((name): [string, SchemaColumn][] => {
        const column = builder.columnFor(name, change);
        return column && !column.lost ? [[name, column]] : [];
      });
      const { keys, nextId, mode } = builder.schema;
      const pattern = new ImagePattern(columns, MODES[mode].keyed ? keys : [], this.timeZone, nextId);
      return { pattern, isExport: isExport(change) };
    });
  }
}

/** An export's names find their columns by rules of their own. */
function isExport({ rank }: StagedChange): boolean {
  return rank === LOWEST_RANK;
}
