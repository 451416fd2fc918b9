import type { Value } from "../../model/values/value.js";
import { csvFault } from "./csv-file.js";
import { dateReadings, numberReadings } from "./csv-spellings.js";

type Likeness = "bigint" | "decimal(38,10)" | "timestamp" | "boolean" | "binary" | "string";

/**
 * Watches the CSV columns whose type nobody has stated. One with any plain text is text, as it would be in the stream.
 * One that only ever looks like something else may be either, and the stream would then not meet the same keys.
 */
export class UntypedColumns {
  private readonly seen = new Map<string, { likeness: Likeness; place: string; text: string }>();

  note(column: string, value: Value, place: string): void {
    const earlier = this.seen.get(column);
    if (typeof value !== "string" || value === "" || earlier?.likeness === "string") return;
    const likeness = likenessOf(value.trim());
    const kinds = new Set([earlier?.likeness ?? likeness, likeness]);
    const areNumbers = kinds.has("bigint") && kinds.has("decimal(38,10)");
    const joint = kinds.size === 1 ? likeness : areNumbers ? "decimal(38,10)" : "string";
    this.seen.set(column, { place, text: value, ...earlier, likeness: joint });
  }

  /** `isText` are the columns that the stream has sent as text, in which only the spelling of dates is in doubt. */
  settle(isText: Set<string>): void {
    const doubtful = [...this.seen].filter(([column, { likeness, text }]) =>
      isText.has(column) ? likeness === "timestamp" && !/^\d{4}-\d\d-\d\d/.test(text) : likeness !== "string",
    );
    if (!doubtful[0]) return;
    const [column, { place, text }] = doubtful[0];
    const types = doubtful.map(([name, { likeness }]) => `${JSON.stringify(name)}: "${likeness}"`).join(", ");
    throw csvFault(
      `${place}, column ${column}, value ${JSON.stringify(text.slice(0, 80))}`,
      `CSV has no types, and none is known for ${doubtful.map(([name]) => name).join(", ")}`,
      `Give --dictionary FILE, or declare them in the table's \`map\` entry, with string for what is text at the source: types: { ${types} }`,
    );
  }
}

function likenessOf(text: string): Likeness {
  if (/^(\\x|0x)([\da-f]{2})*$|^([\dA-F]{2}){8,}$/.test(text) && /\D/.test(text)) return "binary";
  // No number is written with a leading zero or a plus.
  if (/^-?(0|[1-9]\d*)$/.test(text)) return "bigint";
  if (!/^(0\d|\+)/.test(text) && Object.values(numberReadings(text)).some(Boolean)) return "decimal(38,10)";
  if (Object.values(dateReadings(text, 2000)).some(Boolean)) return "timestamp";
  return /^(true|false|t|f)$/i.test(text) ? "boolean" : "string";
}
