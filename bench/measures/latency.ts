import { link } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pTimeout from "p-timeout";
import { scratchFolder } from "../cache.js";
import { startEmbedded } from "../contenders/stagemerge.js";
import { datasetOf } from "../dataset.js";
import { type Bench, describe, type Outcome, quantile, seriesOf, workloadOf } from "./measure.js";

const FILES_PER_SECOND = 10;
const WARM_UP_FILES = 20;
const SILENCE_MS = 120_000;

/** Files arrive by this process's clock, whether or not the worker keeps up. */
export async function latency(bench: Bench): Promise<Outcome> {
  const data = await datasetOf(workloadOf(bench, WARM_UP_FILES + 100 * bench.samples(3), { changes: 100 }));
  const folder = scratchFolder();
  const settings = { source: { folder }, stage: { rollInterval: "500ms" } };
  const { child, check, close } = await startEmbedded<number>(data, { script: "watch", settings });
  const nextCommit = (): Promise<number> => pTimeout(child.next(), { milliseconds: SILENCE_MS });

  const secondsFor = async (files: string[]): Promise<number[]> => {
    const [arrivals, commits] = await Promise.all([
      deliver(files, folder),
      commitTimes(nextCommit, files.length, data.workload.batches[0] as number),
    ]);
    return arrivals.map((arrival, index) => ((commits[index] as number) - arrival) / 1000);
  };
  try {
    await secondsFor(data.files.slice(0, WARM_UP_FILES));
    const seconds = await secondsFor(data.files.slice(WARM_UP_FILES));
    await check();
    return {
      sizes: `${describe(data.workload)}; ${WARM_UP_FILES} to warm up, then ${FILES_PER_SECOND} a second`,
      series: [seriesOf("from folder to table", "s", seconds)],
      findings: [{ name: "seconds at p99", value: quantile(seconds, 0.99), target: { is: "under", bound: 2 } }],
    };
  } finally {
    await close();
  }
}

async function deliver(files: string[], folder: string): Promise<number[]> {
  const start = performance.now();
  const arrivals: number[] = [];
  for (const [index, file] of files.entries()) {
    await sleep(Math.max(start + (index * 1000) / FILES_PER_SECOND - performance.now(), 0));
    arrivals.push(performance.now());
    await link(file, join(folder, basename(file)));
  }
  return arrivals;
}

/** When the last change of each file was committed. Changes are merged in the order of their files. */
async function commitTimes(
  nextCommit: () => Promise<number>,
  files: number,
  changesPerFile: number,
): Promise<number[]> {
  const times: number[] = [];
  let committed = 0;
  while (times.length < files) {
    committed += await nextCommit();
    while (times.length < Math.floor(committed / changesPerFile)) times.push(performance.now());
  }
  return times;
}
