import { StagemergeError } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { MAX_DEPTH } from "../../model/values/exact-json.js";
import type { Decoder } from "./decoder.js";
import { mayBeKey, splitDumpLine } from "./dump-lines.js";
import { badRecord } from "./fields.js";
import { type Indents, likelyEnd, type NoEnd, nextRecordStart, objectEnd, recordEnd } from "./record-bounds.js";

/** The limit in characters. A 50 MB LOB in Base64, in both images, takes about half of this. */
const MAX_RECORD_LENGTH = 256 * 2 ** 20;

/** An unfinished record is rescanned with every chunk up to this length, and beyond it each time that it doubles. */
const SHORT_RECORD_LENGTH = 2 ** 16;

const TRUNCATED_FIX = "Load the file again once it is whole, or remove its last record.";

/** Splits a stream of text into records and decodes them. The result does not depend on where the chunks end. */
export class RecordSplitter {
  private text = "";
  private at = 0;
  private line = 1;
  private rescanLength = 0;
  private openArrays = 0;
  private readonly indents: Indents = { record: 0, line: 0 };
  /** Whether the current line has had only indentation so far. */
  private inIndent = true;
  /** Whether nothing has been taken from the current line. */
  private beginsLine = true;
  /** Whether the last record was one line. A wrong guess is costly, so the next guess assumes the same layout. */
  private expectLines = true;

  constructor(
    private readonly name: string,
    private readonly decoder: Decoder,
  ) {}

  /** The records that this chunk completes. Its line ends must be `\n`. */
  push(chunk: string): SourceRecord[] {
    if (this.text.length > MAX_RECORD_LENGTH) throw this.tooLong();
    // `join` makes a flat string, which is quicker to read than the chain that `+` makes.
    this.text = this.rescanLength === 0 ? [this.text, chunk].join("") : this.text + chunk;
    return this.text.length >= this.rescanLength || chunk.endsWith("}\n") ? this.flush() : [];
  }

  /** The whole records that are still waiting for a scan. */
  flush(): SourceRecord[] {
    return this.split(false);
  }

  /** The last records. If the input stops in the middle of a record or an array, the last of them is a bad one. */
  end(): SourceRecord[] {
    if (this.text.length > MAX_RECORD_LENGTH) throw this.tooLong();
    const records = this.split(true);
    if (this.openArrays === 0) return records;
    const error = badRecord("the input is cut off: its array of records has no closing ]", TRUNCATED_FIX);
    return [...records, { place: this.place(), text: "", changes: [], fault: error }];
  }

  /** The place that is so many lines after the end of the text pushed so far. */
  placeAhead(lines: number): string {
    return `${this.name}:${this.line + countLineEnds(this.text) + lines}`;
  }

  private place(): string {
    return `${this.name}:${this.line}`;
  }

  private split(isLast: boolean): SourceRecord[] {
    const records: SourceRecord[] = [];
    while (this.skipToRecord()) {
      const record = this.takeGuessed() ?? this.takeScanned(isLast);
      if (!record) break;
      records.push(record);
    }
    this.text = this.text.slice(this.at);
    this.at = 0;
    const { length } = this.text;
    this.rescanLength = length < SHORT_RECORD_LENGTH ? 0 : Math.min(length * 2, MAX_RECORD_LENGTH + 1);
    return records;
  }

  /** Skips what may stand between records. It returns false if the text ends first. */
  private skipToRecord(): boolean {
    for (const { text } = this; this.at < text.length; this.at++) {
      const char = text[this.at];
      if (char === "\n") {
        this.line++;
        this.indents.line = 0;
        this.inIndent = true;
        this.beginsLine = true;
      } else if (char === " " || char === "\t") {
        if (this.inIndent) this.indents.line++;
      } else if (char !== "\ufeff") {
        this.inIndent = false;
        if (char === "{") this.indents.record = this.indents.line;
        if (char === "[") this.openArrays++;
        else if (char === "]") this.openArrays = Math.max(this.openArrays - 1, 0);
        else if (char !== ",") return true;
      }
    }
    return false;
  }

  /** Takes a record without a scan, the usual case: the layout suggests its end, and decoding confirms the guess. */
  private takeGuessed(): SourceRecord | undefined {
    const end = this.expectLines ? this.text.indexOf("\n", this.at) : likelyEnd(this.text, this.at);
    if (end === undefined || this.text[end - 1] !== "}" || end - this.at > MAX_RECORD_LENGTH) return undefined;
    const record = this.decoder.decode(this.text.slice(this.at, end), this.place());
    if (record.fault) return undefined;
    if (this.expectLines) this.at = end;
    else this.take(end);
    return record;
  }

  /** Where the line ends, if it is a dumped Kafka message with its key. Only a whole line shows whether it is. */
  private dumpLineEnd(isLast: boolean): number | "unfinished" | "key alone" | undefined {
    const { text, at } = this;
    if (this.openArrays > 0 || !this.beginsLine) return undefined;
    if (text[at] === "{") {
      const end = objectEnd(text, at);
      if (typeof end !== "number" || !mayBeKey(text.slice(at, end)) || text[end] === "{") return undefined;
    }
    const lineEnd = text.indexOf("\n", at);
    if (lineEnd < 0 && !isLast) return "unfinished";
    // Without its line end, a key alone may be the start of a line that is being written.
    const line = lineEnd < 0 ? text.slice(at).replace(/[^\w}]+$/, "") : text.slice(at, lineEnd);
    if (splitDumpLine(line)) return at + line.length;
    // UTF-16 ends in a NUL, which would pass for a separator.
    return lineEnd < 0 && !text.endsWith("\0") && splitDumpLine(text.slice(at)) ? "key alone" : undefined;
  }

  private takeScanned(isLast: boolean): SourceRecord | undefined {
    const lineEnd = this.dumpLineEnd(isLast);
    if (lineEnd === "unfinished") return undefined;
    if (lineEnd === "key alone") {
      const error = badRecord(
        "the input ends after a key, so its value may be cut off",
        "Load the file again once it is whole. If this is a tombstone, end its line.",
      );
      return { place: this.place(), text: this.take(this.text.length), changes: [], fault: error };
    }
    if (lineEnd !== undefined) {
      this.expectLines = true;
      return this.decoder.decode(this.take(lineEnd), this.place());
    }
    const end = recordEnd(this.text, this.at, isLast);
    if (typeof end !== "number") return this.takeBroken(end, isLast);
    if (end - this.at > MAX_RECORD_LENGTH) return undefined;
    const place = this.place();
    const beginsLine = this.at === 0 || this.text[this.at - 1] === "\n";
    const text = this.take(end);
    this.expectLines = beginsLine && this.text[end] === "\n" && !text.includes("\n");
    return this.decoder.decode(text, place);
  }

  private takeBroken(reason: NoEnd, isLast: boolean): SourceRecord | undefined {
    if (reason === "unfinished" && !isLast && this.text.length - this.at <= MAX_RECORD_LENGTH) return undefined;
    const next = nextRecordStart(this.text, this.at, this.indents);
    if (next === undefined && !isLast) return undefined;
    const place = this.place();
    const text = this.take(next ?? this.text.length).trimEnd();
    // The bracket that closes the array may be in the broken text.
    this.openArrays = 0;
    const isTruncated = next === undefined && text.startsWith("{") && recordEnd(text, 0, true) === "unfinished";
    const cause = isTruncated
      ? badRecord("the record is cut off by the end of the input", TRUNCATED_FIX)
      : brokenRecordError(reason, text);
    return { place, text, changes: [], fault: cause };
  }

  private take(end: number): string {
    const text = this.text.slice(this.at, end);
    this.at = end;
    this.line += countLineEnds(text);
    this.beginsLine = /\n[ \t]*$/.test(text.slice(-80));
    return text;
  }

  private tooLong(): StagemergeError {
    const limit = `${MAX_RECORD_LENGTH / 2 ** 20} MiB`;
    return new StagemergeError("input", `${this.place()}: the record is longer than the limit of ${limit}`, {
      fix: "Remove the record from the file, and leave its largest column out at the source.",
    });
  }
}

function brokenRecordError(reason: NoEnd, text: string): StagemergeError {
  if (reason === "too deep") return badRecord(`the record is nested more than ${MAX_DEPTH} levels deep`);
  if (text.includes("\0"))
    return badRecord(
      "the text has NUL characters, as in UTF-16 or a damaged file",
      "Save the file as UTF-8, or fix it.",
    );
  if (text.startsWith("{"))
    return badRecord("the record is not valid JSON: it is cut short, or its quotes or brackets do not match");
  return badRecord(
    "the text here is not a JSON record, which begins with {",
    "Remove all that is not a JSON change record.",
  );
}

function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
