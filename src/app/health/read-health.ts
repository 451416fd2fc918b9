import { configuredStreams } from "../../pipeline/stage/load-state.js";
import { type SlotStatus, slotStatus } from "../capture/slot-status.js";
import { type StatusContext, status, type TableStatus } from "../operations/status.js";
import { type Headline, headline } from "./headline.js";
import { type Health, type PartHealth, partsOf } from "./health.js";
import { findLostStage, recordWarnings, STAGE, slotHealth } from "./stage-health.js";
import { StageRecords } from "./stage-records.js";
import { readWorkerRecords } from "./worker-records.js";
import { isLive, judgeWorkers } from "./workers.js";

export interface HealthReport {
  headline: Headline;
  /** The services, the tables and the copies. */
  parts: PartHealth[];
  tables: TableStatus[];
  slot: SlotStatus | null;
}

/** The health as any process sees it: from the stage, with what the workers have left there, and from capture's slot. */
export async function healthReport(context: StatusContext): Promise<HealthReport> {
  const [health, slot, records] = await Promise.all([
    readReportedHealth(context),
    slotStatus(context),
    new StageRecords(context.stage.store).read(),
  ]);
  const lost = await findLostStage(context);
  const stage: PartHealth[] = lost
    ? [{ ...STAGE, state: "down", level: "down", since: null, cause: lost.message, fix: lost.fix ?? null }]
    : [];
  const services = [...stage, ...health.services, ...(slot ? [slotHealth(slot)] : []), ...recordWarnings(records)];
  const whole = { ...health, services };
  return { headline: headline(whole), parts: partsOf(whole), tables: health.tables, slot };
}

/** Only the tables, and what the workers have reported. */
export async function readReportedHealth(context: StatusContext, tables = status(context)): Promise<Health> {
  const { stage, settings } = context;
  const [records, statuses] = await Promise.all([readWorkerRecords(stage.store), tables]);
  const now = Date.now();
  // Whoever has gone on with `load` alone does not miss the worker.
  const isMissed = (until: string): boolean => configuredStreams(settings).length > 0 || until >= stage.known.at;
  const relevant = records.filter((record) => isLive(record, now) || isMissed(record.until));
  return { ...judgeWorkers(relevant, now), tables: statuses };
}
