import pLimit from "p-limit";
import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import type { Manifest } from "../../model/manifest.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { Stage } from "../../pipeline/stage/stage.js";
import type { Settings } from "../../settings/settings.js";
import { type StatusContext, status } from "../operations/status.js";

/** How long a run that is to catch up waits out an outage, unless it has a time limit of its own. */
const LONGEST_OUTAGE_MS = 60_000;
/** Fewer failures are mishaps, however far apart they are, as during one long merge. */
const FAILURES_OF_AN_OUTAGE = 5;

/** Refuses, before any work is done, a source that cannot tell where it ends. */
export function refuseEndlessSources({ source }: Settings): void {
  if (!source.dataStream) return;
  throw new StagemergeError(
    "config",
    "--until-caught-up cannot be used with `source.dataStream`: a Data Stream does not tell where its trail ends",
    { fix: "Run without it, or end the run with --max-duration." },
  );
}

/** Calls `giveUp` with the error of an outage during which nothing has been staged or merged for too long. */
export function watchOutages(giveUp: (error: StagemergeError) => void, now = () => performance.now()): Listener {
  let outage: { since: number; failures: number } | undefined;
  return (event) => {
    if (event.type === "staged" || event.type === "merged") outage = undefined;
    if (event.type !== "retrying") return;
    outage ??= { since: now(), failures: 0 };
    if (++outage.failures >= FAILURES_OF_AN_OUTAGE && now() - outage.since >= LONGEST_OUTAGE_MS) giveUp(event.error);
  };
}

/** An error for each table that has not merged its batches up to `manifest`. Other workers may have staged more since. */
export async function leftUnmerged({ store }: Stage, { heads }: Manifest): Promise<StagemergeError[]> {
  const errors = await pLimit(TABLES_AT_ONCE).map(Object.entries(heads), async ([table, { batch }]) => {
    const log = new TableLog(store, table as TableName);
    const state = (await log.done.newest())?.state;
    if ((state?.through ?? 0) >= batch && !state?.needsRebuild) return [];
    const [cause, fix] = (await log.isPaused())
      ? ["is paused, and has", `Run \`stagemerge resume ${table}\`, and run again.`]
      : ["has", "Run again. `stagemerge status` shows what the table waits for."];
    return new StagemergeError("held", `${table} ${cause} staged changes that are not merged`, { fix });
  });
  return errors.flat();
}

/** An error for each table that may differ from its source, although its changes are merged. */
export async function leftInDoubt(context: StatusContext): Promise<StagemergeError[]> {
  return (await status(context)).flatMap(({ doubt }) =>
    doubt ? new StagemergeError("held", doubt.message, doubt) : [],
  );
}

export function stoppedEarly(): StagemergeError {
  return new StagemergeError("transient", "The run was stopped before it had caught up", {
    fix: "Nothing is lost. Run again, and it goes on from here.",
  });
}
