import { csvFault } from "./csv-file.js";
import type { Readings } from "./csv-spellings.js";

/** A way of writing, such as the decimal mark, that one value may leave open while another in the file settles it. */
export class Convention<Name extends string> {
  /** For each convention, the first value that fits no other. */
  private readonly evidence = new Map<Name, string>();
  private open: { where: string; meanings: string[]; usual?: Name } | undefined;

  constructor(
    private readonly given: Name | undefined,
    /** How the user says which it is. */
    private readonly fix: string,
  ) {}

  /**
   * Undefined if the value is valid under no convention. Until `settle` has passed, the answer may be the wrong one.
   * `usual` holds for this value unless another in the file says otherwise.
   */
  choose(readings: Readings<Name>, where: () => string, usual?: Name): string | undefined {
    if (this.given) return readings[this.given];
    const valid = (Object.keys(readings) as Name[]).filter((name) => readings[name] !== undefined);
    const [first, second] = valid as [Name, Name?];
    if (valid.length === 1 && !this.evidence.has(first)) this.evidence.set(first, where());
    if (!second || readings[first] === readings[second]) return readings[first];
    if (!this.open || (this.open.usual && !usual))
      this.open = { where: where(), meanings: Object.values(readings) as string[], usual };
    const [shown = usual ?? first] = this.evidence.keys();
    return readings[shown];
  }

  /** Call it once every value has been seen. */
  settle(): void {
    const [one, other] = this.evidence.values();
    if (!this.open || (!other && (one || this.open.usual))) return;
    const conflict = other ? `, and the file has both spellings (${one}; ${other})` : "";
    throw csvFault(this.open.where, `it may mean ${this.open.meanings.join(" or ")}${conflict}`, this.fix);
  }
}
