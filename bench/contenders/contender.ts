import type { Dataset } from "../dataset.js";

export interface Contender {
  name: string;
  /** Makes its own starting tables, and gets ready to load. */
  start(data: Dataset): Promise<Run>;
}

export interface Run {
  /** Answers, once the files' changes are committed, with the seconds that took. */
  load(files: string[]): Promise<number>;
  /** Throws unless the tables are what all of the dataset's batches must make of them. */
  check(): Promise<void>;
  close(): Promise<void>;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}
