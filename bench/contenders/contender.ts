import type { Dataset } from "../dataset.js";

export interface Contender {
  name: string;
  /** Makes its own starting tables, and gets ready to load. */
  start(data: Dataset): Promise<Run>;
}

export interface Run {
  /** Answers, once the files' changes are committed, with the seconds that took. */
  load(files: string[]): Promise<number>;
  /** What is reported beside the time, by name. */
  meters?: Record<string, Meter>;
  /** Throws unless the tables are what all of the dataset's batches must make of them. */
  check(): Promise<void>;
  close(): Promise<void>;
}

export type Unit = "s" | "MiB" | "";

/** Reads a running total, of which each load's share is reported, unless it `isLevel`. */
export interface Meter {
  unit: Unit;
  isLevel?: boolean;
  read(): number;
}

export interface Timing {
  seconds: number;
  /** Of all threads of the process. */
  cpuSeconds: number;
}

export async function timingOf(work: () => Promise<unknown>): Promise<Timing> {
  const start = process.cpuUsage();
  const seconds = await secondsOf(work);
  const { user, system } = process.cpuUsage(start);
  return { seconds, cpuSeconds: (user + system) / 1e6 };
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}
