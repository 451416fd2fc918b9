import type { SourceColumn } from "../database/source-rows.js";
import { type CsvFile, type CsvRecord, csvError, ROW_COUNT, readCsv, TOOL_LINE } from "./csv-file.js";

const TOTAL = /^(grand |sub)?(totals?|sum):?$/i;

export interface RowRules {
  /** The columns in the header's order. A key or a type can show that a line is not a row. */
  columns: ((SourceColumn & { isKey: boolean }) | undefined)[];
  doubtfulLines?: "keep" | "skip";
  onSkip?(place: string, what: string): void;
}

/** The rows below the header. A line that looks like something else is skipped only if it cannot be a row. */
export async function* readRows(file: CsvFile, { columns, doubtfulLines, onSkip }: RowRules): AsyncIterable<CsvRecord> {
  const width = file.header.findLastIndex(Boolean) + 1;
  const keys = columns.flatMap((column, index) => (column?.isKey ? [index] : []));
  let count = 0;
  for await (const record of readCsv(file)) {
    const { place, fields } = record;
    const texts = fields.map(({ text, quoted }) => (quoted ? text || '""' : text.trim()));
    const lacksKey = keys.length > 0 && keys.every((index) => !texts[index]);
    const nonRow = nonRowKind(record, texts, file);
    const what = nonRow ?? (lacksKey ? "a line without a key" : isTotal(texts, keys) ? "a total" : undefined);
    const isInTypedColumn = (text: string, index: number): boolean =>
      text !== "" && (columns[index]?.type ?? "string") !== "string";
    const isNoRow = nonRow !== undefined && (texts.length < width || lacksKey || texts.some(isInTypedColumn));
    if (what && (isNoRow || doubtfulLines === "skip")) {
      checkCount(place, texts[0] as string, count);
      onSkip?.(place, what);
      continue;
    }
    checkWidth(place, texts, width, file);
    if (what && !doubtfulLines)
      throw csvError(
        place,
        `this may be a row or ${what}`,
        "Remove it, or give --doubtful-lines keep or --doubtful-lines skip.",
      );
    count++;
    yield record;
  }
}

function nonRowKind({ fields }: CsvRecord, texts: string[], { header }: CsvFile): string | undefined {
  if (header.every((name, index) => (texts[index] ?? "") === name)) return "a repeated header";
  if (fields[0]?.quoted || texts.some((text, index) => index > 0 && text !== "")) return undefined;
  return texts[0] === "" ? "an empty line" : TOOL_LINE.test(texts[0] as string) ? "a tool's output" : undefined;
}

/** A word such as "Total" stands where the key would, or before the sums of a table that has no key. */
function isTotal(texts: string[], keys: number[]): boolean {
  const first = texts.findIndex(Boolean);
  return (keys.length === 0 || keys.includes(first)) && TOTAL.test(texts[first] ?? "");
}

function checkWidth(place: string, texts: string[], width: number, { header, separator }: CsvFile): void {
  const stray = texts.findIndex((text, index) => !header[index] && text !== "" && text !== '""');
  if (texts.length >= width && stray < 0) return;
  const cause =
    stray >= 0 && stray < width
      ? `column ${stray + 1} has values but no name`
      : `the row has ${texts.length} values, and the header ${width} names`;
  throw csvError(
    place,
    cause,
    `Remove what is no row of the table, and quote values that hold ${JSON.stringify(separator)}.`,
  );
}

function checkCount(place: string, footer: string, found: number): void {
  const [isFooter, selected, listed] = ROW_COUNT.exec(footer) ?? [];
  const stated = Number((selected ?? listed)?.replace(/\D/g, ""));
  if (isFooter && stated !== found)
    throw csvError(place, `the footer counts ${stated} rows, but ${found} precede it`, "Export the table again.");
}
