import { messageOf, StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { PointLog, type PointRecord, type StoredPoint } from "../../pipeline/commit/point-log.js";
import { pointsName } from "../../settings/own-tables.js";
import type { StageContext } from "../open-stage.js";
import { isOverdue, nextRecord, readStandings, revised } from "./next-record.js";
import { shown, withTables } from "./point-status.js";
import { writePointsTable } from "./points-table.js";

/** The revision of the record that this process has last written to the table, and whether that fails now. */
const written = new WeakMap<PointLog, { revision: number; isFailing?: boolean }>();

/**
 * Publishes the newest point that the tables have reached, and withdraws what no longer holds. Any process may do so at
 * any time, since all is derived from the stage. The record comes first, and the table follows it.
 */
export async function publishPoints(context: StageContext): Promise<PointRecord> {
  const { stage, settings, listen } = context;
  const log = PointLog.of(stage);
  if (!(await stage.newest()).stream?.milestones.length && log.known.revision === 0) return log.known;
  for (;;) {
    // The record is read first. Whatever has been withdrawn from it is then plain from the manifest and the tables too.
    const { revision, ...last } = await log.read();
    const next =
      settings.points === "off"
        ? { points: [], through: last.through }
        : await nextRecord(context, await stage.newest(), last);
    if (JSON.stringify(next) !== JSON.stringify(last) && !(await log.replace(revision, next))) continue;
    await copyToTable(context, log);
    const [newest] = withTables(next.points);
    if (newest && JSON.stringify(newest) !== JSON.stringify(withTables(last.points)[0])) {
      const { number, time, versions } = shown(newest);
      listen({ type: "point", point: number, time, tables: Object.keys(versions).length });
    }
    return next;
  }
}

/** Like `publishPoints`, for work that must go on without them. */
export async function tryToPublishPoints(context: StageContext): Promise<void> {
  await publishPoints(context).catch((error: unknown) => {
    if (!(error instanceof StagemergeError)) throw error;
    context.listen({ type: "notice", message: `The consistent points are not up to date: ${error.message}` });
  });
}

/** The oldest version of a table that a point has, once the points have let go of what they no longer need. */
export async function pinnedVersion(context: StageContext, table: TableName): Promise<number | undefined> {
  const oldestIn = ({ points }: PointRecord): StoredPoint | undefined => points.findLast(({ tables }) => tables[table]);
  const point = oldestIn(await PointLog.of(context.stage).read());
  if (!point) return undefined;
  // Publishing reads every table, which the maintenance of each must not do without a reason.
  const manifest = await context.stage.newest();
  const standings = await readStandings(context, manifest, [table]);
  const isSettled = revised(point, standings)?.tables[table]?.version === point.tables[table]?.version;
  const isCurrent = isSettled && !isOverdue(context, manifest, point);
  return (isCurrent ? point : oldestIn(await publishPoints(context)))?.tables[table]?.version;
}

/** A slower process may write older points over newer ones, so each looks afterwards whether it has. */
async function copyToTable(context: StageContext, log: PointLog): Promise<void> {
  // With `points: off`, the table by the default name is emptied.
  const name = pointsName({ ...context.settings, points: pointsName(context.settings) });
  const state = written.get(log) ?? { revision: 0 };
  written.set(log, state);
  try {
    for (let record = log.known; name && record.revision !== state.revision; record = await log.read()) {
      await writePointsTable(context, name, record.points);
      state.revision = record.revision;
    }
    state.isFailing = false;
  } catch (error) {
    const message = `The table of consistent points ${name} is not written: ${messageOf(error)}`;
    if (!state.isFailing) context.listen({ type: "notice", message: `${message}\n\`points\` takes another name.` });
    state.isFailing = true;
  }
}
