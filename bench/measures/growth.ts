import type { SettingsInput } from "../../src/index.js";
import type { LoadReply } from "../children/load.js";
import { embedded, loadAfresh } from "../contenders/stagemerge.js";
import { datasetOf } from "../dataset.js";
import type { Workload } from "../workload/history.js";
import { type Bench, describe, type Outcome, type Series, sample, scaled, seriesOf, workloadOf } from "./measure.js";
import { takeTurns } from "./race.js";

const MIB = 2 ** 20;

export async function tableSize(bench: Bench): Promise<Outcome> {
  const schedule = { warmUps: 2, samples: bench.samples(9) };
  const workload = workloadOf(bench, schedule.warmUps + schedule.samples, { changes: 10_000 });
  const larger = { ...workload, rows: workload.rows * 10 };
  const lanes = [
    { contender: { ...embedded, name: "the usual table" }, data: await datasetOf(workload) },
    { contender: { ...embedded, name: "ten times the rows" }, data: await datasetOf(larger) },
  ];
  const [usual, large] = (await takeTurns(lanes, schedule)) as [Series, Series];
  return {
    sizes: `${describe(workload)}; ${schedule.warmUps} to warm up, then 1 at a time`,
    series: [usual, large],
    findings: [{ name: "times the time", value: large.median / usual.median, target: { is: "at most", bound: 1.5 } }],
  };
}

export async function memory(bench: Bench): Promise<Outcome> {
  const workload = workloadOf(bench, 1);
  const usual = peaksOf("one batch", await loads(bench, workload));
  const large = peaksOf("ten batches", await loads(bench, workloadOf(bench, 10)));
  return {
    sizes: `${describe(workload)}; a new process for each sample`,
    series: [usual, large],
    findings: [
      { name: "times the memory", value: large.median / usual.median, target: { is: "at most", bound: 1.25 } },
      { name: "MiB at the highest", value: Math.max(usual.max, large.max), target: { is: "under", bound: 1024 } },
    ],
  };
}

export function keyShift(bench: Bench): Promise<Outcome> {
  return tenfold(bench, 60_000, (rows) => ({ ...workloadOf(bench, 0), rows, batches: [rows], bulk: "key shift" }));
}

export function appendSnapshot(bench: Bench): Promise<Outcome> {
  const shape = workloadOf(bench, 0, { format: "debezium" });
  // Small batches, since the cost of a batch must not grow with the number of those before it.
  const settings = { stage: { maxBytes: "4MB" } };
  return tenfold(bench, 50_000, (rows) => ({ ...shape, rows: 0, batches: [rows], bulk: "snapshot" }), settings);
}

async function tenfold(
  bench: Bench,
  usualRows: number,
  workloadFor: (rows: number) => Workload,
  settings?: SettingsInput,
): Promise<Outcome> {
  const rows = scaled(bench, usualRows);
  const measure = async (name: string, workload: Workload): Promise<Series & { beside: [Series] }> => {
    const replies = await loads(bench, workload, settings);
    const seconds = replies.map((reply) => reply.seconds);
    return { ...seriesOf(name, "s", seconds), beside: [peaksOf("peak memory", replies)] };
  };
  const usual = await measure("the usual rows", workloadFor(rows));
  const large = await measure("ten times the rows", workloadFor(rows * 10));
  return {
    sizes: `${rows.toLocaleString("en")} rows of 10 columns; a new process for each sample`,
    series: [usual, large],
    findings: [
      { name: "times the time", value: large.median / usual.median, target: { is: "at most", bound: 12 } },
      { name: "MiB at the highest", value: large.beside[0].max, target: { is: "under", bound: 1024 } },
    ],
  };
}

async function loads(bench: Bench, workload: Workload, settings?: SettingsInput): Promise<LoadReply[]> {
  const data = await datasetOf(workload);
  return sample(bench, () => loadAfresh(data, { files: data.files }, { settings }));
}

function peaksOf(name: string, replies: LoadReply[]): Series {
  return seriesOf(
    name,
    "MiB",
    replies.map(({ peakBytes }) => peakBytes / MIB),
  );
}
