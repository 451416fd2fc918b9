import { parseExact, stringEnd } from "../../model/values/exact-json.js";
import { ExactNumber, type Value } from "../../model/values/value.js";

const QUOTE = 0x22;

/**
 * Goes through the columns of staged images. It can trust their form, valid JSON without white space, and it expects the
 * names of the last image again, so it is several times quicker than a parser and can stop at any column.
 */
export class ImageCursor {
  name = "";
  value: Value = null;
  private readonly expected: { name: string; label: string }[] = [];
  private text = "";
  private at = 0;
  private column = 0;
  private hasEscapes = false;

  open(image: string): void {
    this.text = image;
    this.at = 1;
    this.column = 0;
    this.hasEscapes = image.includes("\\");
  }

  /** Moves to the next column; false if there is none. */
  next(): boolean {
    if (this.at >= this.text.length - 1) return false;
    this.readName();
    const end = this.valueEnd();
    this.value = this.valueUpTo(end);
    this.at = end + 1;
    return true;
  }

  private readName(): void {
    let known = this.expected[this.column];
    if (!known || !this.text.startsWith(known.label, this.at)) {
      const name: string = JSON.parse(this.text.slice(this.at, stringEnd(this.text, this.at + 1)));
      known = { name, label: `${JSON.stringify(name)}:` };
      this.expected[this.column] = known;
    }
    this.name = known.name;
    this.at += known.label.length;
    this.column++;
  }

  private valueEnd(): number {
    const { text } = this;
    if (text.charCodeAt(this.at) === QUOTE)
      return this.hasEscapes ? stringEnd(text, this.at + 1) : text.indexOf('"', this.at + 1) + 1;
    let depth = 0;
    for (let at = this.at; at < text.length; at++) {
      const character = text[at];
      if (depth === 0 && (character === "," || character === "}")) return at;
      if (character === '"') at = stringEnd(text, at + 1) - 1;
      else if (character === "{" || character === "[") depth++;
      else if (character === "}" || character === "]") depth--;
    }
    return text.length;
  }

  private valueUpTo(end: number): Value {
    const { text, at } = this;
    const first = text[at] as string;
    if (first === '"') return this.hasEscapes ? JSON.parse(text.slice(at, end)) : text.slice(at + 1, end - 1);
    if (first === "n") return null;
    return first <= "9" ? new ExactNumber(text.slice(at, end)) : parseExact(text.slice(at, end));
  }
}
