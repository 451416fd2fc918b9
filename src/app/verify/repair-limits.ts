// A wrong address, a half-restored database or a missing right can make a source look as if it had lost its rows. So a
// repair that nobody has asked for stays small where it destroys, and copies nothing that the user may have left out.

import { CheckLog, unknownResultOf } from "../../pipeline/commit/check-log.js";
import { appliesTruncates } from "../../pipeline/stage/ddl/judge-ddl.js";
import type { DatabaseTable } from "../../sources/database/database-table.js";
import type { LiveComparison } from "./live-comparison.js";
import type { Limits, Obstacle } from "./repair.js";

/** A large share is more than both of these. */
const LARGE = { share: 0.2, rows: 10 };

/** `confirmed` is a command with --yes. */
export type Asker = "worker" | "user" | "confirmed";

/** How many of the rows that were compared are `extra` in the table, and how many are `missing` from it. */
export interface Extent {
  rows: number;
  extra: number;
  missing: number;
}

export async function limitsFor(comparison: LiveComparison, asker: Asker, extent: Extent): Promise<Limits> {
  if (asker === "confirmed") return {};
  const { context, target, columns } = comparison;
  const unknown = unknownResultOf(target.done, await new CheckLog(context.stage.store, target.name).read());
  const command = `stagemerge verify ${target.name} --repair`;
  const isLarge = (count: number): boolean => count > LARGE.rows && count > LARGE.share * extent.rows;
  const ask = (cause: string, fix = ""): Obstacle => ({
    cause,
    fix: `Check that \`source.database\` is the right one. If those rows are to go, run \`${command} --yes\`.${fix}`,
  });

  const limits: Limits = {};
  if (extent.extra > 0 && (await isEmpty(comparison.source))) limits.removing = ask("its source shows no rows at all");
  else if (isLarge(extent.extra) && !unknown?.mayRemoveRows)
    limits.removing = ask(`its source lacks ${Math.round((100 * extent.extra) / extent.rows)}% of its rows`);
  else if (!appliesTruncates(target.route, context.settings))
    limits.removing = ask(
      "it keeps the rows of a truncate",
      " If they are to stay, set `verify: off` in its `map` entry.",
    );
  if (asker === "user") return limits;

  if (isLarge(extent.missing) && !unknown && !context.settings.source.database?.initialLoad) {
    const fix = `To load them, run \`${command}\`. If they are to stay out, set \`verify: off\` in its \`map\` entry.`;
    limits.inserting = { cause: "`initialLoad` is off, and it lacks a large share of its source's rows", fix };
  }
  const isUnsent = (at: number): boolean => {
    const column = columns.stored[at];
    return !column || (column.unclaimed === true && column.origin === "unknown");
  };
  const hasRows = columns.names.some((_, at) => !isUnsent(at));
  const isExpected = (name: string): boolean => !hasRows || (unknown !== undefined && target.wasAdded(name));
  limits.withheld = columns.names.filter((name, at) => at >= columns.keyCount && isUnsent(at) && !isExpected(name));
  return limits;
}

async function isEmpty(source: DatabaseTable): Promise<boolean> {
  for await (const rows of source.chunks(undefined, async () => {})) if (rows.length > 0) return false;
  return true;
}
