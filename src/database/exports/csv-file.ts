import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseText } from "csv-parse/sync";
import { codeOf, messageOf, StagemergeError } from "../../core/errors.js";

const SEPARATORS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 100;
const MAX_RECORD_BYTES = 64 * 2 ** 20;

/** What SQL*Plus, SQLcl, SQL Developer and psql print around a result. */
const ROW_COUNT = /^(?:([\d,.]+|no) rows? (?:selected|exported)\.?|\((\d+) rows?\))$/i;
const PROMPT = /^(SQL> .*|Elapsed: [\d:.]+)$/;

export interface Field {
  text: string;
  quoted: boolean;
}

export interface CsvRecord {
  place: string;
  fields: Field[];
}

interface Parsed {
  record: string[];
  raw: string;
}

/** A CSV file whose separator and header have been found. */
export interface CsvFile {
  path: string;
  separator: string;
  headerLine: number;
  /** Empty where a column has no name. */
  header: string[];
  /** The header has a space after each separator, so such spaces are no part of the values either. */
  isSpaced: boolean;
}

/** The header is the line that has most of the `expected` names or, where none has any, the first of the widest. */
export async function openCsv(path: string, expected: string[]): Promise<CsvFile> {
  const names = new Set(expected.map((name) => name.toLowerCase()));
  const lines = await firstLines(path);
  const candidates = SEPARATORS.flatMap((separator) =>
    lines.map((line, index): CsvFile => {
      const isSpaced =
        line.includes(`${separator} `) &&
        line
          .split(separator)
          .slice(1)
          .every((name) => /^( |$)/.test(name));
      return { path, separator, headerLine: index + 1, header: splitLine(line, separator), isSpaced };
    }),
  );
  const known = ({ header }: CsvFile): number => new Set(header.map(folded).filter((name) => names.has(name))).size;
  const width = ({ header }: CsvFile): number => header.filter(Boolean).length;
  const [best] = candidates.sort((a, b) => known(b) - known(a) || width(b) - width(a) || a.headerLine - b.headerLine);
  if (!best || (expected.length > 0 && known(best) === 0)) {
    throw csvFault(
      path,
      `no header line names any of the columns ${[...new Set(expected)].slice(0, 5).join(", ")}`,
      "Export with a header, and with commas, semicolons, tabs or | between the columns.",
    );
  }
  checkHeader(best, lines[best.headerLine] ?? "");
  return best;
}

/** The records below the header, each as wide as it. Blank rows, repeated headers and a tool's footer are passed over. */
export async function* readCsv(file: CsvFile): AsyncIterable<CsvRecord> {
  let count = 0;
  let line = file.headerLine;
  for await (const row of parsed(file)) {
    const place = `${file.path}:${line}`;
    const fields = fieldsOf(row, file);
    line += 1 + fields.reduce((sum, { text, quoted }) => sum + ((quoted && text.match(/\r\n?|\n/g)?.length) || 0), 0);
    const [first, ...others] = fields as [Field, ...Field[]];
    const remark = !first.quoted && others.every(isBlank) ? first.text.trim() : undefined;
    if (remark === "" || PROMPT.test(remark ?? "") || repeatsHeader(fields, file)) continue;
    const stated = ROW_COUNT.exec(remark ?? "");
    if (stated) checkCount(place, Number((stated[1] ?? stated[2])?.replace(/\D/g, "")), count);
    else {
      checkWidth(place, fields, file);
      count++;
      yield { place, fields };
    }
  }
}

export function csvFault(place: string, cause: string, fix: string): StagemergeError {
  return new StagemergeError("input", `${place}: ${cause}`, { fix });
}

async function* parsed(file: CsvFile): AsyncIterable<Parsed> {
  const parser = parse({
    delimiter: file.separator,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    ltrim: file.isSpaced,
    max_record_size: MAX_RECORD_BYTES,
    raw: true,
  } satisfies Options);
  try {
    yield* pipeline(belowHeader(file), parser, () => {});
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The parser's own message quotes the value, which may belong to an excluded column.
    const cause = error.code === "CSV_MAX_RECORD_SIZE" ? "a row is longer than 64 MB" : "a quote is out of place";
    const fix =
      'Put a value that holds a quote, a separator or a line break in quotes, and double its quotes: "5"" disk".';
    throw csvFault(`${file.path}:${Number(error.lines) + file.headerLine - 1}`, `${cause}, or is not closed`, fix);
  }
}

/**
 * A title need not be valid CSV, so it is cut off. A blank row stands in for the header: the parser is slow on every
 * row that has another width than its first.
 */
async function* belowHeader({ path, headerLine, header, separator }: CsvFile): AsyncIterable<string> {
  const top = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\r(?!\\n)|\\n|$)){${headerLine}}`);
  let isFirst = true;
  for await (const text of textOf(path)) {
    yield isFirst ? text.replace(top, `${separator.repeat(header.length - 1)}\n`) : text;
    isFirst = false;
  }
}

/** The parser's own way to tell which fields were quoted takes several times as long as the parsing. */
function fieldsOf({ record, raw }: Parsed, { isSpaced }: CsvFile): Field[] {
  let at = 0;
  return record.map((text) => {
    while (isSpaced && raw[at] === " ") at++;
    const quoted = raw[at] === '"';
    at += text.length + 1 + (quoted ? text.split('"').length + 1 : 0);
    return { text, quoted };
  });
}

async function* textOf(path: string): AsyncIterable<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for await (const bytes of createReadStream(path, { highWaterMark: 2 ** 20 }))
      yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
  } catch (error) {
    if (codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA")
      throw csvFault(path, "the text is not UTF-8", "Save it as UTF-8, for example with `iconv -f ENCODING -t UTF-8`.");
    throw csvFault(path, messageOf(error), "Check the path and its permissions.");
  }
}

async function firstLines(path: string): Promise<string[]> {
  for await (const text of textOf(path)) return text.split(/\r\n?|\n/, MAX_TITLE_LINES);
  return [];
}

function splitLine(line: string, delimiter: string): string[] {
  const [fields = []] = parseText(line, {
    delimiter,
    ltrim: delimiter !== "\t",
    relax_quotes: true,
    skip_records_with_error: true,
  });
  return fields.map((field) => field.trim());
}

function checkHeader({ path, headerLine, header }: CsvFile, nextLine: string): void {
  const place = `${path}:${headerLine}`;
  const twice = header.find((name, index) => name !== "" && header.indexOf(name) < index);
  if (twice) throw csvFault(place, `the header names ${twice} twice`, "Export each column once.");
  if (/^[-+,;|\t ]*--[-+,;|\t ]*$/.test(nextLine)) {
    throw csvFault(
      place,
      "this is a padded listing, in which long values and names may be cut short",
      "Export with SET MARKUP CSV ON in SQL*Plus, SET SQLFORMAT CSV in SQLcl, or \\copy … CSV HEADER in psql.",
    );
  }
}

function checkWidth(place: string, fields: Field[], { header, separator }: CsvFile): void {
  const width = header.findLastIndex(Boolean) + 1;
  const stray = fields.findIndex((field, index) => !header[index] && !isBlank(field));
  if (fields.length >= width && stray < 0) return;
  const cause =
    stray >= 0 && stray < width
      ? `column ${stray + 1} has values but no name`
      : `the row has ${fields.length} values, and the header ${width} names`;
  throw csvFault(
    place,
    cause,
    `Remove what is no row of the table, and quote values that hold ${JSON.stringify(separator)}.`,
  );
}

function checkCount(place: string, stated: number, found: number): void {
  if (stated !== found)
    throw csvFault(place, `the footer counts ${stated} rows, but ${found} precede it`, "Export the table again.");
}

function repeatsHeader(fields: Field[], { header }: CsvFile): boolean {
  return header.length > 1 && header.every((name, index) => fields[index]?.text.trim() === name);
}

function isBlank({ text }: Field): boolean {
  return text.trim() === "";
}

function folded(name: string): string {
  return name.toLowerCase();
}
