import type { Done } from "../../pipeline/commit/plan.js";
import type { TableLog } from "../../pipeline/commit/table-log.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { type CopiedTable, copiesOfTable } from "../../settings/copies/copied-tables.js";
import { readDrift, readProgress } from "./progress.js";

/** Worst first. */
export const COPY_STATES = ["stopped", "unreachable", "filling", "drifted", "waiting", "behind", "current"] as const;

export interface CopyStatus {
  /** The copy's URL, without its login. */
  database: string;
  /** `schema.table` there. */
  target: string;
  state: (typeof COPY_STATES)[number];
  /** Since when it has failed, or else has lacked a plan. Null if it has done neither. */
  since: string | null;
  /** The plans that the Delta table has had since the copy's. */
  pendingPlans: number;
  /** How long the oldest of them has waited; 0 if none does. */
  lagSeconds: number;
  /** Why it is stopped, unreachable or drifted. */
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
      const [{ plan, isFilling, waitsAt, problem }, differingRows] = await Promise.all([
        readProgress(stage.store, copy),
        readDrift(stage.store, copy),
      ]);
      const isWaiting = !done?.table || waitsAt === done.number;
      const pendingPlans = isWaiting ? 0 : Math.max(done.number - plan, 0);
      const drift = differingRows > 0 && !isFilling ? describeDrift(copy, differingRows) : null;
      const oldest =
        (pendingPlans > 0 || isFilling) &&
        ((await log.done.asWritten(isFilling ? plan : plan + 1)) ??
          (await log.done.asWritten(await log.retentionBoundary())));
      const states = {
        stopped: problem && !problem.isOutage,
        unreachable: problem,
        filling: isFilling,
        drifted: drift,
        waiting: isWaiting,
        behind: pendingPlans > 0,
        current: true,
      };
      return {
        database: copy.database,
        target: `${copy.name.schema}.${copy.name.table}`,
        state: COPY_STATES.find((state) => states[state]) ?? "current",
        since: problem?.since ?? (oldest ? oldest.at : null),
        pendingPlans,
        lagSeconds: oldest ? Math.max(Math.round((Date.now() - Date.parse(oldest.at)) / 1000), 0) : 0,
        problem: problem ? { message: problem.message, fix: problem.fix ?? null } : drift,
      };
    }),
  );
}

function describeDrift({ table, place }: CopiedTable, differingRows: number): CopyStatus["problem"] {
  return {
    message: `${place} was found to differ from ${table} in ${differingRows === 1 ? "1 row" : `${differingRows} rows`}`,
    fix: `Run \`stagemerge verify ${table} --copies --repair\`.`,
  };
}
