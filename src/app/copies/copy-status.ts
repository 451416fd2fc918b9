import type { Done } from "../../pipeline/commit/plan.js";
import type { TableLog } from "../../pipeline/commit/table-log.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { copiesOfTable } from "../../settings/copies/copied-tables.js";
import { readProgress } from "./progress.js";

/** Worst first. */
export const COPY_STATES = ["stopped", "unreachable", "filling", "behind", "current"] as const;

export interface CopyStatus {
  /** The copy's URL, without its login. */
  database: string;
  /** `schema.table` there. */
  target: string;
  state: (typeof COPY_STATES)[number];
  /** The plans that the Delta table has had since the copy's. */
  pendingPlans: number;
  /** How long the oldest of them has waited; 0 if none does. */
  lagSeconds: number;
  problem: { message: string; fix: string | null } | null;
}

/** Where a table's copies stood when they were last written or tried. `done` is the table's newest done record. */
export async function copyStatuses(
  { stage, settings }: Pick<IntakeContext, "stage" | "settings">,
  log: TableLog,
  done: Done | undefined,
): Promise<CopyStatus[]> {
  const copies = done?.state.schema.landing ? [] : copiesOfTable(settings, log.table);
  return Promise.all(
    copies.map(async (copy): Promise<CopyStatus> => {
      const { plan, isFilling, problem } = await readProgress(stage.store, copy);
      const pendingPlans = Math.max((done?.number ?? 0) - plan, 0);
      const oldest =
        (pendingPlans > 0 || isFilling) &&
        ((await log.done.asWritten(isFilling ? plan : plan + 1)) ??
          (await log.done.asWritten(await log.retentionBoundary())));
      const states = {
        stopped: problem && !problem.isOutage,
        unreachable: problem,
        filling: isFilling,
        behind: pendingPlans > 0 || plan === 0,
        current: true,
      };
      return {
        database: copy.database,
        target: `${copy.name.schema}.${copy.name.table}`,
        state: COPY_STATES.find((state) => states[state]) ?? "current",
        pendingPlans,
        lagSeconds: oldest ? Math.max(Math.round((Date.now() - Date.parse(oldest.at)) / 1000), 0) : 0,
        problem: problem ? { message: problem.message, fix: problem.fix ?? null } : null,
      };
    }),
  );
}
