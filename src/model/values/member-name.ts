const WORD = 4;

/**
 * The name of a member at one path of the JSON that a scanner has read, such as `source` and then `table`. Records
 * repeat their names in order, so each name remembers what followed it, and the scanner only has to confirm that.
 */
export class MemberName {
  /** The two names that last came next, the latest first. */
  next: MemberName | undefined = undefined;
  formerNext: MemberName | undefined = undefined;
  /** The number of the object in which it was last seen. Seeing it there again means a duplicate. */
  seenIn = 0;
  /** The last short text that was its value. Metadata repeats itself, and the string can then be used again. */
  lastText = "";
  /** The length of `"name":` in bytes. */
  readonly labelLength: number;
  /** That label as 32-bit words. The last one overlaps the one before it. */
  private readonly words: number[] = [];
  private inner: InnerNames | undefined = undefined;

  /** `id` is small, and no other name of the same scanner has it at the same time. */
  constructor(
    readonly text: string,
    readonly id: number,
  ) {
    const label = Buffer.from(`${JSON.stringify(text)}:`);
    // The empty name's label is shorter than a word, and so is never confirmed.
    this.labelLength = label.length < WORD ? 2 ** 30 : label.length;
    for (let at = 0; at < label.length && label.length >= WORD; at += WORD)
      this.words.push(label.readInt32LE(Math.min(at, label.length - WORD)));
  }

  /** The names in the objects that have been this member's value. */
  get members(): InnerNames {
    this.inner ??= { opening: new MemberName("", -1), byText: new Map() };
    return this.inner;
  }

  /** Whether its label stands at `at`. */
  isAt(view: DataView, at: number, length: number): boolean {
    const { words, labelLength } = this;
    if (labelLength > length - at) return false;
    const last = words.length - 1;
    for (let word = 0; word < last; word++) if (view.getInt32(at + word * WORD, true) !== words[word]) return false;
    return view.getInt32(at + labelLength - WORD, true) === words[last];
  }
}

export interface InnerNames {
  /** Stands for the opening brace, which the first name follows. */
  opening: MemberName;
  byText: Map<string, MemberName>;
}
