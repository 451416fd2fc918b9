import { once } from "node:events";
import { Option } from "commander";
import stringWidth from "string-width";
import { type Cell, decimalOf, isInteger } from "../model/column.js";
import type { TypedName } from "../model/engine.js";

export type OutputFormat = "table" | "jsonl";

/** Columns are as wide as their first rows need, so that a long result is not held in memory. */
const ROWS_MEASURED = 1000;

export function formatOption(): Option {
  return new Option("--format <format>", "a table for people, or a JSON object a line")
    .choices(["table", "jsonl"])
    .default("table");
}

export async function print(line: string): Promise<void> {
  if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
}

/** Source text may hold control characters, which must not reach a terminal. */
export function printable(text: string, keep = ""): string {
  return text.replace(/\p{Cc}/gu, (character) => {
    if (keep.includes(character)) return character;
    return character < " "
      ? JSON.stringify(character).slice(1, -1)
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** A column of type `json` holds JSON text, which `jsonl` prints as it is. */
export async function printRows(
  format: OutputFormat,
  columns: TypedName[],
  rows: AsyncIterable<Cell[]> | Iterable<Cell[]>,
): Promise<void> {
  if (format === "table") return printTable(columns, rows);
  for await (const row of rows) {
    await print(
      `{${columns.map(({ name, type }, index) => `${JSON.stringify(name)}:${jsonOf(row[index] ?? null, type)}`).join(",")}}`,
    );
  }
}

/** Prints items with one column for each member of `view`. */
export function printList<Item>(
  format: OutputFormat,
  items: AsyncIterable<Item> | Iterable<Item>,
  view: Record<string, [type: "string" | "bigint" | "json", cell: (item: Item) => string | number | null | undefined]>,
): Promise<void> {
  async function* rows(): AsyncIterable<Cell[]> {
    for await (const item of items)
      yield Object.values(view).map(([, cell]) => cell(item)?.toString() ?? (format === "table" ? "" : null));
  }
  return printRows(
    format,
    Object.entries(view).map(([name, [type]]) => ({ name, type })),
    rows(),
  );
}

async function printTable(columns: TypedName[], rows: AsyncIterable<Cell[]> | Iterable<Cell[]>): Promise<void> {
  const header = columns.map(({ name }) => printable(name));
  const widths = header.map((name) => stringWidth(name));
  const line = (cells: string[]): string =>
    cells
      .map((cell, index) => {
        const padding = " ".repeat(Math.max((widths[index] ?? 0) - stringWidth(cell), 0));
        return isNumeric(columns[index]?.type ?? "") ? padding + cell : cell + padding;
      })
      .join("  ")
      .trimEnd();

  let measured: string[][] | undefined = [];
  const flush = async (): Promise<void> => {
    if (measured && columns.length > 0)
      await print([header, widths.map((width) => "-".repeat(width)), ...measured].map(line).join("\n"));
    measured = undefined;
  };
  for await (const row of rows) {
    const cells = row.map((cell) => printable(cell ?? "NULL"));
    if (!measured) {
      await print(line(cells));
      continue;
    }
    for (const [index, cell] of cells.entries())
      widths[index] = Math.max(widths[index] ?? 0, Math.min(stringWidth(cell), 120));
    if (measured.push(cells) === ROWS_MEASURED) await flush();
  }
  await flush();
}

function isNumeric(type: string): boolean {
  return isInteger(type) || type === "float" || type === "double" || decimalOf(type) !== undefined;
}

function jsonOf(cell: Cell, type: string): string {
  const isBare = type === "json" || type === "boolean" || (isNumeric(type) && /\d$/.test(cell ?? ""));
  return cell !== null && isBare ? cell : JSON.stringify(cell);
}
