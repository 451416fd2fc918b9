/** `--mode full` runs the long form of each search. */
export const isFull = process.env.MODE === "full";

/** For fast-check. `SEED=7 RUNS=100000` searches further, and a failure prints its seed. */
export function search(short: number, full: number, seed = 20260301) {
  return { seed: Number(process.env.SEED ?? seed), numRuns: Number(process.env.RUNS ?? (isFull ? full : short)) };
}
