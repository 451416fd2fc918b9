import { readProgress } from "../copies/progress.js";
import { copiesIn, updateCopies } from "../copies/update-copies.js";
import { standing } from "./clean-table.js";
import type { Subject } from "./subject.js";

/** Brings a table's copies up to date. Returns those that have not had the plan `erasedBy`, and so may have the values. */
export async function cleanCopies(subject: Subject, erasedBy: number): Promise<string[]> {
  const { context, table, log } = subject;
  const copies = await copiesIn(context, [table]);
  const done = copies.length > 0 ? await log.done.newest() : undefined;
  if (!done?.table || done.state.schema.landing) return [];
  for (const { message } of await updateCopies(context, [table])) context.listen({ type: "notice", message });
  // The copies of a dropped table keep their rows, and no plan can take one out.
  const hasTable = (await standing(subject)) !== undefined;
  const left: string[] = [];
  for (const copy of copies) {
    const { plan, isFilling } = await readProgress(context.stage.store, copy);
    if (!hasTable || isFilling || plan < erasedBy) left.push(copy.place);
  }
  return left;
}
