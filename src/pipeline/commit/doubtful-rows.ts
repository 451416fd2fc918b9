import { MODES } from "../../model/modes.js";
import { compareOrder } from "../../model/rank.js";
import { whyNoMirror } from "../../settings/map/shaping.js";
import type { TypedChange } from "../schema/change-converter.js";
import { Hold } from "../schema/hold.js";
import { canBeCompared } from "../schema/reshaping.js";
import type { FoldJob } from "./fold-into-files.js";

/**
 * Deals with the rows that `where` or `addColumns` could not settle from the stream, among `changes`, which are folded.
 * The table is put in doubt if a comparison with its source will follow, or if no waiting record is to blame. Else it is held.
 */
export function settleDoubts({ context, log, draft, last }: FoldJob, changes: TypedChange[]): void {
  const doubtful = draft.after.shaping ? changes.filter(({ crossing }) => crossing?.doubt) : [];
  if (doubtful.length === 0) return;
  const isNew = ({ batch }: TypedChange): boolean => batch > (last?.state.through ?? 0);
  // A re-merge meets again what has been settled before.
  const touched = new Set(changes.filter(isNew).flatMap(({ key, from = key }) => [key, from]));
  const open = doubtful.filter(({ key }) => touched.has(key));
  const describe = ({ crossing }: TypedChange): string => `the record at ${crossing?.place} ${crossing?.doubt}`;

  const rule = context.map.ruleOf(log.table, context.stage.knownHead(log.table)?.source);
  const isCompared = canBeCompared(draft.after, rule, context.settings);
  const blocking = open.filter((change) => isNew(change) && !/^(not-)?found$/.test(change.crossing?.proviso ?? ""));
  if (blocking[0] && !isCompared) {
    throw new Hold(
      describe(blocking[0]),
      "Have the source log all columns of an update. For this row, set `source.database`, from which it is then repaired; or set the record aside, complete it and load it again.",
      blocking,
    );
  }
  const latest = open.sort(compareOrder).at(-1);
  if (!latest) return;
  const newest = changes.reduce((most, { batch }) => Math.max(most, batch), 0);
  const mayRemoveRows = draft.after.unknownResult?.mayRemoveRows === true;
  draft.after.unknownResult = { ddl: `rows of batch ${newest}`, cause: describe(latest), mayRemoveRows };
}

/** Puts a table in doubt that gets changes whose values may have been misread. One that cannot be compared only has the notice. */
export function doubtMisreadRows({ context, log, draft, fresh }: FoldJob): void {
  const head = context.stage.knownHead(log.table);
  const rule = head?.doubt && context.map.ruleOf(log.table, head.source);
  if (!head?.doubt || !rule || whyNoMirror(rule) || !MODES[draft.after.mode].keyed) return;
  const { batch: last, cause } = head.doubt;
  const newest = fresh.reduce((most, { batch }) => (batch <= last ? Math.max(most, batch) : most), 0);
  if (newest > 0) draft.after.unknownResult = { ddl: `values of batch ${newest}`, cause, mayRemoveRows: true };
}
