/** Compiling a pattern costs about as much as reading this many records without it. */
const FIRST_MISSES = 256;

/** V8 refuses, or takes seconds to compile, regular expressions that are much larger. */
const MOST_COLUMNS = 300;
const MOST_LITERAL_TEXT = 16_000;

/**
 * Learns a regular expression that reads records of one layout faster than parsing does. Compiling is costly, so
 * it makes a pattern only after enough records have missed one, and then ever more rarely while they keep missing.
 */
export class Learner<Pattern, Sample> {
  pattern: Pattern | undefined;
  private widest: { sample: Sample; columns: number } | undefined;
  private misses = 0;

  constructor(
    private readonly make: (sample: Sample) => Pattern | undefined,
    private dueAt = FIRST_MISSES,
  ) {}

  /** Counts a record that the pattern missed. The widest is the sample, as a partial image has only some columns. */
  missed(columns: number, sample: () => Sample): void {
    if (columns <= MOST_COLUMNS && columns > (this.widest?.columns ?? 0)) this.widest = { sample: sample(), columns };
    if (++this.misses < this.dueAt || !this.widest) return;
    this.pattern = this.make(this.widest.sample);
    this.widest = undefined;
    this.dueAt *= 2;
  }
}

/** Whether a pattern can spell out these names and values. */
export function fitsInPattern(literals: string[]): boolean {
  return JSON.stringify(literals).length <= MOST_LITERAL_TEXT;
}
