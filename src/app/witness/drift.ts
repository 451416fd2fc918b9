import { type Drift, EXAMPLE_KEYS } from "../../pipeline/commit/check-log.js";
import { FRESH_EXPORT, repairFromExport } from "../../pipeline/commit/complete-fix.js";
import type { Suspicion } from "./examine-plan.js";
import type { Subject } from "./table-origin.js";

const NAMED_COLUMNS = 5;

/** Words the suspicions for users. There must be at least one. */
export function driftOf({ context, log: { table } }: Subject, suspicions: Suspicion[]): Drift {
  const columns = [...new Set(suspicions.flatMap(({ columns }) => columns))].slice(0, NAMED_COLUMNS);
  const signs = [
    columns.length > 0 && `a before image differed from its row in ${columns.join(", ")}`,
    suspicions.some(({ columns }) => columns.length === 0) && "an update found no row",
  ];
  return {
    at: suspicions.map(({ at }) => at).sort()[0] as string,
    foundBy: "stream",
    message: `${table} has missed changes of its source: ${signs.filter(Boolean).join(", and ")}`,
    keys: [...new Set(suspicions.map(({ label }) => label))].slice(0, EXAMPLE_KEYS),
    fix: context.settings.source.database
      ? `Run \`stagemerge verify ${table} --repair\`.`
      : `If records are only late, load them. If not, run \`${repairFromExport(table)}\`. ${FRESH_EXPORT}`,
  };
}
