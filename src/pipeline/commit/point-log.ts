import type { TableName } from "../../model/table-name.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import type { Stage } from "../stage/stage.js";

/** A milestone that its tables have reached. */
export interface StoredPoint {
  /** The milestone's batch. */
  number: number;
  /** The commit time of its last transaction, in microseconds since 1970. */
  time?: number;
  at: string;
  tables: Record<TableName, TableAtPoint>;
  /** Why each of the other tables is not in it. */
  leftOut: Record<TableName, string>;
}

/** The done record after which a table had its batches up to a milestone, and no later one. */
export interface TableAtPoint {
  plan: number;
  through: number;
  version: number;
}

export interface PointRecord {
  /** Newest first. An older one is kept only while it has a table that those after it lack. */
  points: StoredPoint[];
  /** The last milestone that the tables have reached, whether or not it became a point. */
  through: number;
  /** Why it did not. */
  obstacle?: { message: string; fix: string };
}

const logs = new WeakMap<Stage, PointLog>();

/** Keeps the stage's one record of its consistent points, which any process may replace. */
export class PointLog {
  /** The record as this process has last seen it. */
  known: PointRecord & { revision: number } = { points: [], through: 0, revision: 0 };
  private readonly records: NumberedLog<PointRecord>;

  private constructor({ store }: Stage) {
    this.records = new NumberedLog(store, "points/record");
  }

  static of(stage: Stage): PointLog {
    const log = logs.get(stage) ?? new PointLog(stage);
    logs.set(stage, log);
    return log;
  }

  async read(): Promise<PointLog["known"]> {
    for (;;) {
      const revision = await this.records.newestNumber();
      if (revision === this.known.revision) return this.known;
      const record = revision === 0 ? { points: [], through: 0 } : await this.records.get(revision);
      if (!record) continue;
      this.known = { ...record, revision };
      return this.known;
    }
  }

  /** False if another process has replaced that revision first. */
  async replace(revision: number, record: PointRecord): Promise<boolean> {
    if (!(await this.records.replaceNumber(revision, record))) return false;
    if (revision >= this.known.revision) this.known = { ...record, revision: revision + 1 };
    return true;
  }
}
