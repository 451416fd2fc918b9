import { withFix } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import { formatTimestamp } from "../../model/values/time.js";
import { PointLog, type PointRecord, type StoredPoint } from "../../pipeline/commit/point-log.js";
import type { StatusContext } from "../operations/status.js";
import { leftOut, NO_END, NO_STREAM, NOT_MERGED, type Obstacle, OF_STREAM, TURNED_OFF } from "./obstacles.js";

/** A moment between two of the source's transactions, with the version that each table had then. */
export interface Point {
  /** A later point has a higher number. */
  number: number;
  /** The commit time at the source, up to which the point has every transaction. Null if the records have no times. */
  time: string | null;
  publishedAt: string;
  /** Each table's Delta version. */
  versions: Record<TableName, number>;
  /** Why each of the other tables is not in the point. */
  leftOut: Record<TableName, string>;
}

export interface PointStatus {
  /** Newest first. An older one is the last that has a table which the later ones leave out. */
  points: Point[];
  /** Why there is no point, or why no new one comes. */
  obstacle: Obstacle | null;
}

/** It reads only the stage, with at most two requests beyond those for the manifest. */
export async function pointStatus({ stage, settings }: StatusContext, known?: Manifest): Promise<PointStatus> {
  if (settings.points === "off") return { points: [], obstacle: TURNED_OFF };
  const [manifest, record] = await Promise.all([known ?? stage.newest(), PointLog.of(stage).read()]);
  return { points: withTables(record.points).map(shown), obstacle: obstacleOf(manifest, record) };
}

export function withTables(points: StoredPoint[]): StoredPoint[] {
  return points.filter(({ tables }) => Object.keys(tables).length > 0);
}

export function shown({ number, time, at, tables, leftOut }: StoredPoint): Point {
  return {
    number,
    time: time === undefined ? null : formatTimestamp(BigInt(time)),
    publishedAt: at,
    versions: Object.fromEntries(Object.entries(tables).map(([table, { version }]) => [table, version])),
    leftOut,
  };
}

export function obstacleOf({ stream }: Manifest, { points, obstacle, through }: PointRecord): Obstacle | null {
  if (stream?.obstacle) return OF_STREAM[stream.obstacle];
  if (obstacle) return obstacle;
  const [newest] = points;
  if (newest && Object.keys(newest.tables).length > 0) return null;
  const [first] = Object.entries(newest?.leftOut ?? {});
  if (first) return leftOut(...first);
  if (!stream) return NO_STREAM;
  if (stream.milestones.some(({ batch }) => batch > through)) return NOT_MERGED;
  const hasUnfilledCount = Object.values(stream.counts?.open ?? {}).some(({ count }) => count);
  return hasUnfilledCount ? OF_STREAM.uncounted : NO_END;
}

export function nameOf({ number, time }: Point): string {
  return time ? `${number}, as of ${time}` : String(number);
}

/** What `status` says, in paragraphs. */
export function describePoints({ points: [newest, ...older], obstacle }: PointStatus): string[] {
  const why = (start: string): string[] =>
    obstacle ? [withFix({ message: `${start}: ${obstacle.message}.`, fix: obstacle.fix })] : [];
  // Nobody misses points who has turned them off, or has no stream.
  if (!newest) return obstacle === TURNED_OFF || obstacle === NO_STREAM ? [] : why("There is no consistent point");
  const missing = (Object.entries(newest.leftOut) as [TableName, string][]).map(([table, reason]) => {
    const last = older.find(({ versions }) => table in versions);
    return `It leaves out ${table}, as ${reason}.${last ? ` The last point with that table is ${nameOf(last)}.` : ""}`;
  });
  const shownOnes =
    missing.length > 5 ? [...missing.slice(0, 4), `It leaves out ${missing.length - 4} more.`] : missing;
  return [[`The newest consistent point is ${nameOf(newest)}.`, ...shownOnes].join("\n"), ...why("No new point comes")];
}
