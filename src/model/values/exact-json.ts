// Turns scanned JSON into values in which no number has lost a digit, and those back into JSON.

import { JsonScanner, Kind, ROOT, type Token } from "./json-scanner.js";
import { equalsAscii, TextSlice, textBetween } from "./text-slice.js";
import { ExactNumber, type Value, type ValueObject } from "./value.js";

const MINUS = 0x2d;
const ZERO = 0x30;

/** The longest text that is remembered in case it comes again. */
const LONGEST_REMEMBERED = 64;

const shared = new JsonScanner();

/** `JSON.parse` that keeps every number's text. Throws a `SyntaxError` for text that is not JSON. */
export function parseExact(text: string): Value {
  shared.scanWhole(TextSlice.ofJson(text).bytes);
  return valueAt(shared, ROOT);
}

/** Parses a slice that is known to be one JSON value. */
export function parseSlice({ bytes, start }: TextSlice): Value {
  shared.scan(bytes, start);
  return valueAt(shared, ROOT);
}

/** The names in a slice that is known to be a JSON object. */
export function memberNames({ bytes, start }: TextSlice): string[] {
  shared.scan(bytes, start);
  const names: string[] = [];
  for (let token = ROOT + 1; token < shared.next(ROOT); token = shared.next(token))
    names.push(shared.nameOf(token).text);
  return names;
}

/** The value of a token of the last scan. */
export function valueAt(scanner: JsonScanner, token: Token): Value {
  switch (scanner.kind(token)) {
    case Kind.text:
      return textAt(scanner, token);
    case Kind.integer:
      return integerAt(scanner, token);
    case Kind.null:
      return null;
    case Kind.object: {
      const object: ValueObject = {};
      for (let member = token + 1, end = scanner.next(token); member < end; member = scanner.next(member))
        setMember(object, scanner.nameOf(member).text, valueAt(scanner, member));
      return object;
    }
    case Kind.array: {
      // An empty array would make room for 17 items at its first push.
      if (scanner.next(token) === token + 2) return [valueAt(scanner, token + 1)];
      const items: Value[] = [];
      for (let item = token + 1, end = scanner.next(token); item < end; item = scanner.next(item))
        items.push(valueAt(scanner, item));
      return items;
    }
    case Kind.escapedText:
      return JSON.parse(spellingAt(scanner, token));
    case Kind.true:
      return true;
    case Kind.false:
      return false;
    default:
      return exactNumber(spellingAt(scanner, token));
  }
}

function setMember(object: ValueObject, name: string, value: Value): void {
  if (name !== "__proto__") object[name] = value;
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
}

function spellingAt(scanner: JsonScanner, token: Token): string {
  return textBetween(scanner.bytes, scanner.start(token), scanner.end(token));
}

function textAt(scanner: JsonScanner, token: Token): string {
  const name = scanner.nameOf(token);
  const start = scanner.start(token) + 1;
  const end = scanner.end(token) - 1;
  if (equalsAscii(scanner.bytes, start, end, name.lastText)) return name.lastText;
  const text = textBetween(scanner.bytes, start, end);
  if (text.length <= LONGEST_REMEMBERED) name.lastText = text;
  return text;
}

function integerAt(scanner: JsonScanner, token: Token): Value {
  const { bytes } = scanner;
  const start = scanner.start(token);
  const end = scanner.end(token);
  const isNegative = bytes[start] === MINUS;
  let size = 0;
  for (let at = isNegative ? start + 1 : start; at < end; at++) size = size * 10 + ((bytes[at] as number) - ZERO);
  if (size > Number.MAX_SAFE_INTEGER || (isNegative && size === 0)) return exactNumber(spellingAt(scanner, token));
  return isNegative ? -size : size;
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

/** With up to 15 digits, such a number prints as it was written. Matching it is quicker than printing it. */
const PLAIN_NUMBER = /^-?[1-9]\d*(?:\.\d*[1-9])?$/;

/** The value that prints as `text`, which must be a JSON number. */
export function exactNumber(text: string): number | ExactNumber {
  const number = Number(text);
  return (text.length < 16 && PLAIN_NUMBER.test(text)) || String(number) === text ? number : new ExactNumber(text);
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
