import { type SlotStatus, slotStatus } from "../capture/slot-status.js";
import { type StatusContext, status, type TableStatus } from "../operations/status.js";
import { type Records, StageRecords } from "./stage-records.js";

/** What the stage held at one moment. */
export interface StageSummary extends Records {
  at: number;
  tables: TableStatus[];
  slot?: SlotStatus | null;
}

export class StageReader {
  private readonly records: StageRecords;

  constructor(private readonly context: StatusContext) {
    this.records = new StageRecords(context.stage.store);
  }

  async read(): Promise<StageSummary> {
    const at = Date.now();
    const [tables, records, slot] = await Promise.all([
      status(this.context),
      this.records.read(),
      slotStatus(this.context),
    ]);
    return { at, tables, ...records, slot };
  }
}
