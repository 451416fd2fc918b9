// The one reader of JSON. It checks the grammar and notes where each value lies, without making strings or objects.
// Its callers then turn only the values that they need into anything else.

import { type InnerNames, MemberName } from "./member-name.js";
import { textBetween } from "./text-slice.js";

export const MAX_DEPTH = 256;

/** Text that is not JSON. `at` is the first byte that cannot be right, or the text's length if it is only cut short. */
export class JsonSyntaxError extends SyntaxError {
  constructor(readonly at: number) {
    super(`The text is not valid JSON at its byte ${at + 1}`);
  }
}

/** JSON that cannot become a `Value`. The message quotes no value. */
export class RefusedJsonError extends SyntaxError {}

/** What a value is. A `text` has no escapes, an `integer` no point, and a `decimal` no exponent. */
export const Kind = {
  object: 0,
  array: 1,
  text: 2,
  escapedText: 3,
  integer: 4,
  decimal: 5,
  scientific: 6,
  true: 7,
  false: 8,
  null: 9,
} as const;

/** A value's place in the list that a scan makes. An object's or an array's values follow it. */
export type Token = number;

/** The token of the whole value that was scanned. */
export const ROOT: Token = 0;

/** Each token takes four numbers: its kind, its first byte, the byte after it, and the token after all that it holds. */
const TOKEN_SIZE = 4;
const FIRST_TOKENS = 1024;
const MOST_KEPT_TOKENS = 1 << 16;

/** JSON that has data for names would fill the memory, so all names are forgotten when they take this many bytes. */
const MOST_NAME_BYTES = 16 << 20;
const BYTES_PER_NAME = 400;

const [TAB, LINE_FEED, RETURN, SPACE, QUOTE] = [0x09, 0x0a, 0x0d, 0x20, 0x22];
const [PLUS, COMMA, MINUS, POINT, ZERO, NINE, COLON] = [0x2b, 0x2c, 0x2d, 0x2e, 0x30, 0x39, 0x3a];
const [OPEN_ARRAY, BACKSLASH, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5c, 0x5d, 0x7b, 0x7d];
const [LETTER_E, LETTER_F, LETTER_N, LETTER_T, LETTER_U, LOWER_CASE] = [0x65, 0x66, 0x6e, 0x74, 0x75, 0x20];
const SHORT_ESCAPES = new Set(Buffer.from('"\\/bfnrt'));

/** Scans one JSON value at a time. What it tells of the tokens holds until the next scan. */
export class JsonScanner {
  bytes: Buffer = Buffer.alloc(0);
  /** Whether the value has white space outside its strings. */
  hasSpace = false;
  /** Whether it has an escape of half a character, which UTF-8 cannot store. */
  hasLoneSurrogate = false;
  private view: DataView = new DataView(new ArrayBuffer(0));
  private tape = new Int32Array(FIRST_TOKENS * TOKEN_SIZE);
  private names: MemberName[] = [];
  private count = 0;
  private root = new MemberName("", -1);
  private nameCount = 0;
  private nameBytes = 0;
  private objectCount = 0;
  private mostMembers = 0;
  private hasEscape = false;
  /** The name that `readName` has read. */
  private name = this.root;

  /**
   * Scans the value that begins at `start`, and returns where it ends. The bytes must be valid UTF-8. With
   * `mostMembers`, it reads no more of the outermost object, and leaves the rest unchecked.
   */
  scan(bytes: Buffer, start: number, mostMembers = -1): number {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    if (this.count > MOST_KEPT_TOKENS || this.nameBytes > MOST_NAME_BYTES || this.objectCount > 2 ** 29) this.forget();
    this.count = 0;
    this.hasSpace = false;
    this.hasLoneSurrogate = false;
    this.mostMembers = mostMembers;
    return this.readValue(start, this.root, 0);
  }

  /** Scans a text that must be one value, with nothing around it but white space. */
  scanWhole(bytes: Buffer): void {
    const end = afterSpace(bytes, this.scan(bytes, afterSpace(bytes, 0)));
    if (end < bytes.length) throw new JsonSyntaxError(end);
  }

  kind(token: Token): number {
    return this.tape[token * TOKEN_SIZE] as number;
  }

  start(token: Token): number {
    return this.tape[token * TOKEN_SIZE + 1] as number;
  }

  end(token: Token): number {
    return this.tape[token * TOKEN_SIZE + 2] as number;
  }

  /** The token after this one and all that it holds. An object's members run from `object + 1` up to `next(object)`. */
  next(token: Token): Token {
    return this.tape[token * TOKEN_SIZE + 3] as number;
  }

  /** The name of an object's member. */
  nameOf(token: Token): MemberName {
    return this.names[token] as MemberName;
  }

  private forget(): void {
    this.tape = new Int32Array(FIRST_TOKENS * TOKEN_SIZE);
    this.names = [];
    this.root = new MemberName("", -1);
    this.nameCount = this.nameBytes = this.objectCount = 0;
  }

  private readValue(start: number, name: MemberName, depth: number): number {
    const token = this.count++;
    if (this.count * TOKEN_SIZE > this.tape.length) this.growTape();
    this.names[token] = name;
    const { bytes } = this;
    const first = byteAt(bytes, start);
    let kind: number;
    let end: number;
    if (first === QUOTE) {
      end = this.readText(start + 1);
      kind = this.hasEscape ? Kind.escapedText : Kind.text;
    } else if ((first >= ZERO && first <= NINE) || first === MINUS) {
      const digits = first === MINUS ? start + 1 : start;
      end = byteAt(bytes, digits) === ZERO ? digits + 1 : afterDigits(bytes, digits);
      kind = Kind.integer;
      if (byteAt(bytes, end) === POINT) {
        end = afterDigits(bytes, end + 1);
        kind = Kind.decimal;
      }
      if ((byteAt(bytes, end) | LOWER_CASE) === LETTER_E) {
        end = afterDigits(
          bytes,
          byteAt(bytes, end + 1) === PLUS || byteAt(bytes, end + 1) === MINUS ? end + 2 : end + 1,
        );
        kind = Kind.scientific;
      }
    } else if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      if (depth >= MAX_DEPTH) throw new RefusedJsonError(`it is nested more than ${MAX_DEPTH} levels deep`);
      kind = first === OPEN_OBJECT ? Kind.object : Kind.array;
      end = first === OPEN_OBJECT ? this.readMembers(start + 1, name, depth) : this.readItems(start + 1, name, depth);
    } else {
      kind = first === LETTER_N ? Kind.null : first === LETTER_F ? Kind.false : Kind.true;
      end = afterWord(bytes, start, first === LETTER_T ? "true" : first === LETTER_F ? "false" : "null");
    }
    const { tape } = this;
    const slot = token * TOKEN_SIZE;
    tape[slot] = kind;
    tape[slot + 1] = start;
    tape[slot + 2] = end;
    tape[slot + 3] = this.count;
    return end;
  }

  private growTape(): void {
    const longer = new Int32Array(this.tape.length * 2);
    longer.set(this.tape);
    this.tape = longer;
  }

  private readMembers(start: number, owner: MemberName, depth: number): number {
    const { bytes, view } = this;
    const { length } = bytes;
    const { members } = owner;
    const object = ++this.objectCount;
    let left = depth === 0 ? this.mostMembers : -1;
    let at = this.skipSpace(start);
    if (byteAt(bytes, at) === CLOSE_OBJECT) return at + 1;
    for (let previous = members.opening; ; ) {
      let name = previous.next;
      if (name?.isAt(view, at, length)) at += name.labelLength;
      else {
        at = this.readName(at, previous, members);
        name = this.name;
      }
      if (name.seenIn === object)
        throw new RefusedJsonError(`the name ${JSON.stringify(name.text.slice(0, 128))} occurs twice in one object`);
      name.seenIn = object;
      previous = name;
      at = this.skipSpace(this.readValue(this.skipSpace(at), name, depth + 1));
      if (byteAt(bytes, at) === CLOSE_OBJECT || --left === 0) return at + 1;
      if (byteAt(bytes, at) !== COMMA) throw new JsonSyntaxError(at);
      at = this.skipSpace(at + 1);
    }
  }

  /** Reads a name other than the expected one, and its colon. */
  private readName(start: number, previous: MemberName, { byText }: InnerNames): number {
    const { bytes } = this;
    let name = previous.formerNext;
    let end: number;
    if (name?.isAt(this.view, start, bytes.length)) end = start + name.labelLength;
    else {
      if (byteAt(bytes, start) !== QUOTE) throw new JsonSyntaxError(start);
      end = this.readText(start + 1);
      const text = this.hasEscape ? JSON.parse(textBetween(bytes, start, end)) : textBetween(bytes, start + 1, end - 1);
      name = byText.get(text) ?? this.addName(text, byText);
      end = this.skipSpace(end);
      if (byteAt(bytes, end) !== COLON) throw new JsonSyntaxError(end);
      end++;
    }
    // A name with half a character is never expected, so that every record that has it is found out.
    if (!this.hasLoneSurrogate) {
      previous.formerNext = previous.next;
      previous.next = name;
    }
    this.name = name;
    return end;
  }

  private addName(text: string, byText: InnerNames["byText"]): MemberName {
    const name = new MemberName(text, this.nameCount++);
    this.nameBytes += BYTES_PER_NAME + 4 * text.length;
    byText.set(text, name);
    return name;
  }

  private readItems(start: number, owner: MemberName, depth: number): number {
    const { bytes } = this;
    let at = this.skipSpace(start);
    if (byteAt(bytes, at) === CLOSE_ARRAY) return at + 1;
    for (;;) {
      at = this.skipSpace(this.readValue(at, owner, depth + 1));
      if (byteAt(bytes, at) === CLOSE_ARRAY) return at + 1;
      if (byteAt(bytes, at) !== COMMA) throw new JsonSyntaxError(at);
      at = this.skipSpace(at + 1);
    }
  }

  /** Reads from after a string's opening quote to after its closing one. */
  private readText(start: number): number {
    const { bytes, view } = this;
    const lastWord = bytes.length - 4;
    this.hasEscape = false;
    for (let at = start; ; ) {
      for (; at <= lastWord; at += 4) {
        // Four bytes at once: this sets the top bit of the first one that is a quote, a backslash or a control character.
        const word = view.getInt32(at, true);
        const below = ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
        const stops = below & ~word & 0x80808080;
        if (stops === 0) continue;
        at += (31 - Math.clz32(stops & (~stops + 1))) >> 3;
        break;
      }
      const byte = byteAt(bytes, at);
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH) at = this.readEscape(at);
      else if (byte >= SPACE) at++;
      else throw new JsonSyntaxError(at);
    }
  }

  private readEscape(at: number): number {
    const { bytes } = this;
    this.hasEscape = true;
    if (SHORT_ESCAPES.has(byteAt(bytes, at + 1))) return at + 2;
    if (byteAt(bytes, at + 1) !== LETTER_U) throw new JsonSyntaxError(at + 1);
    const range = hexAt(bytes, at + 2) & 0xfc00;
    const goesOn = range === 0xd800 && byteAt(bytes, at + 6) === BACKSLASH && byteAt(bytes, at + 7) === LETTER_U;
    if (goesOn && (hexAt(bytes, at + 8) & 0xfc00) === 0xdc00) return at + 12;
    if (range === 0xd800 || range === 0xdc00) this.hasLoneSurrogate = true;
    return at + 6;
  }

  private skipSpace(at: number): number {
    if (byteAt(this.bytes, at) > SPACE) return at;
    this.hasSpace = true;
    return afterSpace(this.bytes, at);
  }
}

/** Gives -1 past the end. One read beyond a buffer would make V8 compile slower code for all later ones. */
function byteAt(bytes: Buffer, at: number): number {
  return at < bytes.length ? (bytes[at] as number) : -1;
}

function afterSpace(bytes: Buffer, start: number): number {
  let at = start;
  for (; at < bytes.length; at++) {
    const byte = byteAt(bytes, at);
    if (byte !== SPACE && byte !== LINE_FEED && byte !== TAB && byte !== RETURN) break;
  }
  return at;
}

/** There must be at least one digit. */
function afterDigits(bytes: Buffer, start: number): number {
  let at = start;
  for (let byte = byteAt(bytes, at); byte >= ZERO && byte <= NINE; ) byte = byteAt(bytes, ++at);
  if (at === start) throw new JsonSyntaxError(at);
  return at;
}

function afterWord(bytes: Buffer, start: number, word: string): number {
  for (let index = 0; index < word.length; index++)
    if (byteAt(bytes, start + index) !== word.charCodeAt(index)) throw new JsonSyntaxError(start + index);
  return start + word.length;
}

/** The value of four hexadecimal digits. */
function hexAt(bytes: Buffer, start: number): number {
  let value = 0;
  for (let at = start; at < start + 4; at++) {
    const byte = byteAt(bytes, at);
    const letter = byte | LOWER_CASE;
    if (byte >= ZERO && byte <= NINE) value = value * 16 + byte - ZERO;
    else if (letter >= 0x61 && letter <= LETTER_F) value = value * 16 + letter - 0x61 + 10;
    else throw new JsonSyntaxError(at);
  }
  return value;
}
