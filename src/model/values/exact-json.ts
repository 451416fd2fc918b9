import { ExactNumber, type Value, type ValueObject } from "./value.js";

export const MAX_DEPTH = 256;

/** Well-formed JSON that cannot become a `Value`. Unlike other `SyntaxError`s, its message quotes no value. */
export class RefusedJsonError extends SyntaxError {}

/** `JSON.parse` that keeps every number's text. Throws a `SyntaxError` for text that is not JSON. */
export function parseExact(text: string): Value {
  const cursor = new Cursor(text);
  const value = cursor.restore(JSON.parse(text), 0);
  return cursor.keptInStep() ? value : parseByIndex(text);
}

/** The inverse of `parseExact`, without white space. */
export function stringifyExact(value: Value): string {
  if (typeof value === "string") return NEEDS_ESCAPE.test(value) ? JSON.stringify(value) : `"${value}"`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringifyExact).join(",")}]`;
  // `join` makes one flat string. The chains that `+` makes would each be dozens of objects to keep with the batch.
  const parts: string[] = [];
  for (const name in value) {
    const label = labelOf(name);
    parts.push(parts.length === 0 ? label.first : label.later, stringifyExact(value[name] as Value));
  }
  parts.push(parts.length === 0 ? "{}" : "}");
  return parts.join("");
}

/** The value that prints as `text`, which must be a JSON number. */
export function exactNumber(text: string): number | ExactNumber {
  const number = Number(text);
  return String(number) === text ? number : new ExactNumber(text);
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what JSON escapes
const NEEDS_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;
const MAX_LABELS = 20_000;
const labels = new Map<string, { first: string; later: string }>();

/** A member's name with the punctuation around it. Kept, since every row repeats the names of its columns. */
function labelOf(name: string): { first: string; later: string } {
  let label = labels.get(name);
  if (label) return label;
  const quoted = JSON.stringify(name);
  label = { first: ["{", quoted, ":"].join(""), later: [",", quoted, ":"].join("") };
  if (labels.size >= MAX_LABELS) labels.clear();
  if (name.length <= 256) labels.set(name, label);
  return label;
}

const SPACE = 0x20;
const QUOTE = 0x22;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const BACKSLASH = 0x5c;

/** A double prints back any number of this many digits. */
const SAFE_DIGITS = 15;

/**
 * Follows the text along the value that `JSON.parse` made of it, to read each number again. It jumps over strings
 * by their known length, so it looks at few characters. It loses step where an object's members are not those of
 * the text in the same order: when a name repeats, or is a whole number, which JavaScript moves to the front.
 */
class Cursor {
  private at = 0;
  private lost = false;
  private nextBackslash: number;

  constructor(private readonly text: string) {
    this.nextBackslash = this.backslashFrom(0);
  }

  keptInStep(): boolean {
    return !this.lost && (this.at === this.text.length || this.text.slice(this.at).trim() === "");
  }

  restore(value: Value, depth: number): Value {
    if (typeof value === "string") this.skipString(value);
    else if (typeof value === "number") return this.readNumber(value);
    else if (value === null) this.skip(0x6e, "null".length);
    else if (value === true) this.skip(0x74, "true".length);
    else if (value === false) this.skip(0x66, "false".length);
    else if (depth >= MAX_DEPTH) throw tooDeep();
    else if (Array.isArray(value)) this.restoreItems(value, depth + 1);
    else this.restoreMembers(value as ValueObject, depth + 1);
    return value;
  }

  private restoreItems(items: Value[], depth: number): void {
    this.skip(0x5b /* [ */, 1);
    for (let index = 0; index < items.length && !this.lost; index++) {
      if (index > 0) this.skip(0x2c /* , */, 1);
      items[index] = this.restore(items[index] as Value, depth);
    }
    this.skip(0x5d /* ] */, 1);
  }

  private restoreMembers(object: ValueObject, depth: number): void {
    this.skip(0x7b /* { */, 1);
    let first = true;
    for (const name in object) {
      if (!first) this.skip(0x2c /* , */, 1);
      else if (isDigit(name.charCodeAt(0))) this.lost = true;
      if (this.lost) return;
      first = false;
      this.skipString(name);
      this.skip(0x3a /* : */, 1);
      const member = object[name] as Value;
      if (typeof member === "string") this.skipString(member);
      else {
        const restored = this.restore(member, depth);
        if (restored !== member) object[name] = restored;
      }
    }
    this.skip(0x7d /* } */, 1);
  }

  /** Moves past a token of a known first character and length. */
  private skip(first: number, length: number): void {
    if (this.text.charCodeAt(this.at) !== first && this.skipSpace() !== first) this.lost = true;
    this.at += length;
  }

  private skipSpace(): number {
    while (this.text.charCodeAt(this.at) <= SPACE) this.at++;
    return this.text.charCodeAt(this.at);
  }

  private skipString(value: string): void {
    this.skip(QUOTE, 1);
    const end = this.at + value.length;
    if (end < this.nextBackslash) {
      if (this.text.charCodeAt(end) !== QUOTE) this.lost = true;
      this.at = end + 1;
    } else {
      this.at = stringEnd(this.text, this.at);
      this.nextBackslash = this.backslashFrom(this.at);
    }
  }

  private backslashFrom(start: number): number {
    const index = this.text.indexOf("\\", start);
    return index < 0 ? this.text.length : index;
  }

  private readNumber(value: number): Value {
    const { text } = this;
    const first = this.skipSpace();
    if (first !== MINUS && !isDigit(first)) this.lost = true;
    const start = this.at;
    const wholeEnd = digitsEnd(text, start + 1);
    const fractionEnd = text.charCodeAt(wholeEnd) === POINT ? digitsEnd(text, wholeEnd + 1) : wholeEnd;
    const end = isExponent(text.charCodeAt(fractionEnd)) ? digitsEnd(text, fractionEnd + 2) : fractionEnd;
    this.at = end;
    if (fractionEnd > wholeEnd && text.charCodeAt(fractionEnd - 1) === ZERO) {
      return new ExactNumber(text.slice(start, end));
    }
    // JavaScript prints -0 as 0, and what is below a millionth with an exponent.
    const printsBack =
      end === fractionEnd && end - start <= SAFE_DIGITS && (end === start + 1 || Math.abs(value) >= 1e-6);
    return printsBack ? value : exactNumber(text.slice(start, end));
  }
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}

function isExponent(code: number): boolean {
  return code === 0x45 || code === 0x65;
}

function digitsEnd(text: string, start: number): number {
  let at = start;
  while (isDigit(text.charCodeAt(at))) at++;
  return at;
}

/** The index after the quote that closes the string whose content begins at `start`. */
export function stringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let escapes = 0;
    while (text.charCodeAt(quote - escapes - 1) === BACKSLASH) escapes++;
    if (escapes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** The slow parser, for any order of members: replaces every number by its index, parses, and looks the numbers up. */
function parseByIndex(text: string): Value {
  const numbers: Value[] = [];
  const open: Set<string>[] = [];
  const tokens = /["{}:]|-?\d[\d.eE+-]*/g;
  let indexed = "";
  let copied = 0;
  let lastString = "";
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    if (token === '"') {
      tokens.lastIndex = stringEnd(text, tokens.lastIndex);
      lastString = text.slice(match.index, tokens.lastIndex);
    } else if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (token === ":") addName(open.at(-1) as Set<string>, JSON.parse(lastString));
    else {
      indexed += text.slice(copied, match.index) + (numbers.push(exactNumber(token)) - 1);
      copied = tokens.lastIndex;
    }
  }
  return lookUpNumbers(JSON.parse(indexed + text.slice(copied)), numbers, 0);
}

function addName(names: Set<string>, name: string): void {
  if (names.has(name))
    throw new RefusedJsonError(`the name ${JSON.stringify(name.slice(0, 128))} occurs twice in one object`);
  names.add(name);
}

function lookUpNumbers(value: Value, numbers: Value[], depth: number): Value {
  if (typeof value === "number") return numbers[value] as Value;
  if (typeof value !== "object" || value === null) return value;
  if (depth >= MAX_DEPTH) throw tooDeep();
  if (Array.isArray(value)) return value.map((item) => lookUpNumbers(item, numbers, depth + 1));
  const object = value as ValueObject;
  for (const name in object) object[name] = lookUpNumbers(object[name] as Value, numbers, depth + 1);
  return object;
}

function tooDeep(): RefusedJsonError {
  return new RefusedJsonError(`it is nested more than ${MAX_DEPTH} levels deep`);
}
