import { parse } from "csv-parse/sync";
import { type CsvFile, csvError, TOOL_LINE, textOf } from "./csv-file.js";

const SEPARATORS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 100;
const LENIENT = { relax_quotes: true, skip_records_with_error: true };

/**
 * Finds a file's header and separator. The header is the first line with the most of the `expected` names. If no name
 * is known, it is the first line with several values, or else the first line. Later lines affect neither choice.
 */
export async function openCsv(path: string, expected: string[], headerLine?: number): Promise<CsvFile> {
  const names = new Set(expected.map((name) => name.toLowerCase()));
  const known = ({ header }: CsvFile): number => header.filter((name) => names.has(name.toLowerCase())).length;
  const lines = await firstLines(path, headerLine ?? MAX_TITLE_LINES);
  const mayBeHeader = (text: string, line: number) => (headerLine ? line === headerLine : !TOOL_LINE.test(text.trim()));
  const candidates = lines
    .flatMap((line, index) => (mayBeHeader(line, index + 1) ? candidatesOf(path, line, index + 1) : []))
    .sort((a, b) => known(b) - known(a) || a.headerLine - b.headerLine || widthOf(b) - widthOf(a));
  const file =
    names.size > 0 || headerLine
      ? candidates.find((other) => headerLine || known(other) > 0)
      : (candidates.find((other) => widthOf(other) > 1) ?? candidates.find(widthOf));
  if (!file) {
    const cause =
      names.size > 0
        ? `no header line names any of the columns ${[...new Set(expected)].slice(0, 5).join(", ")}`
        : "there is no header";
    throw csvError(path, cause, "Export with a header, and with commas, semicolons, tabs or | between the columns.");
  }
  checkNames(file, lines[file.headerLine] ?? "");
  const doubt = headerLine ? undefined : doubtOf(file, candidates, lines, names.size > 0);
  if (doubt) throw csvError(`${path}:${file.headerLine}`, doubt, "Say which line is the header: --header-line N.");
  return file;
}

/** Why this may not be the header, or the lines above it may be rows. */
function doubtOf(file: CsvFile, candidates: CsvFile[], lines: string[], isKnown: boolean): string | undefined {
  const titles = candidates.filter((other) => other.headerLine < file.headerLine && widthOf(other) > 0);
  const isSetOff = lines[file.headerLine - 2]?.replace(/[,;|\s]/g, "") === "";
  const isAsWide = (other: CsvFile): boolean => other.separator === file.separator && widthOf(other) >= widthOf(file);
  const row = titles.find((other) => (isKnown ? isAsWide(other) : !isSetOff));
  if (row) return `this seems to be the header, but line ${row.headerLine} above it may be a header or a row too`;
  const isValue = file.header.some((name) => /^[-+]?\d[\d\s.,:/-]*$/.test(name));
  const isTitle = lines[file.headerLine] === "" && file.header.some((name) => name.includes(" "));
  return !isKnown && (isValue || isTitle) ? `this may be the header or a ${isValue ? "row" : "title"}` : undefined;
}

function checkNames({ path, headerLine, header }: CsvFile, nextLine: string): void {
  const place = `${path}:${headerLine}`;
  const twice = header.find((name, index) => name !== "" && header.indexOf(name) < index);
  if (twice) throw csvError(place, `the header names ${twice} twice`, "Export each column once.");
  if (/^[-+,;|\t ]*--[-+,;|\t ]*$/.test(nextLine)) {
    const fix =
      "Export with SET MARKUP CSV ON in SQL*Plus, SET SQLFORMAT CSV in SQLcl, or \\copy … CSV HEADER in psql.";
    throw csvError(place, "this is a padded listing, in which long values and names may be cut short", fix);
  }
}

/** The line as a header, under each separator. */
function candidatesOf(path: string, line: string, headerLine: number): CsvFile[] {
  return SEPARATORS.map((separator) => {
    const [fields = []] = parse(line, { ...LENIENT, delimiter: separator, ltrim: separator !== "\t" });
    const isSpaced = line.includes(`${separator} `) && !new RegExp(`[${separator}][^ ${separator}]`).test(line);
    return { path, separator, headerLine, header: fields.map((field) => field.trim()), isSpaced };
  });
}

function widthOf({ header }: CsvFile): number {
  return header.filter(Boolean).length;
}

async function firstLines(path: string, count: number): Promise<string[]> {
  for await (const text of textOf(path)) return text.split(/\r\n?|\n/, count + 1);
  return [];
}
