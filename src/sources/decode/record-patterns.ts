import { parseExact, stringifyExact } from "../../model/values/exact-json.js";
import { escapeRegExp, JSON_SCALAR, JSON_TEXT, membersPattern } from "../../model/values/json-patterns.js";
import { fitsInPattern, Learner } from "../../model/values/learner.js";
import { isValueObject, numberText, type Value, type ValueObject } from "../../model/values/value.js";

export interface ImageTexts {
  before: string | undefined;
  after: string | undefined;
}

/** A record whose images are known to be valid JSON, and are left as text. */
export interface MatchedRecord extends ImageTexts {
  metadata: ValueObject;
}

const MAX_MATCHED_LENGTH = 2 ** 16;
const MAX_OPENINGS = 2000;
const MAX_OPENING_LENGTH = 300;

/**
 * Speeds up decoding. A table's records all have one layout, so a regular expression made from one of them can check
 * and split the next far quicker than a parser. A record that does not match is parsed. The pattern is chosen by a
 * record's opening, its first member, which in GoldenGate's JSON is the table.
 */
export class RecordPatterns {
  private readonly byOpening = new Map<string, Learner<RecordPattern, string>>();
  private last: RecordPattern | undefined;

  match(text: string): MatchedRecord | undefined {
    if (text.length > MAX_MATCHED_LENGTH || this.byOpening.size === 0) return undefined;
    const matched = this.last?.match(text);
    if (matched) return matched;
    const pattern = this.byOpening.get(openingOf(text))?.pattern;
    if (pattern === this.last) return undefined;
    this.last = pattern;
    return pattern?.match(text);
  }

  /** Learns from a valid record that did not match. Texts are copied, as a slice would keep its whole chunk alive. */
  learn(text: string, record: ValueObject): void {
    const opening = openingOf(text);
    if (text.length > MAX_MATCHED_LENGTH || opening.length > MAX_OPENING_LENGTH) return;
    let learner = this.byOpening.get(opening);
    if (!learner) {
      if (this.byOpening.size >= MAX_OPENINGS) return;
      learner = new Learner(patternOf);
      this.byOpening.set(structuredClone(opening), learner);
    }
    learner.missed(columnsOf(record).length, () => structuredClone(text));
  }
}

function patternOf(sample: string): RecordPattern | undefined {
  const record = parseExact(sample) as ValueObject;
  const { before: _, after: __, ...metadata } = record;
  const columns = columnsOf(record);
  return fitsInPattern([stringifyExact(metadata), ...columns]) ? new RecordPattern(metadata, columns) : undefined;
}

class RecordPattern {
  private readonly expression: RegExp;
  /** The members that are captured, in order. The two images follow them. */
  private readonly captured: string[] = [];

  /** `metadata` comes from a sample record. Each match overwrites its captured members in a copy. */
  constructor(
    private readonly metadata: ValueObject,
    names: string[],
  ) {
    const members = Object.entries(metadata).map(
      ([name, value], index) => `${literal(name)}:${index === 0 ? literal(value) : this.valuePattern(name, value)}`,
    );
    const columns = membersPattern(names.map((name) => [name, JSON_SCALAR]));
    const image = (name: string): string => `(?:,"${name}":(?:null|\\{\\}|(${columns})))?`;
    this.expression = new RegExp(`^\\{${members.join(",")}${image("before")}${image("after")}\\}$`);
  }

  match(text: string): MatchedRecord | undefined {
    const match = this.expression.exec(text);
    if (!match) return undefined;
    const { captured } = this;
    const [before, after] = [match[captured.length + 1], match[captured.length + 2]];
    if (before === undefined && after === undefined) return undefined;
    const metadata = { ...this.metadata };
    for (let index = 0; index < captured.length; index++)
      metadata[captured[index] as string] = match[index + 1] as string;
    return { metadata, before, after };
  }

  private valuePattern(name: string, value: Value): string {
    // An object among the metadata, such as the tokens, is never read.
    if (isValueObject(value)) return membersPattern(Object.keys(value).map((member) => [member, JSON_SCALAR]));
    const isText = typeof value === "string";
    if (!isText && numberText(value) === undefined) return literal(value);
    this.captured.push(name);
    // A number among the metadata means the same as its text.
    return isText ? `"(${JSON_TEXT})"` : String.raw`(0|[1-9]\d*)`;
  }
}

function openingOf(text: string): string {
  return text.slice(0, Math.max(text.indexOf(","), 0));
}

function columnsOf({ before, after }: ValueObject): string[] {
  const [old, current] = [before, after].map((image) => (isValueObject(image) ? Object.keys(image) : []));
  return ((old as string[]).length > (current as string[]).length ? old : current) as string[];
}

function literal(value: Value): string {
  return escapeRegExp(stringifyExact(value));
}
