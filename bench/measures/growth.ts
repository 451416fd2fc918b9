import { embedded, startEmbedded } from "../contenders/stagemerge.js";
import { type Dataset, datasetOf } from "../dataset.js";
import { type Bench, describe, type Outcome, type Series, seriesOf, workloadOf } from "./measure.js";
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
  const usual = seriesOf("one batch", "MiB", await peaks(bench, await datasetOf(workload)));
  const large = seriesOf("ten batches", "MiB", await peaks(bench, await datasetOf(workloadOf(bench, 10))));
  return {
    sizes: `${describe(workload)}; a new process for each sample`,
    series: [usual, large],
    findings: [
      { name: "times the memory", value: large.median / usual.median, target: { is: "at most", bound: 1.25 } },
      { name: "MiB at the highest", value: Math.max(usual.max, large.max), target: { is: "under", bound: 1024 } },
    ],
  };
}

async function peaks(bench: Bench, data: Dataset): Promise<number[]> {
  const samples: number[] = [];
  while (samples.length < bench.samples(3)) {
    const { child, check, close } = await startEmbedded(data);
    try {
      samples.push((await child.ask({ files: data.files })).peakBytes / MIB);
      await check();
    } finally {
      await close();
    }
  }
  return samples;
}
