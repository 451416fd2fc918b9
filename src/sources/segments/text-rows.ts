import type { SourceType } from "../../model/change.js";
import { type LoadedColumn, NOT_FINITE } from "../../model/loaded-rows.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextColumn } from "../../model/values/text-column.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn } from "../database/source-rows.js";
import { isNumeric } from "../database/spelling.js";

/** A batch's rows, with each value as its text. */
export class TextRows {
  readonly columns: SpelledTexts[];
  /** See `LINE_NUMBER`. */
  readonly lineOffsets = new TextColumn();

  constructor(columns: SourceColumn[], expectedCount: number) {
    this.columns = columns.map(({ type }) => new SpelledTexts(spellingOf(type), new TextColumn(expectedCount)));
  }
}

export function spellingOf(type: SourceType | undefined): LoadedColumn["spelling"] {
  return type === "boolean" || isNumeric(type) ? "json" : "text";
}

export class SpelledTexts {
  constructor(
    public spelling: LoadedColumn["spelling"],
    public texts: TextColumn,
  ) {}

  /** A value that is no string, or that UTF-8 cannot hold, turns a column of text into one of JSON. */
  add(value: Value): void {
    const isText = typeof value === "string" && value.isWellFormed();
    if (this.spelling === "text" && value !== null && !isText) this.respell();
    const isBare = isText && (this.spelling === "text" || NOT_FINITE.test(value));
    this.texts.append(value === null ? undefined : isBare ? value : stringifyExact(value));
  }

  private respell(): void {
    const { texts } = this;
    [this.spelling, this.texts] = ["json", new TextColumn(texts.length)];
    for (let row = 0; row < texts.length; row++) this.add(texts.text(row) ?? null);
  }
}
