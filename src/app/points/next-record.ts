// Works out the record of points from the milestones in a manifest and from where the tables stand.

import pLimit from "p-limit";
import type { Manifest } from "../../model/manifest.js";
import { type Milestone, PROBATION_MS } from "../../model/milestones.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import type { PointRecord, StoredPoint } from "../../pipeline/commit/point-log.js";
import { hasDiscards } from "../../pipeline/stage/discards.js";
import type { StatusContext } from "../operations/status.js";
import { DISCARDS, lateRecords } from "./obstacles.js";
import { Standing } from "./standing.js";

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];

export type Standings = Map<TableName, Standing>;

export async function readStandings(
  context: StatusContext,
  manifest: Manifest,
  tables: TableName[],
): Promise<Standings> {
  const all = await pLimit(TABLES_AT_ONCE).map(tables, (table) => Standing.read(context, manifest, table));
  return new Map(all.map((standing) => [standing.table, standing]));
}

export async function nextRecord(context: StatusContext, manifest: Manifest, last: PointRecord): Promise<PointRecord> {
  const standings = await readStandings(context, manifest, (Object.keys(manifest.heads) as TableName[]).sort());
  const all = [...standings.values()];
  const reached = (manifest.stream?.milestones ?? []).filter(
    (milestone) => milestone.batch >= last.through && !all.some((standing) => standing.holdsBack(milestone)),
  );
  const late = lastLate(all);
  const isOnProbation = ({ at, batch }: Milestone): boolean =>
    late !== undefined && (batch < late.batch || Date.parse(at) < Date.parse(late.at) + PROBATION_MS);
  const newest = manifest.stream?.milestones.at(-1);
  const obstacle = (await hasDiscards(context.stage.store))
    ? DISCARDS
    : late && newest && isOnProbation(newest)
      ? lateRecords(late.table)
      : undefined;

  const kept = last.points
    .filter((point) => !hasExpired(context, manifest, point, standings))
    .flatMap((point) => revised(point, standings) ?? []);
  const fresh: StoredPoint[] = [];
  const isGivenUp = ({ batch, at }: Milestone): boolean =>
    batch === last.through && isOverdue(context, manifest, { number: batch, at });
  for (const milestone of obstacle ? [] : reached.filter((one) => !isOnProbation(one) && !isGivenUp(one)).reverse()) {
    const point = await pointAt(milestone, all, kept);
    if (point) fresh.push(point);
    // A table that is left out here may still have reached an earlier milestone.
    if (point && Object.keys(point.leftOut).length === 0) break;
  }
  const others = kept.filter(({ number }) => !fresh.some((point) => point.number === number));
  const points = needed([...fresh, ...others].sort((a, b) => b.number - a.number));
  return { points, through: reached.at(-1)?.batch ?? last.through, obstacle };
}

/** A published point without the tables that are withdrawn from it. Undefined if nothing is left of it. */
export function revised(point: StoredPoint, standings: Standings): StoredPoint | undefined {
  // A record that comes late may belong before the point.
  if ((lastLate([...standings.values()])?.batch ?? 0) > point.number) return undefined;
  const [tables, leftOut] = [{} as StoredPoint["tables"], { ...point.leftOut }];
  for (const [table, standing] of standings) {
    const entry = point.tables[table];
    const now = entry && standing.isFed ? standing.revise(entry, point.number) : undefined;
    if (now && "reason" in now) leftOut[table] = now.reason;
    else if (now) tables[table] = now;
  }
  return Object.keys(tables).length > 0 ? { ...point, tables, leftOut } : undefined;
}

/** Undefined if a table has gone past the milestone. A point that has no table still says why. */
async function pointAt(
  milestone: Milestone,
  standings: Standing[],
  kept: StoredPoint[],
): Promise<StoredPoint | undefined> {
  const known = kept.find(({ number }) => number === milestone.batch);
  const point: StoredPoint = {
    number: milestone.batch,
    time: milestone.time,
    at: known?.at ?? new Date().toISOString(),
    tables: {},
    leftOut: {},
  };
  const fed = standings.filter(({ isFed }) => isFed);
  const found = await pLimit(TABLES_AT_ONCE).map(fed, (one) => known?.tables[one.table] ?? one.at(milestone));
  for (const [index, { table }] of fed.entries()) {
    const entry = found[index];
    if (entry === "passed") return undefined;
    if (entry === undefined || entry === "absent") continue;
    if ("reason" in entry) point.leftOut[table] = entry.reason;
    else point.tables[table] = entry;
  }
  return point;
}

/** The newest point, and each older one that is the last to have its tables together. */
function needed(points: StoredPoint[]): StoredPoint[] {
  const covers = (later: StoredPoint, { tables }: StoredPoint): boolean =>
    Object.keys(tables).every((table) => table in later.tables);
  return points.filter((point, index) => !points.slice(0, index).some((later) => covers(later, point)));
}

/**
 * A point keeps old files on disk, so it is given up once the stream has gone on for a whole retention without it. It
 * stays for as long as one of its tables is stuck, or is catching up.
 */
function hasExpired(context: StatusContext, manifest: Manifest, point: StoredPoint, standings: Standings): boolean {
  if (!isOverdue(context, manifest, point)) return false;
  return !(Object.keys(point.tables) as TableName[]).some((table) => {
    const waiting = standings.get(table)?.waiting;
    return waiting && Date.now() - Date.parse(waiting.at) > HOUR_MS;
  });
}

/** A quiet stream keeps its point if that has all its changes, or all but those of a transaction that is known to be open. */
export function isOverdue(
  { settings }: StatusContext,
  { stream }: Manifest,
  { number, at }: Pick<StoredPoint, "number" | "at">,
): boolean {
  const { retention } = settings.stage;
  const changedAt = stream ? Date.parse(stream.changedAt ?? at) : Date.now();
  if (changedAt - Date.parse(at) > Math.max(retention, DAY_MS)) return true;
  const isOpen = !stream?.isAtEnd && (stream?.last?.hasMarks || stream?.counts?.hasMarkers);
  const isCurrent = stream?.milestones.at(-1)?.batch === number && (stream.bytes === 0 || isOpen);
  return !isCurrent && Date.now() - changedAt > retention + HOUR_MS;
}

function lastLate(standings: Standing[]): { table: TableName; batch: number; at: string } | undefined {
  const late = standings.flatMap(({ table, done }) => (done?.state.late ? { table, ...done.state.late } : []));
  return late.sort((a, b) => b.batch - a.batch)[0];
}
