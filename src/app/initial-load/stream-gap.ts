import { parsedImage, type SentImage } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { findByName } from "../../model/names.js";
import { compareOrder } from "../../model/rank.js";
import type { StagedChange } from "../../model/staged-change.js";
import { CHANGES_CHECKED, describeGap, type KeyedChange, rowsNeeded } from "../../pipeline/commit/export-gap.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { type Key, keyOf } from "../../pipeline/schema/keys.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { readerFor } from "../verify/compared-columns.js";
import type { TargetTable } from "../verify/target-table.js";

/** Refuses an export that the settings, or the changes staged so far, show to be older than the stream's start. */
export async function refuseGap(
  context: MergeContext,
  source: SourceRows,
  target: TargetTable,
  asOf: string,
): Promise<void> {
  const afterScn = target.route.rule.afterScn ?? context.settings.afterScn;
  if (afterScn !== undefined && BigInt(afterScn) > BigInt(asOf)) {
    throw new StagemergeError(
      "config",
      `${target.name}: the export is as of ${asOf}, and \`afterScn\` skips the changes up to ${afterScn}`,
      { fix: `Set \`afterScn\` to ${asOf} and have the source send its changes since then, or export again.` },
    );
  }

  const keys = target.keysFor(source);
  if (keys.length === 0) return;
  const parts = keys.map((name) => {
    const index = source.columns.findIndex((column) => column.name === name);
    const { type = "number" } = source.columns[index] ?? {};
    const column = target.stored(name) ?? (type === "number" ? undefined : { type });
    return { staged: target.stagedName(name), index, read: readerFor(column, context.settings.timeZone) };
  });
  const cellsIn = (text: SentImage | undefined): (Cell | undefined)[] => {
    const image = Object.entries(parsedImage(text));
    return parts.map(({ staged, read }) => {
      const member = findByName(image, staged, ([name]) => name);
      return member && read(member[1]);
    });
  };
  const changes = (await firstChanges(context, target)).flatMap((change): KeyedChange[] => {
    const [old, now] = [cellsIn(change.before), cellsIn(change.after)];
    const [from, key] = [keyFrom(old, now), keyFrom(now, old)];
    const { operation, commitNumber } = change;
    return key === undefined && operation !== "truncate" ? [] : [{ operation, commitNumber, key: key ?? null, from }];
  });

  const needed = rowsNeeded(changes, asOf);
  if (needed.size === 0) return;
  for await (const rows of source.read())
    for (const { values } of rows) needed.delete(keyOf(parts.map(({ index, read }) => read(values[index] ?? null))));
  const [gap] = needed;
  if (!gap) return;
  throw new StagemergeError("input", `${target.name}: ${describeGap(gap[1], keys, gap[0], asOf)}`, {
    fix: `Have the source send its changes since ${asOf}. Or load a newer export, or the table from \`source.database\`.`,
  });
}

/** A key whose cells come from the first image, or else from the second. Undefined if both lack a cell. */
function keyFrom(first: (Cell | undefined)[], second: (Cell | undefined)[]): Key | undefined {
  const cells = first.map((cell, part) => (cell === undefined ? second[part] : cell));
  return cells.includes(undefined) ? undefined : keyOf(cells as Cell[]);
}

/** The stream's first changes, in order; none if retention has removed them. */
async function firstChanges({ stage }: MergeContext, { name }: TargetTable): Promise<StagedChange[]> {
  if ((await new TableLog(stage.store, name).retentionBoundary()) > 0) return [];
  let changes: StagedChange[] = [];
  for (const entry of await stage.entriesAfter(name, 0)) {
    if (changes.length >= CHANGES_CHECKED) break;
    const streamed = (await stage.readChanges(entry)).filter(({ ddl, position }) => !ddl && position !== undefined);
    changes = changes.concat(streamed);
  }
  return changes.sort(compareOrder);
}
