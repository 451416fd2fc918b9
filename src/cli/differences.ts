import type { Difference } from "../app/verify/verify.js";
import { printList } from "./output.js";
import { terminal } from "./terminal.js";

export const DIFFERENCES_SHOWN = 100;

/** `sides` head the columns of the two values. */
export async function printDifferences(differences: Difference[], sides: [string, string]): Promise<void> {
  const shown = (cell: string | null | undefined): string | undefined =>
    cell === undefined ? cell : JSON.stringify(cell);
  await printList("table", differences, {
    key: [
      "string",
      ({ key }) =>
        Object.entries(key)
          .map(([name, cell]) => `${name}=${cell ?? "NULL"}`)
          .join(", "),
    ],
    row: ["string", ({ kind }) => kind],
    column: ["string", ({ column }) => column],
    [sides[0]]: ["string", ({ source, column }) => shown(source) ?? (column && "(withheld)")],
    [sides[1]]: ["string", ({ target }) => shown(target)],
  });
  if (differences.length === DIFFERENCES_SHOWN)
    terminal.say("These are the first differences; --format jsonl lists all.");
}
