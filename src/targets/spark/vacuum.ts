import type { TableName } from "../../model/table-name.js";
import { byNameOrPath } from "./by-path.js";
import { historySince, newestCommit } from "./history.js";
import type { Session } from "./session.js";
import { sql, tableIdentifier, text } from "./sql.js";
import { propertyPairs } from "./table-statements.js";
import { propertiesOf } from "./tables.js";

const DAY_MS = 86_400_000;
/** A removal is dated somewhat before its commit, and by the cluster's clock. */
const MARGIN_MS = 3_600_000;

const FILE_RETENTION = "delta.deletedFileRetentionDuration";
const LOG_RETENTION = "delta.logRetentionDuration";
const CHECKPOINT_INTERVAL = "delta.checkpointInterval";

/** Holds the table's own checkpoint interval while ours is set, so that a crash does not lose it. */
const OWN_INTERVAL = "stagemerge.checkpointInterval";
const UNSET = "unset";

/** The time of the last commit that was already older than the table's retention when that was lengthened. */
const FORGOTTEN_UNTIL = "stagemerge.removalsForgottenUntil";

/** VACUUM otherwise lists even the smallest table in 10,000 tasks. */
const FEW_LISTING_TASKS = { "spark.sql.sources.parallelPartitionDiscovery.parallelism": "32" };

/** Commits that name no data file. */
export const WITHOUT_FILES = /^(VACUUM (START|END)|(UN)?SET TBLPROPERTIES)$/;

/**
 * Vacuums by the table's own retention, on which its readers rely. A retention that does not reach back to
 * `keepSince` is lengthened: `RETAIN` would not do, since Delta forgets when a file was removed once that retention is over.
 * If that comes too late, nothing is vacuumed until `keepSince` has passed what Delta may have forgotten.
 * Returns the time at which more will have expired.
 */
export async function vacuum(
  session: Session,
  name: TableName,
  keepSince: Date,
  knownVersion = Infinity,
): Promise<Date | undefined> {
  const table = tableIdentifier(name);
  const properties = await propertiesOf(session, name);
  if (properties.has(OWN_INTERVAL)) await restoreInterval(session, table, properties.get(OWN_INTERVAL));

  let forgottenUntil = properties.get(FORGOTTEN_UNTIL) ?? "";
  const retentionOf = async (property: string, standard: string): Promise<number> => {
    const retention = text(properties.get(property) ?? standard);
    const [[millis] = []] = await session.rows(sql("retention-millis", { retention }));
    const needed = Date.now() - keepSince.getTime();
    if (Number(millis) >= needed) return Number(millis);
    const days = Math.floor(needed / DAY_MS) + 1;
    const change = { [property]: `interval ${days} days` };
    const expired = property === FILE_RETENTION && (await lastExpired(session, name, Number(millis), keepSince));
    if (expired && expired > forgottenUntil) change[FORGOTTEN_UNTIL] = forgottenUntil = expired;
    await setProperties(session, table, change);
    return days * DAY_MS;
  };
  const fileRetention = await retentionOf(FILE_RETENTION, "interval 7 days");
  // Delta rounds the end of the log's retention down to a whole day.
  const logRetention = (await retentionOf(LOG_RETENTION, "interval 30 days")) + DAY_MS;
  const now = Date.now();
  // VACUUM takes a file whose removal is forgotten for a stray one, and goes by when it was written.
  if (forgottenUntil && keepSince.getTime() <= Date.parse(forgottenUntil)) return new Date(now + DAY_MS);
  await session.withTuning(FEW_LISTING_TASKS, () =>
    byNameOrPath(session, "vacuum", name, (at) => session.run(sql("vacuum", { table: at }))),
  );

  const lastWrite = await newestCommit(session, name, ({ operation }) => !WITHOUT_FILES.test(operation));
  if (!lastWrite) return undefined;
  if (now <= lastWrite.at + fileRetention) return new Date(Math.min(now + DAY_MS, lastWrite.at + fileRetention));
  if (now <= lastWrite.at + logRetention) return new Date(lastWrite.at + logRetention);

  const unknown = knownVersion < Infinity ? await historySince(session, name, knownVersion + 1) : [];
  if (unknown.every(({ at }) => at > now - logRetention + DAY_MS)) {
    await cleanLog(session, table, properties.get(OWN_INTERVAL) ?? properties.get(CHECKPOINT_INTERVAL));
  }
  // A Delta that keeps the entries until a checkpoint has itself expired needs a second run.
  return new Date(now + logRetention);
}

/** The time of the last write since `keepSince` that the retention no longer covers, as after days without maintenance. */
async function lastExpired(
  session: Session,
  name: TableName,
  retention: number,
  keepSince: Date,
): Promise<string | undefined> {
  const end = Date.now() - retention + MARGIN_MS;
  const write = await newestCommit(session, name, ({ at, operation }) => at <= end && !WITHOUT_FILES.test(operation));
  return write && write.at >= keepSince.getTime() ? new Date(write.at).toISOString() : undefined;
}

/**
 * The log's statistics hold values of rows that are gone. Delta removes expired entries only after a log checkpoint,
 * which a quiet table never reaches and no statement asks for. So the interval is set to 1 for one commit.
 */
async function cleanLog(session: Session, table: string, interval: string | undefined): Promise<void> {
  await setProperties(session, table, { [CHECKPOINT_INTERVAL]: "1", [OWN_INTERVAL]: interval ?? UNSET });
  await restoreInterval(session, table, interval);
}

async function restoreInterval(session: Session, table: string, interval = UNSET): Promise<void> {
  if (interval !== UNSET) await setProperties(session, table, { [CHECKPOINT_INTERVAL]: interval });
  const names = interval === UNSET ? [CHECKPOINT_INTERVAL, OWN_INTERVAL] : [OWN_INTERVAL];
  await session.run(sql("unset-properties", { table, names: names.map(text).join(", ") }));
}

function setProperties(session: Session, table: string, properties: Record<string, string>): Promise<void> {
  return session.run(sql("set-properties", { table, properties: propertyPairs(Object.entries(properties)) }));
}
