// Compares a copy with its Delta table while both may change.
//
// The copy is read as it is, and the table at the version that the copy's mark names. If no plan came meanwhile, all that
// differs is wrong. Otherwise both are read again, and a row is wrong only if it differs in the same way both times.

import { crc32 } from "node:zlib";
import type { Cell } from "../../model/column.js";
import type { CopyContents, CopyTable, CopyTarget } from "../../model/copy.js";
import { StagemergeError } from "../../model/errors.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { recordVersion } from "../../pipeline/commit/record-version.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { CopiedTable } from "../../settings/copies/copied-tables.js";
import { Spill } from "../../storage/files/spill.js";
import { compareRows } from "../verify/compare-rows.js";
import type { Difference } from "../verify/result.js";
import { deltaRows } from "./delta-rows.js";
import { copyTableOf } from "./layout.js";
import { positionOf } from "./position.js";
import { updateCopy } from "./update-copies.js";

const PARTS = 256;

export interface CopyComparison {
  tableRows: number;
  copyRows: number;
  differingRows: number;
}

interface Pass extends Omit<CopyComparison, "differingRows"> {
  /** No plan began during the pass. */
  wasQuiet: boolean;
}

/** Undefined if the Delta table cannot fill the copy yet. In a difference, `source` is the Delta table's value. */
export async function compareCopy(
  context: MergeContext,
  copy: CopiedTable,
  target: CopyTarget,
  report: (difference: Difference) => void | Promise<void>,
): Promise<CopyComparison | undefined> {
  const [first, second] = [new Spill<string>(), new Spill<string>()];
  try {
    const once = await readBoth(context, copy, target, first);
    const last = once && !once.wasQuiet ? await readBoth(context, copy, target, second) : once;
    if (!last) return undefined;
    let differingRows = 0;
    for (let part = 0; part < PARTS; part++) {
      const before = new Set(last.wasQuiet ? [] : await first.read(part));
      for (const line of await (last === once ? first : second).read(part)) {
        if (!last.wasQuiet && !before.has(line)) continue;
        differingRows++;
        for (const difference of JSON.parse(line)) await report(difference);
      }
    }
    return { tableRows: last.tableRows, copyRows: last.copyRows, differingRows };
  } finally {
    await Promise.all([first.remove(), second.remove()]);
  }
}

/** Brings the copy up to date, and adds a line to `found` for each key that differs. */
async function readBoth(
  context: MergeContext,
  copy: CopiedTable,
  target: CopyTarget,
  found: Spill<string>,
): Promise<Pass | undefined> {
  const log = new TableLog(context.stage.store, copy.table);
  const last = await log.done.newest();
  if (!last || last.state.schema.landing) return undefined;
  await context.withRetry(async () => recordVersion(context, log, last, await context.engine.describe(copy.table)));
  if ((await updateCopy(context, copy, target)) !== "current") return undefined;
  const { mark } = await target.inspect(copy.name);
  const position = positionOf(mark);
  const done = position && (await log.done.asWritten(position.plan));
  if (!done?.table) return undefined;
  if (position?.isFilling)
    throw new StagemergeError("conflict", "it is being refilled", { fix: "Verify it again afterwards." });
  const { version } = done.table;
  const table = keysFirst(copyTableOf(copy.name, done.state.schema));

  // The copy is read first, and says how it stores the table's rows.
  let asStored: CopyContents["asStored"];
  async function* ofCopy(): AsyncIterable<Cell[]> {
    const contents = await target.read(table);
    asStored = contents.asStored?.bind(contents);
    for await (const page of contents.rows) yield* page;
  }
  async function* ofTable(): AsyncIterable<Cell[]> {
    for await (const page of deltaRows(context.engine, copy.table, version, table))
      yield* asStored ? page.map((row) => asStored?.(row) ?? row) : page;
  }
  const { sourceRows, targetRows, mismatches } = await compareRows(ofCopy, ofTable, table.keys.length);
  for await (const { key, source, target } of mismatches) {
    const line = JSON.stringify(differencesOf(table, key, target, source));
    if (line !== "[]") await found.add(crc32(line) % PARTS, line);
  }
  const hasMoved = (await target.inspect(copy.name)).mark?.fence !== mark?.fence;
  const wasQuiet = !hasMoved && (await log.done.newestNumber()) === done.number;
  return { copyRows: sourceRows, tableRows: targetRows, wasQuiet };
}

function keysFirst(table: CopyTable): CopyTable {
  const keys = table.keys.flatMap((key) => table.columns.filter(({ name }) => name === key));
  return { ...table, columns: [...new Set([...keys, ...table.columns])] };
}

function differencesOf({ columns }: CopyTable, cells: Cell[], inTable: Cell[][], inCopy: Cell[][]): Difference[] {
  const key = Object.fromEntries(cells.map((cell, at) => [columns[at]?.name, cell]));
  if (inTable.length > 1 || inCopy.length > 1) {
    // Rows that another tool has appended have no change id, and so share the key NULL.
    const textOf = (rows: Cell[][]): string => `${rows.map((row) => JSON.stringify(row)).sort()}`;
    const counts = { source: String(inTable.length), target: String(inCopy.length) };
    return textOf(inTable) === textOf(inCopy) ? [] : [{ kind: "duplicate", key, ...counts }];
  }
  const [[wanted], [stored]] = [inTable, inCopy];
  if (!wanted || !stored) return [{ kind: wanted ? "missing" : "extra", key }];
  return columns.flatMap(({ name: column }, at): Difference[] =>
    wanted[at] === stored[at] ? [] : [{ kind: "different", key, column, source: wanted[at], target: stored[at] }],
  );
}
