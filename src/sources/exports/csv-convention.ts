import { csvError } from "./csv-file.js";
import type { Meanings } from "./csv-spellings.js";

/** A way of writing, such as the decimal mark, that one value may leave open while another in the file settles it. */
export class Convention<Name extends string> {
  /** For each convention, the first value that fits no other. */
  private readonly evidence = new Map<Name, string>();
  private ambiguous: { where: string; meanings: string[]; usual?: Name } | undefined;

  constructor(
    private readonly given: Name | undefined,
    /** How the user can state the convention. */
    private readonly fix: string,
  ) {}

  /**
   * Picks the value's meaning, or undefined if it has none. Until `settle` has passed, the choice may be wrong. `usual`
   * is the convention that applies unless another value in the file contradicts it.
   */
  choose(meanings: Meanings<Name>, where: () => string, usual?: Name): string | undefined {
    if (this.given) return meanings[this.given];
    const valid = (Object.keys(meanings) as Name[]).filter((name) => meanings[name] !== undefined);
    const [first, second] = valid as [Name, Name?];
    if (valid.length === 1 && !this.evidence.has(first)) this.evidence.set(first, where());
    if (!second || meanings[first] === meanings[second]) return meanings[first];
    if (!this.ambiguous || (this.ambiguous.usual && !usual))
      this.ambiguous = { where: where(), meanings: Object.values(meanings) as string[], usual };
    const [shown = usual ?? first] = this.evidence.keys();
    return meanings[shown];
  }

  /** Throws if a value is still ambiguous. Call this once every value has been seen. */
  settle(): void {
    const [one, other] = this.evidence.values();
    if (!this.ambiguous || (!other && (one || this.ambiguous.usual))) return;
    const conflict = other ? `, and the file has both spellings (${one}; ${other})` : "";
    throw csvError(this.ambiguous.where, `it may mean ${this.ambiguous.meanings.join(" or ")}${conflict}`, this.fix);
  }
}
