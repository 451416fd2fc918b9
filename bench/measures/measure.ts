import type { Unit } from "../contenders/contender.js";
import type { Workload } from "../workload/history.js";

export interface Bench {
  /** Multiplies the rows of a table and the changes of a batch. */
  scale: number;
  smallTables: number;
  /** The batches of a backlog. */
  backlog: number;
  /** How many timings to take, given the measure's usual number. */
  samples(usual: number): number;
  /** The server's JDBC URL. The first call starts it. */
  spark(): Promise<string>;
}

export interface Measure {
  name: string;
  title: string;
  run(bench: Bench): Promise<Outcome>;
}

export interface Outcome {
  /** What was really run, in words. */
  sizes: string;
  series: Series[];
  findings: Finding[];
}

export interface Series {
  name: string;
  unit: Unit;
  median: number;
  min: number;
  max: number;
  samples: number[];
  /** What else was measured in the same runs. */
  beside?: Series[];
}

export interface Target {
  is: "at least" | "at most" | "under";
  bound: number;
}

/** A figure drawn from the series. One with no target is only reported. */
export interface Finding {
  name: string;
  value: number;
  target?: Target;
}

export function seriesOf(name: string, unit: Series["unit"], samples: number[]): Series {
  const [min, median, max] = [0, 0.5, 1].map((share) => quantile(samples, share)) as [number, number, number];
  return { name, unit, median, min, max, samples };
}

/** Interpolates between the two nearest samples. */
export function quantile(samples: number[], share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(place)] ?? Number.NaN, sorted[Math.ceil(place)] ?? Number.NaN];
  return below + (above - below) * (place % 1);
}

/** Undefined if there is no target. */
export function isMet({ value, target }: Finding): boolean | undefined {
  if (!target) return undefined;
  return { "at least": value >= target.bound, "at most": value <= target.bound, under: value < target.bound }[
    target.is
  ];
}

export interface Shape extends Partial<Pick<Workload, "tables" | "rows" | "columns" | "keys" | "format">> {
  /** In each batch. */
  changes?: number;
}

/** The usual workload, but for what `shape` says, at the bench's scale. */
export function workloadOf(bench: Bench, batches: number, shape: Shape = {}): Workload {
  const { tables = 1, rows = 5_000_000, columns = 10, keys = "recent", changes = 100_000, format } = shape;
  return {
    seed: 1,
    tables,
    rows: scaled(bench, rows),
    columns,
    keys,
    format,
    batches: Array(batches).fill(Math.max(Math.round(changes * bench.scale), 10 * tables)),
  };
}

export function scaled({ scale }: Bench, rows: number): number {
  return Math.max(Math.round(rows * scale), 100);
}

/** Takes three samples, one after another, unless the bench asks for another number. */
export async function sample<Sample>(bench: Bench, take: () => Promise<Sample>): Promise<Sample[]> {
  const samples: Sample[] = [];
  while (samples.length < bench.samples(3)) samples.push(await take());
  return samples;
}

export function describe({ tables, rows, columns, keys, batches }: Workload): string {
  const size = `${rows.toLocaleString("en")} rows and ${columns} columns`;
  const changes = batches[0]?.toLocaleString("en");
  return `${tables === 1 ? "a table" : `${tables} tables`} of ${size}; ${changes} changes a batch, on ${keys} keys`;
}
