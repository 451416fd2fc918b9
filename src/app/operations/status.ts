import pLimit from "p-limit";
import type { OtherWrite } from "../../model/engine.js";
import { isKind, type StagemergeError } from "../../model/errors.js";
import { type MergeCounts, NO_MERGE_COUNTS } from "../../model/events.js";
import { hasEnded } from "../../model/lineage.js";
import { countOf, type Manifest, type TableHead } from "../../model/manifest.js";
import { MODES } from "../../model/modes.js";
import { sourcesOf } from "../../model/shards.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import { formatSourceTable, type TableName } from "../../model/table-name.js";
import { formatTimestamp } from "../../model/values/time.js";
import { CheckLog, type CheckRecord, type Drift, unknownResultOf } from "../../pipeline/commit/check-log.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { standingHold, TableLog } from "../../pipeline/commit/table-log.js";
import { describeRisks } from "../../pipeline/stage/checks/risks.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { awaitsLoad } from "../../pipeline/stage/load-state.js";
import { keptFrom } from "../../settings/map/kept-table.js";
import { captureDoubt } from "../capture/capture-doubt.js";
import { type CopyStatus, copyStatuses } from "../copies/copy-status.js";
import { whyLeftOut } from "./left-out.js";
import { describeSnapshots, type OnlySnapshot, onlySnapshot } from "./only-snapshot.js";

export interface TableStatus {
  table: TableName;
  /** A combined table has a list, with commas. */
  source: string;
  state: "merged" | "behind" | "untrusted" | "drifted" | "held" | "paused" | "ended" | "snapshot";
  /** When this state began; null if that is not known. */
  since: string | null;
  /** One of its records in the stage cannot be read. It is then `held`, and its figures are not known. */
  isDamaged?: true;
  /** The totals of all merges so far. */
  counts: MergeCounts;
  pendingBatches: number;
  pendingChanges: number;
  /** The latest commit time among the merged changes. */
  mergedUpTo: string | null;
  /** The highest position among the merged changes. A combined table has none. */
  mergedPosition: string | null;
  /** How long the oldest pending batch has waited; 0 if none does. */
  lagSeconds: number;
  /** When the oldest pending batch was staged. */
  waitingSince: string | null;
  lastMerge: string | null;
  /** The last change to the table's rows that was not stagemerge's, since the last re-merge. */
  otherWriter: OtherWrite | null;
  hold: { message: string; fix: string | null } | null;
  /** Why the table may differ from its source, although its merges go on. */
  doubt: { message: string; fix: string } | null;
  /** The ways in which the table may differ from its source unnoticed, each with its fix. */
  risks: string[];
  /** When the table was last found equal to its source. */
  equalAt: string | null;
  /** A difference from the source that has been found, and not repaired. */
  drift: Drift | null;
  /** How many rows comparisons with the source have repaired in all. */
  repairedRows: number;
  /** Why no more changes will come, as after the source has renamed the table. */
  ended: string | null;
  /** Set if no stream feeds the table, whatever its state. */
  snapshot: OnlySnapshot | null;
  /** The table's copies in other databases. They do not count for `state`. */
  copies: CopyStatus[];
}

export type StatusContext = Pick<IntakeContext, "stage" | "map" | "settings">;

/** The status of every table. It reads only the stage, so it works while the engine is down. */
export async function status(context: StatusContext): Promise<TableStatus[]> {
  const manifest = await context.stage.newest();
  const tables = (Object.keys(manifest.heads) as TableName[]).sort((a, b) => a.localeCompare(b));
  return pLimit(TABLES_AT_ONCE).map(tables, (table) =>
    statusOf(context, manifest, table).catch((error: unknown) =>
      isKind(error, "damaged") ? damagedStatus(manifest, table, error) : Promise.reject(error),
    ),
  );
}

/** Says in notices which tables no stream feeds. It reads a status only if there is such a table. */
export async function announceSnapshots(context: StatusContext & Pick<IntakeContext, "listen">): Promise<void> {
  const manifest = await context.stage.newest();
  if (!Object.keys(manifest.heads).some((table) => onlySnapshot(context.settings, manifest, table as TableName)))
    return;
  for (const message of describeSnapshots(await status(context))) context.listen({ type: "notice", message });
}

async function statusOf(context: StatusContext, manifest: Manifest, table: TableName): Promise<TableStatus> {
  const { stage, map, settings } = context;
  const head = manifest.heads[table] as TableHead;
  const log = new TableLog(stage.store, table);
  const [done, paused, checks, lastHold] = await Promise.all([
    log.done.newest(),
    log.isPaused(),
    new CheckLog(stage.store, table).read(),
    log.holds.newest(),
  ]);
  const { equalAt = null, drift = null, repairedRows = 0 } = checks;
  const pending = await stage.entriesAfter(table, done?.state.through ?? 0, stage.known);
  const held = standingHold(lastHold, done);
  const hold = held ? { message: held.message, fix: held.fix ?? null } : null;
  const ended = endOf(head) ?? whyLeftOut(map, table, head.source);
  const isCompared = !ended && (!done || MODES[done.state.schema.mode].keyed);
  const uncaptured = ended ? undefined : captureDoubt(settings, manifest, head);
  const doubt = uncaptured ?? (isCompared ? (doubtOf(table, head) ?? doubtAfterDdl(table, done, checks)) : null);
  const isFilling = head.lineage?.isFilling || awaitsLoad(manifest, settings, table, done?.state.beganEmpty);
  const isBehind = pending.length > 0 || done?.state.needsRebuild || isFilling;
  const time = done?.state.peaks?.time;
  const mergedUpTo = time === undefined ? null : formatTimestamp(BigInt(time));
  const lastMerge = done?.state.mergedAt ?? null;
  const snapshot = ended ? null : onlySnapshot(settings, manifest, table, { lastMerge, mergedUpTo, equalAt });
  const states = { paused, held: hold, drifted: !ended && drift, untrusted: doubt, behind: isBehind, ended, snapshot };
  const state = (Object.keys(states) as (keyof typeof states)[]).find((state) => states[state]) ?? "merged";
  const waitingSince = pending[0]?.at ?? null;
  const beginnings: Partial<Record<TableStatus["state"], string | null | undefined>> = {
    held: held?.at,
    drifted: drift?.at,
    behind: waitingSince,
    snapshot: snapshot?.asOf,
    merged: lastMerge,
  };
  return {
    table,
    source: sourceOf(head),
    state,
    since: beginnings[state] ?? null,
    counts: done?.state.totals ?? NO_MERGE_COUNTS,
    pendingBatches: pending.length,
    pendingChanges: pending.reduce((sum, { counts }) => sum + countOf(counts), 0),
    mergedUpTo,
    mergedPosition: head.shards ? null : (done?.state.peaks?.lastPosition ?? null),
    lagSeconds: pending[0] ? Math.max(Math.round((Date.now() - Date.parse(pending[0].at)) / 1000), 0) : 0,
    waitingSince,
    lastMerge,
    otherWriter: done?.state.otherWriter ?? null,
    hold,
    doubt,
    risks: describeRisks(table, Object.values(head.risks ?? {})),
    equalAt,
    drift: ended ? null : drift,
    repairedRows,
    ended,
    snapshot,
    copies: await copyStatuses(context, log, done),
  };
}

function damagedStatus({ heads }: Manifest, table: TableName, { message, fix }: StagemergeError): TableStatus {
  return {
    table,
    source: sourceOf(heads[table] as TableHead),
    state: "held",
    since: null,
    isDamaged: true,
    counts: NO_MERGE_COUNTS,
    pendingBatches: 0,
    pendingChanges: 0,
    mergedUpTo: null,
    mergedPosition: null,
    lagSeconds: 0,
    waitingSince: null,
    lastMerge: null,
    otherWriter: null,
    hold: { message: `${table} is held: ${message}`, fix: fix ?? null },
    doubt: null,
    risks: [],
    equalAt: null,
    drift: null,
    repairedRows: 0,
    ended: null,
    snapshot: null,
    copies: [],
  };
}

function sourceOf({ shards, source }: TableHead): string {
  return shards?.map(({ name }) => name).join(", ") ?? formatSourceTable(source);
}

function endOf(head: TableHead): string | null {
  if (!sourcesOf(head).every(hasEnded)) return null;
  const kept = keptFrom(head.source);
  if (kept) return `It keeps the rows that ${formatSourceTable(kept.table)} had before it was replaced`;
  const to = head.lineage?.renamed?.to;
  return to?.name ? `The source has renamed it to ${formatSourceTable(to)}` : "The source no longer has it";
}

function doubtAfterDdl(table: TableName, done: Done | undefined, checks: CheckRecord): TableStatus["doubt"] {
  const unknown = unknownResultOf(done, checks);
  if (!unknown) return null;
  return {
    message: `${table} has not been compared with its source yet, and ${unknown.cause}`,
    fix: `A worker compares it by itself. Without one, run \`stagemerge verify ${table} --repair\`.`,
  };
}

function doubtOf(table: TableName, head: TableHead): TableStatus["doubt"] {
  const doubted = sourcesOf(head).filter((state) => state.missedSnapshot);
  const missedSnapshot = doubted[0]?.missedSnapshot;
  if (!missedSnapshot) return null;
  const part = head.shards ? doubted.map(({ source }) => formatSourceTable(source)).join(", ") : "this table";
  return {
    message:
      `${table} may have rows that its source has lost: the connector took another snapshot, at ` +
      `${missedSnapshot.position.text}, which has not shown that it sent all of ${part}`,
    fix:
      "If more of the snapshot is to come, load it. If it is all there, as when the table has no row or only one, " +
      `run \`stagemerge sweep ${table}\`. If it left out this table or some of its rows, add --keep.`,
  };
}
