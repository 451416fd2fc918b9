import type { Contender, Run } from "../contenders/contender.js";
import { type Dataset, datasetOf } from "../dataset.js";
import { type Bench, describe, type Outcome, type Series, type Shape, seriesOf, workloadOf } from "./measure.js";

export interface Schedule {
  /** Batches that are loaded first, one by one and untimed. */
  warmUps: number;
  samples: number;
  /** How many batches are given at once for each sample. */
  backlog?: number;
}

export interface Peer {
  contender: Contender;
  /** How many times as fast stagemerge is to be. */
  target?: number;
}

/** Times stagemerge and its peers on the same files, and compares their medians. */
export async function race(
  bench: Bench,
  ours: Contender,
  peers: Peer[],
  usual: Schedule,
  shape: Shape = {},
): Promise<Outcome> {
  const schedule = { ...usual, samples: bench.samples(usual.samples) };
  const { warmUps, samples, backlog = 1 } = schedule;
  const data = await datasetOf(workloadOf(bench, warmUps + samples * backlog, shape));
  const lanes = [ours, ...peers.map(({ contender }) => contender)].map((contender) => ({ contender, data }));
  const series = await takeTurns(lanes, schedule);
  const [own, ...others] = series as [Series, ...Series[]];
  return {
    sizes: `${describe(data.workload)}; ${warmUps} to warm up, then ${backlog} at a time`,
    series,
    findings: others.map(({ name, median }, index) => {
      const bound = peers[index]?.target;
      const target = bound === undefined ? undefined : ({ is: "at least", bound } as const);
      return { name: `times as fast as ${name}`, value: median / own.median, target };
    }),
  };
}

/**
 * Gives each step to one contender after another, and checks their tables in the end. Who goes first rotates, so that
 * a warming JVM or a busy spell favours nobody.
 */
export async function takeTurns(
  lanes: { contender: Contender; data: Dataset }[],
  { warmUps, samples, backlog = 1 }: Schedule,
): Promise<Series[]> {
  const started: { name: string; run: Run; waiting: string[]; seconds: number[] }[] = [];
  try {
    for (const { contender, data } of lanes)
      started.push({ name: contender.name, run: await contender.start(data), waiting: [...data.files], seconds: [] });
    for (let step = 0; step < warmUps + samples; step++) {
      const first = step % started.length;
      for (const { run, waiting, seconds } of [...started.slice(first), ...started.slice(0, first)])
        seconds.push(await run.load(waiting.splice(0, step < warmUps ? 1 : backlog)));
    }
    for (const { name, run } of started)
      await run.check().catch((cause: Error) => Promise.reject(new Error(`${name}: ${cause.message}`, { cause })));
    return started.map(({ name, seconds }) => seriesOf(name, "s", seconds.slice(warmUps)));
  } finally {
    for (const { run } of started) await run.close();
  }
}
