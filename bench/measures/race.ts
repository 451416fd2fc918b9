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
    findings: others.flatMap(({ name, median, beside = [] }, index) => {
      const bound = peers[index]?.target;
      const target = bound === undefined ? undefined : ({ is: "at least", bound } as const);
      const metered = beside
        .filter(({ unit }) => unit === "s")
        .map((meter) => ({
          name: `times as fast by "${meter.name}" alone`,
          value: meter.median / (own.beside?.find(({ name }) => name === meter.name)?.median ?? Number.NaN),
        }));
      return [{ name: `times as fast as ${name}`, value: median / own.median, target }, ...metered];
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
  const started: { name: string; run: Run; waiting: string[]; steps: number[][] }[] = [];
  try {
    for (const { contender, data } of lanes)
      started.push({ name: contender.name, run: await contender.start(data), waiting: [...data.files], steps: [] });
    for (let step = 0; step < warmUps + samples; step++) {
      const first = step % started.length;
      for (const { run, waiting, steps } of [...started.slice(first), ...started.slice(0, first)])
        steps.push(await timeStep(run, waiting.splice(0, step < warmUps ? 1 : backlog)));
    }
    for (const { name, run } of started)
      await run.check().catch((cause: Error) => Promise.reject(new Error(`${name}: ${cause.message}`, { cause })));
    return started.map(({ name, run, steps }) => {
      const [time, ...beside] = [name, ...Object.keys(run.meters ?? {})].map((label, index) =>
        seriesOf(
          label,
          run.meters?.[label]?.unit ?? "s",
          steps.slice(warmUps).map((step) => step[index] as number),
        ),
      );
      return { ...(time as Series), beside };
    });
  } finally {
    for (const { run } of started) await run.close();
  }
}

/** The seconds of a load, and then what each of the run's meters shows for it. */
async function timeStep(run: Run, files: string[]): Promise<number[]> {
  const meters = Object.values(run.meters ?? {}).map(({ read, isLevel }) => ({ read, start: isLevel ? 0 : read() }));
  return [await run.load(files), ...meters.map(({ read, start }) => read() - start)];
}
