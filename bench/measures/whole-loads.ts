// Loads into an empty lake, each by a new process, against the least that the same input could cost.
import { parseAfresh } from "../contenders/json-parse.js";
import { startFilledPostgres } from "../contenders/postgres.js";
import { startScript } from "../contenders/python.js";
import { loadAfresh } from "../contenders/stagemerge.js";
import { datasetOf } from "../dataset.js";
import type { Workload } from "../workload/history.js";
import { type Bench, type Outcome, sample, seriesOf, workloadOf } from "./measure.js";

export async function mixedLoad(bench: Bench): Promise<Outcome> {
  const shape = { tables: 4, changes: 500_000, keys: "uniform", format: "debezium" } as const;
  const data = await datasetOf({ ...workloadOf(bench, 1, shape), rows: 0, mixed: true });
  return compare(bench, {
    sizes: `${data.workload.batches[0]?.toLocaleString("en")} changes to 4 tables, without schemas`,
    ours: async () => (await loadAfresh(data, { files: data.files })).cpuSeconds,
    peer: "JSON.parse",
    theirs: async () => (await parseAfresh(data)).cpuSeconds,
    cost: "CPU",
    bound: 2,
  });
}

export async function parquetExport(bench: Bench): Promise<Outcome> {
  const data = await datasetOf(workloadOf(bench, 0, { rows: 2_000_000, columns: 3 }));
  const snapshot = { exports: [data.startingRows], table: "SHOP.ORDERS_0" };
  const options = { startsEmpty: true, settings: { map: [{ keys: ["ID"] }] } };
  return compare(bench, {
    sizes: sizeOf(data.workload),
    ours: async () => (await loadAfresh(data, { snapshot }, options)).cpuSeconds,
    peer: "delta-rs",
    async theirs() {
      const { child, check, close } = await startScript("write_export.py", data);
      try {
        const cpuSeconds = await child.next();
        await check();
        return cpuSeconds;
      } finally {
        await close();
      }
    },
    cost: "CPU",
    bound: 5,
  });
}

export async function postgresSnapshot(bench: Bench): Promise<Outcome> {
  const data = await datasetOf(workloadOf(bench, 0, { rows: 1_000_000 }));
  const { url, copyToFile, stop } = await startFilledPostgres(data);
  const options = { startsEmpty: true, settings: { source: { database: { url } } } };
  return compare(bench, {
    sizes: sizeOf(data.workload),
    ours: async () => (await loadAfresh(data, { snapshot: {} }, options)).seconds,
    peer: "COPY TO a file",
    theirs: copyToFile,
    cost: "time",
    bound: 4,
  }).finally(stop);
}

interface Comparison {
  sizes: string;
  /** Each runs once, checks the result, and answers with its seconds. */
  ours(): Promise<number>;
  theirs(): Promise<number>;
  peer: string;
  cost: "CPU" | "time";
  /** How many times the peer's cost stagemerge may have. */
  bound: number;
}

async function compare(bench: Bench, { sizes, ours, theirs, peer, cost, bound }: Comparison): Promise<Outcome> {
  const pairs = await sample(bench, async () => [await ours(), await theirs()] as const);
  const own = seriesOf(
    `stagemerge, ${cost}`,
    "s",
    pairs.map(([seconds]) => seconds),
  );
  const other = seriesOf(
    `${peer}, ${cost}`,
    "s",
    pairs.map(([, seconds]) => seconds),
  );
  return {
    sizes: `${sizes}; a new process for each sample`,
    series: [own, other],
    findings: [
      { name: `times the ${cost} of ${peer}`, value: own.median / other.median, target: { is: "at most", bound } },
    ],
  };
}

function sizeOf({ rows, columns }: Workload): string {
  return `${rows.toLocaleString("en")} rows of ${columns} columns`;
}
