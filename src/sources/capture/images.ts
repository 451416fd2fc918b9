// Turns pgoutput's tuples into JSON images. Most values go from one buffer to the other without becoming a string.

import { parse as parseArray } from "postgres-array";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextSlice, textBetween } from "../../model/values/text-slice.js";
import type { Value } from "../../model/values/value.js";
import { PLAIN_ARRAY } from "../database/dictionary.js";
import type { SourceColumn } from "../database/source-rows.js";
import { NUMBER_TYPES, spellerFor } from "../database/spelling.js";

/** What a tuple has for a column: a NULL, a large value that an update has left alone, or text with its length. */
const [NULL, UNCHANGED, TEXT] = [0x6e, 0x75, 0x74];
const [QUOTE, BACKSLASH, SPACE, NINE] = [0x22, 0x5c, 0x20, 0x39];

const BUFFER_BYTES = 1 << 18;
/** From this length on, the runtime escapes a text faster than a loop does. */
const LONG_TEXT = 512;
/** A control character takes six bytes in JSON. */
const LONGEST_ESCAPE = 6;

export interface ImageColumn {
  name: string;
  /** Its name in JSON, between a comma and a colon. */
  member: Buffer;
  isIdentity: boolean;
  /** A number and a text are copied as they are. */
  form: "number" | "text" | "boolean" | "instant" | "other";
  spell(text: string): Value;
}

export function imageColumn(column: SourceColumn, isIdentity: boolean): ImageColumn {
  const spell = logSpeller(column);
  const { name } = column;
  return { name, member: Buffer.from(`,${JSON.stringify(name)}:`), isIdentity, form: formOf(column, spell), spell };
}

/** Gives the value that a load gives, from the text in the log. A load has the server turn plain arrays into JSON. */
export function logSpeller(column: SourceColumn): (text: string) => Value {
  const { sqlType = "" } = column;
  if (!PLAIN_ARRAY.test(sqlType)) return spellerFor(column, "\\x");
  const isNumber = NUMBER_TYPES.test(sqlType.slice(0, -2));
  const json = (item: unknown): string => {
    if (Array.isArray(item)) return `[${item.map(json).join()}]`;
    if (item === null || isNumber) return String(item);
    return JSON.stringify(sqlType === "boolean[]" ? item === "t" : item);
  };
  return (text) => json(parseArray(text));
}

function formOf({ sqlType = "" }: SourceColumn, spell: ImageColumn["spell"]): ImageColumn["form"] {
  if (spell === String) return "text";
  if (NUMBER_TYPES.test(sqlType)) return "number";
  if (/^timestamp(\(\d\))? with time zone$/.test(sqlType)) return "instant";
  return sqlType === "boolean" ? "boolean" : "other";
}

export class ImageWriter {
  /** Where the last tuple that was read ends. */
  tupleEnd = 0;
  /** The columns whose large values its image lacks. */
  unsent: string[] | undefined;
  private out = Buffer.allocUnsafe(BUFFER_BYTES);
  /** Where the present image begins in `out`, and how far it is written. */
  private start = 0;
  private end = 0;

  /**
   * The image of the tuple at `at`. With `identityOnly`, the tuple has NULLs in place of the other columns. A large value
   * that is unchanged is taken from the old tuple at `old`, or else left out.
   */
  image(bytes: Buffer, at: number, columns: ImageColumn[], identityOnly: boolean, old = -1): TextSlice {
    this.start = this.end;
    this.unsent = undefined;
    let next = at + 2;
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index] as ImageColumn;
      let field = next;
      next = fieldEnd(bytes, field);
      if (identityOnly && !column.isIdentity) continue;
      if (bytes[field] === UNCHANGED) {
        field = old < 0 ? field : fieldOf(bytes, old, index);
        if (bytes[field] !== TEXT) {
          this.unsent = [...(this.unsent ?? []), column.name];
          continue;
        }
      }
      this.copy(column.member, 0, column.member.length);
      if (bytes[field] === NULL) this.write("null");
      else this.value(column, bytes, field + 5, fieldEnd(bytes, field));
    }
    this.tupleEnd = next;
    this.write(this.end === this.start ? "{}" : "}");
    // This replaces the first member's comma.
    this.out[this.start] = 0x7b;
    return new TextSlice(this.out, this.start, this.end);
  }

  private value({ form, spell }: ImageColumn, bytes: Buffer, start: number, end: number): void {
    // NaN and Infinity end in a letter.
    if (form === "number" && (bytes[end - 1] as number) <= NINE) this.copy(bytes, start, end);
    else if (form === "text" && end - start < LONG_TEXT) this.quote(bytes, start, end);
    else if (form === "boolean") this.write(bytes[start] === 0x74 ? "true" : "false");
    else if (form === "instant" && bytes[start + 10] === SPACE && bytes[end - 1] === 0x30) {
      // 2026-03-01 09:15:02+00 becomes 2026-03-01T09:15:02Z.
      this.quote(bytes, start, end - 2);
      this.out[this.end - (end - start) + 11] = 0x54;
      this.out[this.end - 2] = 0x5a;
    } else {
      const json = stringifyExact(spell(textBetween(bytes, start, end)));
      this.reserve(Buffer.byteLength(json));
      this.end += this.out.write(json, this.end);
    }
  }

  private quote(bytes: Buffer, start: number, end: number): void {
    this.reserve((end - start) * LONGEST_ESCAPE + 2);
    const { out } = this;
    let to = this.end;
    out[to++] = QUOTE;
    for (let from = start; from < end; from++) {
      const byte = bytes[from] as number;
      if (byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH) out[to++] = byte;
      else to += out.write(JSON.stringify(String.fromCharCode(byte)).slice(1, -1), to, "latin1");
    }
    out[to++] = QUOTE;
    this.end = to;
  }

  private copy(bytes: Buffer, start: number, end: number): void {
    this.reserve(end - start);
    const { out } = this;
    let to = this.end;
    for (let from = start; from < end; ) out[to++] = bytes[from++] as number;
    this.end = to;
  }

  private write(ascii: string): void {
    this.reserve(ascii.length);
    for (let index = 0; index < ascii.length; index++) this.out[this.end++] = ascii.charCodeAt(index);
  }

  /** Earlier images keep the old buffer, so only the present one moves. */
  private reserve(length: number): void {
    if (this.end + length <= this.out.length) return;
    const written = this.end - this.start;
    const out = Buffer.allocUnsafe(written + length + BUFFER_BYTES);
    this.out.copy(out, 0, this.start, this.end);
    [this.out, this.start, this.end] = [out, 0, written];
  }
}

function fieldEnd(bytes: Buffer, field: number): number {
  return bytes[field] === TEXT ? field + 5 + bytes.readUInt32BE(field + 1) : field + 1;
}

function fieldOf(bytes: Buffer, tuple: number, index: number): number {
  let field = tuple + 2;
  for (let skipped = 0; skipped < index; skipped++) field = fieldEnd(bytes, field);
  return field;
}
