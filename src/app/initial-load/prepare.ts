import { remergeJob } from "../../../jobs/remerge.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { MODES } from "../../model/modes.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { completeError, FRESH_EXPORT, repairFromExport, takesExport } from "../../pipeline/commit/complete-fix.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import {
  hasStream,
  isFilled,
  type LoadState,
  loadNamed,
  loadNameOf,
  phaseOf,
} from "../../pipeline/stage/load-state.js";
import type { Route } from "../../settings/map/table-map.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { TargetTable } from "../verify/target-table.js";
import { obstaclesTo, renamingsIn, timesHeldAsText } from "./obstacles.js";
import { refuseGap } from "./stream-gap.js";
import { type LoadRun, TableLoad } from "./table-load.js";

/** A mapped table that may need an initial load. */
export interface Candidate<Rows extends SourceRows> extends Pick<LoadState, "from" | "asOf"> {
  table: SourceTable;
  route: Route;
  open(target: TargetTable): Promise<Rows>;
}

interface Prepared<Rows extends SourceRows> {
  loads: TableLoad<Rows>[];
  /** Tables that were loaded before, or filled by another tool. */
  skipped: TableName[];
  errors: StagemergeError[];
}

/** Decides, before any row is staged, which tables are loaded, which are resumed and which cannot be. */
export async function prepare<Rows extends SourceRows>(
  run: LoadRun,
  candidates: Candidate<Rows>[],
  replace: TableName[],
): Promise<Prepared<Rows>> {
  const prepared: Prepared<Rows> = { loads: [], skipped: [], errors: [] };
  const { heads } = await run.context.stage.newest();
  for (const candidate of candidates) {
    const { route } = candidate;
    const sharing = candidates.filter((other) => other.route.target === route.target).map(({ table }) => table);
    const rivals = route.rule.combine ? [] : sharing.concat(heads[route.target]?.source ?? []);
    const refuse = async (error: StagemergeError): Promise<void> =>
      void prepared.errors.push(await completeError(run.context, route.target, error, candidate.table));
    try {
      const begun = await begin(run.context, candidate, replace.includes(route.target));
      if (!begun) {
        if (!prepared.skipped.includes(route.target)) prepared.skipped.push(route.target);
        continue;
      }
      const { target, state } = begun;
      const source = await candidate.open(target);
      const obstacles = obstaclesTo(source, target, rivals, run.context.settings.format, state.from === "database");
      for (const obstacle of obstacles) await refuse(obstacle);
      if (obstacles.length > 0) continue;
      if (state.asOf !== undefined && state.rows === 0) await refuseGap(run.context, source, target, state.asOf);
      const load = new TableLoad(run, source, route, target.keysFor(source), state);
      const notices = load.isReading ? [...renamingsIn(source, target), ...timesHeldAsText(source, target)] : [];
      for (const message of notices) run.context.listen({ type: "notice", message });
      prepared.loads.push(load);
    } catch (error) {
      if (!isKind(error, "input", "config", "held")) throw error;
      const isHold = error.kind === "held";
      await refuse(isHold ? new StagemergeError("held", `${route.target}: ${error.message}`, error) : error);
    }
  }
  return prepared;
}

/** The checkpoint from which a table's initial load starts or resumes. Undefined if there is nothing to do. */
async function begin(
  context: MergeContext,
  { table, route, from, asOf }: Candidate<SourceRows>,
  replaces: boolean,
): Promise<{ target: TargetTable; state: LoadState } | undefined> {
  const manifest = await context.stage.newest();
  const earlier = loadNamed(manifest, loadNameOf(manifest, route, table));
  const phase = earlier && phaseOf(earlier);
  const isLoaded = phase !== undefined && isFilled(phase);
  const isUnderWay = replaces ? phase === "replacing" || phase === "sweeping" : phase !== "loaded";
  const resumes = earlier?.from === from && isUnderWay;
  if (earlier && !resumes && !replaces) {
    if (earlier.from === from || (from === "database" && isLoaded)) return undefined;
    throw needsReplace(route, `was ${isLoaded ? "" : "partly "}loaded from another source or export`);
  }

  if (from !== "database" && manifest.heads[route.target]?.lineage?.beginning) {
    throw refusal(
      `An export ranks before all else in ${route.target}, and so before the statement that renamed its table or created it again`,
      otherWaysThanAnExport(route.target),
    );
  }

  if (asOf !== undefined && route.rule.combine)
    throw refusal(`--as-of cannot be checked in ${route.target}, which is combined`, "Leave it out.");

  let target = await TargetTable.open(context, table, route);
  if (resumes) return { target, state: earlier };
  if (replaces) {
    await checkReplaceable(context, route, from);
    const hasStreamed = Boolean(manifest.heads[route.target]?.epochs.length);
    if (from !== "database" && asOf === undefined && hasStreamed && MODES[target.schema.mode].hasCopies) {
      throw refusal(
        `${route.target} has no key, so its kept changes would count once more on top of an export`,
        `Give --as-of, if its records have commit numbers. ${otherWaysThanAnExport(route.target)}`,
      );
    }
    if (target.done?.state.through && !target.info) {
      await remergeJob(context, route.target, { partial: true });
      target = await TargetTable.open(context, table, route);
    }
  } else if (
    target.done ? !target.done.state.beganEmpty : target.info && !(await context.engine.isEmpty(target.name))
  ) {
    if (from === "database") return undefined;
    throw needsReplace(route, "had rows before stagemerge took it over");
  }

  const state: LoadState = { from, step: "rows", replaces, rows: 0, asOf };
  if (from === "database") state.beganAt = new Date().toISOString();
  if (from !== "database" || !MODES[route.rule.mode].keyed) return { target, state };
  const watch = { batch: manifest.number, until: 0 };
  const mayHaveGap = !hasStream(manifest, context.settings, table);
  return { target, state: { ...state, mayHaveGap, beganAfter: manifest.number, watch } };
}

async function checkReplaceable({ stage, listen }: MergeContext, { target, rule }: Route, from: string): Promise<void> {
  if (!MODES[rule.mode].keyed) {
    throw refusal(
      `${target} has \`mode: append\`, and its rows cannot be replaced`,
      `Give its source a new target, as in \`target: ${target}_2\`, and load it without --replace.`,
    );
  }
  if (from !== "database" && !(await takesExport(stage, target))) {
    throw refusal(
      `An export ranks before all else in ${target}, which has rows from the database or from batches that retention removed`,
      otherWaysThanAnExport(target),
    );
  }
  if (from === "database" || !(await stage.newest()).heads[target]?.epochs.length) return;
  const message = `${target}: the stream's kept changes are applied over the export. If they are what is wrong, run \`${repairFromExport(target)}\`. ${FRESH_EXPORT}`;
  listen({ type: "notice", message });
}

function otherWaysThanAnExport(target: TableName): string {
  return `Load it from \`source.database\`, or run \`${repairFromExport(target)}\`. ${FRESH_EXPORT}`;
}

function needsReplace({ target }: Route, cause: string): StagemergeError {
  return refusal(`${target} ${cause}`, `To load it afresh, add --replace ${target}.`);
}

function refusal(message: string, fix: string): StagemergeError {
  return new StagemergeError("config", message, { fix });
}
