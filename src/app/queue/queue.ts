import type { TableName } from "../../model/table-name.js";

/** A job says only where to look. What there is to do is in the stage, so a job may be lost or run twice. */
export interface Job {
  name: "merge" | "maintain";
  table: TableName;
}

export type JobHandler = (job: Job) => Promise<void>;

/** Runs jobs with a cap on how many run at once. */
export interface Queue {
  /** Does nothing if the same job is waiting. If it is running, it runs again afterwards. */
  add(job: Job): Promise<void>;
  /** Whether the job is known, in this process, to be waiting. */
  isWaiting(job: Job): boolean;
  /** Waits for the running jobs, and starts no others. */
  close(): Promise<void>;
}

export function idOf({ name, table }: Job): string {
  return `${name} ${table}`;
}
