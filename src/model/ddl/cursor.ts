import type { Dialect } from "../change.js";
import { Unsupported } from "./parsed-ddl.js";
import { is, nest, type Token, tokenize } from "./tokens.js";

/** Reads tokens from left to right. A phrase is upper-case keywords with spaces between, such as `LOB (...)`. */
export class Cursor {
  private index = 0;

  constructor(
    private readonly tokens: Token[],
    readonly dialect: Dialect,
  ) {}

  get done(): boolean {
    return this.index >= this.tokens.length;
  }

  peek(): Token | undefined {
    return this.tokens[this.index];
  }

  next(): Token | undefined {
    return this.tokens[this.index++];
  }

  /** Whether one of the phrases comes next. */
  sees(...phrases: string[]): boolean {
    return this.phraseAt(this.index, phrases) !== undefined;
  }

  /** Whether one of the phrases is still to come, outside parentheses. */
  has(...phrases: string[]): boolean {
    return this.tokens.some((_, index) => index >= this.index && this.phraseAt(index, phrases));
  }

  /** Consumes the first of the phrases that comes next, and returns it. */
  take(...phrases: string[]): string | undefined {
    const phrase = this.phraseAt(this.index, phrases);
    if (phrase) this.index += phrase.split(" ").length;
    return phrase;
  }

  /** Skips to the end of the phrase. If it never comes, skips everything and returns false. */
  skipPast(phrase: string): boolean {
    for (; !this.done; this.index++) if (this.take(phrase)) return true;
    return false;
  }

  /** Consumes the parentheses that come next, if any do, and returns what is in them. */
  group(): Cursor | undefined {
    const children = this.peek()?.children;
    if (!children) return undefined;
    this.index++;
    return new Cursor(children, this.dialect);
  }

  string(): string | undefined {
    return this.peek()?.kind === "string" ? this.next()?.text : undefined;
  }

  seesName(): boolean {
    return this.peek()?.kind === "word" || this.peek()?.kind === "quoted";
  }

  /** A name, in the letter case in which the database keeps it. */
  name(): string {
    if (!this.seesName()) throw this.notUnderstood();
    const token = this.next() as Token;
    if (token.kind === "quoted") return token.text;
    if (this.dialect === "oracle") return token.text.toUpperCase();
    return this.dialect === "postgresql" ? token.text.toLowerCase() : token.text;
  }

  qualifiedName(): string[] {
    const parts = [this.name()];
    while (this.take(".")) parts.push(this.name());
    return parts;
  }

  /** The remaining tokens, split at commas. */
  items(): Cursor[] {
    return this.splitBefore(",").map((item) => {
      item.take(",");
      return item;
    });
  }

  /** The remaining tokens, split so that each of the phrases begins a piece. */
  splitBefore(...phrases: string[]): Cursor[] {
    const pieces: Token[][] = [[]];
    this.tokens.slice(this.index).forEach((token, offset) => {
      if (offset > 0 && this.phraseAt(this.index + offset, phrases)) pieces.push([]);
      pieces.at(-1)?.push(token);
    });
    return pieces.map((piece) => new Cursor(piece, this.dialect));
  }

  expectEnd(): void {
    if (!this.done) throw this.notUnderstood();
  }

  notUnderstood(): Unsupported {
    if (this.done) return new Unsupported("it ends too early");
    const words = this.tokens.slice(this.index, this.index + 3).map(({ text }) => text.slice(0, 30));
    return new Unsupported(`it is not understood from "${words.join(" ")}" on`);
  }

  private phraseAt(index: number, phrases: string[]): string | undefined {
    return phrases.find((phrase) => phrase.split(" ").every((word, offset) => is(this.tokens[index + offset], word)));
  }
}

export function cursorOver(text: string, dialect: Dialect): Cursor {
  return new Cursor(nest([...tokenize(text, dialect)]), dialect);
}

/** A list of phrases, written with commas between them. */
export function phrases(list: string): string[] {
  return list.split(",").map((phrase) => phrase.trim());
}
