import { type SlotStatus, slotStatus } from "../capture/slot-status.js";
import { type StatusContext, status, type TableStatus } from "../operations/status.js";
import { type PointStatus, pointStatus } from "../points/point-status.js";
import type { Fault } from "./service.js";
import { findLostStage } from "./stage-health.js";
import { type Records, StageRecords } from "./stage-records.js";
import { readWorkerRecords, type WorkerRecord } from "./worker-records.js";

/** What the stage held at one moment. */
export interface StageSummary extends Records {
  at: number;
  tables: TableStatus[];
  slot: SlotStatus | null;
  workers: WorkerRecord[];
  /** Undefined if their record cannot be read, which is no outage of the stage. */
  consistency: PointStatus | undefined;
  /** Set if the stage is empty although it has fed tables. */
  lostStage: Fault | undefined;
}

export class StageReader {
  private readonly records: StageRecords;

  constructor(private readonly context: StatusContext) {
    this.records = new StageRecords(context.stage.store);
  }

  async read(): Promise<StageSummary> {
    const at = Date.now();
    const [tables, records, slot, workers] = await Promise.all([
      status(this.context),
      this.records.read(),
      slotStatus(this.context),
      readWorkerRecords(this.context.stage.store),
    ]);
    const consistency = await pointStatus(this.context, this.context.stage.known).catch(() => undefined);
    return { at, tables, ...records, slot, workers, consistency, lostStage: await findLostStage(this.context) };
  }
}
