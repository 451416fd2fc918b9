// Reads the text format of PostgreSQL's COPY: a line for each row, tabs between the values, and backslashes as escapes.

import type { Cell } from "../../model/column.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { Value } from "../../model/values/value.js";
import { emptyRowWeight, type MarkedSegment } from "../segments/segment.js";
import type { SpelledTexts, TextRows } from "../segments/text-rows.js";
import type { SourceColumn } from "./source-rows.js";
import { NUMBER_TYPES, numberValue } from "./spelling.js";

const [TAB, NEWLINE, BACKSLASH, NULL_LETTER] = [0x09, 0x0a, 0x5c, 0x4e];

/** The bytes that a letter stands for after a backslash. COPY writes no others. */
const ESCAPED = new Map(Array.from("\b\f\n\r\t\v\\", (byte, at) => ["bfnrtv\\".charCodeAt(at), byte.charCodeAt(0)]));

type Speller = (text: string) => Value;

export interface CopiedTable {
  place: string;
  columns: SourceColumn[];
  /** For each column. The values of a line that follow the columns' are its mark. */
  spellers: Speller[];
}

/** Cuts the output of COPY, whose pieces end anywhere, into segments. Their lines are split only when they join a batch. */
export async function* copiedSegments(
  pieces: AsyncIterable<Buffer>,
  { place, columns, spellers }: CopiedTable,
  segmentBytes: number,
): AsyncIterable<MarkedSegment[]> {
  const emptyWeight = emptyRowWeight(columns);
  const needed = spellers.map((spell, at) =>
    spell === String || (spell === numberValue && NUMBER_TYPES.test(columns[at]?.sqlType ?? "")) ? undefined : spell,
  );
  let open: Buffer[] = [];
  let [count, weight] = [0, 0];
  const close = (): MarkedSegment => {
    const blocks = open;
    const addTo = (batch: TextRows): void => {
      for (const block of blocks) addLines(block, needed, batch);
    };
    const mark = lastCells(blocks.at(-1) as Buffer).slice(columns.length);
    const segment = { place, count, weight, rows: { addTo }, mark };
    [open, count, weight] = [[], 0, 0];
    return segment;
  };
  for await (const lines of wholeLines(pieces)) {
    let start = 0;
    for (let end = 0; end < lines.length; ) {
      const lineStart = end;
      end = lines.indexOf(NEWLINE, end) + 1;
      count++;
      weight += emptyWeight + end - lineStart;
      if (weight < segmentBytes && end < lines.length) continue;
      open.push(lines.subarray(start, end));
      start = end;
      if (weight >= segmentBytes) yield [close()];
    }
  }
  if (count > 0) yield [close()];
}

/** Only the lines that lie in several pieces are copied. */
async function* wholeLines(pieces: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let begun: Buffer[] = [];
  for await (const piece of pieces) {
    const [first, last] = [piece.indexOf(NEWLINE) + 1, piece.lastIndexOf(NEWLINE) + 1];
    if (first > 0) {
      yield Buffer.concat([...begun, piece.subarray(0, first)]);
      yield piece.subarray(first, last);
      begun = [];
    }
    begun.push(piece.subarray(last));
  }
}

/** A column without a speller takes its values as bytes. */
function addLines(bytes: Buffer, spellers: (Speller | undefined)[], { columns, lineOffsets }: TextRows): void {
  for (let at = 0; at < bytes.length; ) {
    for (let index = 0; index < columns.length; index++) {
      const start = at;
      let hasEscape = false;
      for (let byte = bytes[at]; byte !== TAB && byte !== NEWLINE; byte = bytes[++at])
        if (byte === BACKSLASH) hasEscape = true;
      const text = hasEscape ? unescaped(bytes.subarray(start, at)) : new TextSlice(bytes, start, at);
      const [column, spell] = [columns[index] as SpelledTexts, spellers[index]];
      if (text && spell) column.add(spell(String(text)));
      else column.texts.append(text);
      at++;
    }
    while (bytes[at - 1] !== NEWLINE) at++;
    lineOffsets.append(undefined);
  }
}

function lastCells(lines: Buffer): Cell[] {
  const line = lines.subarray(lines.subarray(0, -1).lastIndexOf(NEWLINE) + 1, -1);
  return String(line)
    .split("\t")
    .map((field) => unescaped(Buffer.from(field))?.toString() ?? null);
}

/** Undefined for NULL. */
function unescaped(field: Buffer): TextSlice | undefined {
  if (field[0] === BACKSLASH && field[1] === NULL_LETTER) return undefined;
  const bytes = Buffer.allocUnsafe(field.length);
  let length = 0;
  for (let at = 0; at < field.length; at++) {
    const byte = field[at] as number;
    bytes[length++] = byte === BACKSLASH ? (ESCAPED.get(field[++at] as number) as number) : byte;
  }
  return new TextSlice(bytes, 0, length);
}
