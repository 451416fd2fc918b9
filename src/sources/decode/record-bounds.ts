// Finds where a record ends when the scanner cannot, since it is not valid JSON or not alone on its line. Only brackets,
// quotes and layout count here, so a text may be UTF-8 that was read as one character for each byte.

import { MAX_DEPTH } from "../../model/values/json-scanner.js";

/** Why a record has no end: the text ran out first, it is no JSON object, or it is nested past the limit. */
export type NoEnd = "unfinished" | "broken" | "too deep";

const STRUCTURE = /["{}[\]]/g;
const STRING_STOP = /["\\\n]/g;
const WHITE_SPACE = " \t\n";

/** Finds the end of the object or tombstone at `start`, checking just enough grammar not to swallow the next record. */
export function recordEnd(text: string, start: number, isLast: boolean): number | NoEnd {
  const end = text[start] === "{" ? objectEnd(text, start) : tombstoneEnd(text, start);
  return typeof end === "number" ? confirmEnd(text, end, isLast) : end;
}

const BETWEEN_RECORDS = /[\s,[\]]*/y;

/** The bounds of the records in a whole message. Text without a clear end is returned as one piece. */
export function splitRecords(text: string): [start: number, end: number][] {
  const bounds: [number, number][] = [];
  for (let end = 0; ; ) {
    BETWEEN_RECORDS.lastIndex = end;
    BETWEEN_RECORDS.test(text);
    const start = BETWEEN_RECORDS.lastIndex;
    if (start === text.length) return bounds;
    const found = recordEnd(text, start, true);
    end = typeof found === "number" ? found : text.length;
    bounds.push([start, end]);
  }
}

function tombstoneEnd(text: string, start: number): number | NoEnd {
  const word = text.slice(start, start + "null".length);
  if (word === "null") return start + word.length;
  return "null".startsWith(word) ? "unfinished" : "broken";
}

/** Where the object at `start` ends, whatever follows it. */
export function objectEnd(text: string, start: number): number | NoEnd {
  const closers = ["}"];
  STRUCTURE.lastIndex = start + 1;
  while (STRUCTURE.test(text)) {
    const at = STRUCTURE.lastIndex - 1;
    const char = text[at];
    if (char === '"') {
      const end = stringEnd(text, at + 1);
      if (typeof end !== "number") return end;
      STRUCTURE.lastIndex = end;
    } else if (char === "{" || char === "[") {
      if (!(closers.at(-1) === "}" ? ":" : "[,").includes(charBefore(text, at))) return "broken";
      if (closers.push(char === "{" ? "}" : "]") > MAX_DEPTH) return "too deep";
    } else if (closers.pop() !== char) return "broken";
    else if (closers.length === 0) return at + 1;
  }
  return "unfinished";
}

function stringEnd(text: string, start: number): number | NoEnd {
  STRING_STOP.lastIndex = start;
  while (STRING_STOP.test(text)) {
    const after = STRING_STOP.lastIndex;
    if (text[after - 1] === '"') return after;
    if (text[after - 1] === "\n" || text[after] === "\n") return "broken";
    STRING_STOP.lastIndex++;
  }
  return "unfinished";
}

function charBefore(text: string, index: number): string {
  let at = index - 1;
  while (WHITE_SPACE.includes(text.charAt(at)) && at > 0) at--;
  return text.charAt(at);
}

const NEXT_CHAR = /[ \t]*(?:,[ \t\r\n]*)?(.?)/sy;

/** Checks what follows a record, because one brace too many ends it early as valid JSON that lacks columns. */
export function confirmEnd(text: string, end: number, isLast: boolean): number | NoEnd {
  NEXT_CHAR.lastIndex = end;
  const next = NEXT_CHAR.exec(text)?.[1];
  if (!next) return isLast ? end : "unfinished";
  return '"}:'.includes(next) ? "broken" : end;
}

/** The names that records begin with. A brace and such a name cannot be inside a string, where quotes are escaped. */
const FIRST_NAME = '"(?:table|op_type|op_ts|current_ts|pos|primary_keys|before|after|source|op|schema|payload)"\\s*:';
const PRETTY_OPENING = /\{[ \t]*\n([ \t]*)/y;

/** The indentation of the last record's opening brace, and of the line where a broken record begins. */
export interface Indents {
  record: number;
  line: number;
}

/**
 * Where the next record begins after the broken one at `start`, or undefined if not in this text. Brackets and quotes
 * cannot be trusted here, so it goes by layout: the insides of a record are indented further than its opening brace.
 */
export function nextRecordStart(text: string, start: number, indents: Indents): number | undefined {
  PRETTY_OPENING.lastIndex = start;
  const memberIndent = PRETTY_OPENING.exec(text)?.[1];
  const firstChar = memberIndent === undefined ? '[^ \\t\\n"}\\],]' : "(?:\\xef\\xbb\\xbf)?[{[]";
  const onNewLine = `\\n[ \\t]{0,${indents.record}}(?=${firstChar})`;
  const opening = new RegExp(`${onNewLine}|${openingAnywhere(memberIndent, indents)}${FIRST_NAME}`, "g");
  opening.lastIndex = start + 1;
  return opening.exec(text)?.index;
}

/** The pattern of a record's opening brace, up to its first name, as against that of an object within a record. */
function openingAnywhere(memberIndent: string | undefined, { record, line }: Indents): string {
  if (memberIndent) return `\\{\\n[ \\t]{${memberIndent.length}}`;
  const notAMembersValue = "\\{(?<!:\\s*(?:\\[\\s*)?\\{)";
  const beginsInsideARecord = line > record;
  return notAMembersValue + (beginsInsideARecord ? `\\n?[ \\t]{0,${line}}` : "\\s*");
}
