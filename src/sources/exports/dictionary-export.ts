import { DICTIONARY_COLUMNS, describeTables, MYSQL_DICTIONARY_COLUMNS } from "../database/dictionary.js";
import type { TableDescription } from "../database/source-rows.js";
import { csvError } from "./csv-file.js";
import { openCsv } from "./csv-header.js";
import { type RowRules, readRows } from "./csv-rows.js";

const FIX =
  "Export the result of the query that `stagemerge init --dictionary-sql oracle` (or postgresql, or mysql) prints.";

/** Reads the result of a query in sql/source/*-dictionary.sql, saved as CSV. */
export async function readDictionaryExport(path: string): Promise<TableDescription[]> {
  const file = await openCsv(path, DICTIONARY_COLUMNS);
  const places = DICTIONARY_COLUMNS.map((name) => file.header.findIndex((other) => other.toLowerCase() === name));
  const missing = DICTIONARY_COLUMNS.filter((_, index) => places[index] === -1);
  if (missing.length > 0) throw csvError(`${path}:${file.headerLine}`, `the header lacks ${missing.join(", ")}`, FIX);

  const rows: string[][] = [];
  const columns = file.header.map((name, index): RowRules["columns"][number] => ({
    name,
    type: index === places[5] ? "int" : "string",
    isKey: index === places[3],
  }));
  for await (const { place, fields } of readRows(file, { columns, doubtfulLines: "keep" })) {
    const row = places.map((index) => fields[index]?.text ?? "");
    const [, schema, table, column, type, keyPosition = ""] = row;
    const [, position] = /^\s*(?:(\d{1,3})(?:[.,]0+)?|\(?null\)?|\\N|)\s*$/i.exec(keyPosition) ?? [undefined, null];
    if (!schema || !table || !column || !type || position === null)
      throw csvError(place, "the row lacks a name or a type, or its key_position is no number", FIX);
    rows.push([...row.slice(0, 4), type.trim(), position ?? ""]);
  }
  if (file.header.some((name) => MYSQL_DICTIONARY_COLUMNS.includes(name.toLowerCase())))
    return describeTables(rows, "mysql");
  // Oracle's dictionary spells types in upper case, PostgreSQL's in lower case.
  return describeTables(rows, rows.some(([, , , , type]) => /[a-z]/.test(type as string)) ? "postgresql" : "oracle");
}
