import { mergeJob } from "../../../jobs/merge.js";
import type { Change } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { LoadState } from "../../pipeline/stage/load-state.js";
import { compareTable } from "../verify/compare-table.js";
import { ComparedColumns } from "../verify/compared-columns.js";
import { TargetTable } from "../verify/target-table.js";
import type { Step, TableLoad } from "./table-load.js";

/**
 * Steps that make the table equal to its source: `extra` rows alone are deleted, or `all` that differ are fixed.
 * A row that only differs because the stream is behind is no danger, as its changes rank above these steps.
 * `source` gives the load's rows as they are to be written.
 */
export async function* reconcile(
  load: TableLoad,
  rows: "extra" | "all",
  end: () => LoadState,
  source = load.source,
): AsyncIterable<Step[]> {
  const { context, signal } = load.run;
  const { keys, place } = load;
  const placement = await load.nextPlacement();
  await mergeAll(load);
  const target = await TargetTable.open(context, source.table, load.route);
  const others = rows === "all" ? source.columns.filter(({ name }) => !keys.includes(name)) : [];
  const columns = [...keys, ...others.map(({ name }) => name)];
  const compared = new ComparedColumns(source, target, keys, context.settings.timeZone, columns);
  const { mismatches } = await compareTable(source, target, compared, signal);
  const change = (operation: "insert" | "delete", cells: Cell[]): Change =>
    load.change(operation, Object.fromEntries(cells.map((cell, index) => [columns[index], cell])), placement);

  for await (const mismatch of mismatches) {
    const [row] = mismatch.source;
    if (row && rows === "extra") continue;
    yield [{ place, change: row ? change("insert", row) : change("delete", mismatch.key), state: load.state }];
  }
  yield [{ place, state: end() }];
}

/** A row that is staged but not yet in the table would escape the comparison. */
async function mergeAll({ run, target }: TableLoad): Promise<void> {
  if (await new TableLog(run.context.stage.store, target).isPaused()) {
    const fix = "Resume it, and run `stagemerge snapshot` again.";
    throw new StagemergeError("held", `${target} is paused, so its load cannot finish`, { fix });
  }
  const held = await mergeJob(run.context, target, run.signal);
  if (held) throw held;
  run.signal.throwIfAborted();
}
