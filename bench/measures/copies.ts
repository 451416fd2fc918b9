// A copy's first fill and its merges, against the least that writing the same rows to that database could cost.
import assert from "node:assert/strict";
import { join } from "node:path";
import { Stagemerge } from "../../src/index.js";
import type { Cell } from "../../src/model/column.js";
import type { TypedName } from "../../src/model/engine.js";
import { scratchFolder } from "../cache.js";
import type { LoadReply, LoadRequest } from "../children/load.js";
import { EMBEDDED_TABLE } from "../contenders/own-tables.js";
import { startChild } from "../contenders/stagemerge.js";
import { type Dataset, datasetOf } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestOfCsv } from "../workload/digest.js";
import type { Workload } from "../workload/history.js";
import { type Bench, describe, type Outcome, type Shape, sample, seriesOf, workloadOf } from "./measure.js";

const BATCHES = 3;

/** A private server. The copy is its table `orders_0`, in a new schema for each sample. */
export interface CopyServer {
  /** Makes a schema ready, and answers with the entry of `copies` that leads to it, less its `target`. */
  copyTo(schema: string): Promise<{ url: string }>;
  /** What the copy is compared with. */
  peer: string;
  /** Writes the rows into a new table that is defined as the copy is. Answers with the seconds of the writing alone. */
  writeBare(schema: string, columns: TypedName[], rows: AsyncIterable<Cell[]>, isFill: boolean): Promise<number>;
  /** Writes these columns of the copy to a CSV file without a header, by the server's own client. */
  exportCsv(schema: string, columns: string[], file: string): Promise<void>;
  stop(): Promise<void>;
}

/** The seconds for the same rows. */
interface Pair {
  ours: number;
  bare: number;
}

export async function raceCopy(
  bench: Bench,
  start: (workload: Workload) => Promise<CopyServer>,
  shape: Shape,
): Promise<Outcome> {
  const data = await datasetOf(workloadOf(bench, BATCHES, shape));
  const server = await start(data.workload);
  let count = 0;
  const runs = await sample(bench, () => fillAndMerge(server, data, `run_${count++}`)).finally(() => server.stop());
  const parts = { "first fill": runs.flatMap((run) => run.slice(0, 1)), merge: runs.flatMap((run) => run.slice(1)) };
  const compared = Object.entries(parts).map(([part, pairs]) => {
    const timesOf = (side: keyof Pair): number[] => pairs.map((pair) => pair[side]);
    const own = seriesOf(`stagemerge, ${part}`, "s", timesOf("ours"));
    const bare = seriesOf(`${server.peer}, ${part}`, "s", timesOf("bare"));
    const target = { is: "at least", bound: 0.5 } as const;
    const finding = { name: `times the rate of ${server.peer}, ${part}`, value: bare.median / own.median, target };
    return { series: [own, bare], finding };
  });
  return {
    sizes: `${describe(data.workload)}; each sample is a new process, with one fill and ${BATCHES} batches`,
    series: compared.flatMap(({ series }) => series),
    findings: compared.map(({ finding }) => finding),
  };
}

async function fillAndMerge(server: CopyServer, data: Dataset, schema: string): Promise<Pair[]> {
  const folder = scratchFolder();
  const copies = [{ ...(await server.copyTo(schema)), target: `${schema}.*` }];
  const child = await startChild<LoadReply>("load", folder, { copies, map: [{ keys: ["ID"] }] });
  const stagemerge = await Stagemerge.open({ config: join(folder, "stagemerge.yaml") });
  const pairs: Pair[] = [];
  const step = async (request: LoadRequest, written: string): Promise<void> => {
    const { copySeconds } = await child.ask(request);
    assert(copySeconds > 0, "the load should have written the copy");
    const { columns, rows } = await stagemerge.query(`SELECT * FROM ${EMBEDDED_TABLE} WHERE ${written}`);
    pairs.push({ ours: copySeconds, bare: await server.writeBare(schema, columns, rows, !!request.snapshot) });
  };
  try {
    await step({ snapshot: { exports: [data.startingRows], table: "SHOP.ORDERS_0" } }, "true");
    // The peer gets the rows that the batch has inserted or updated, and is spared its deletes.
    for (const file of data.files)
      await step({ files: [file] }, `_cdc_merged_at >= TIMESTAMPTZ '${new Date().toISOString()}'`);
  } finally {
    await Promise.all([child.close(), stagemerge.close()]);
  }
  const file = join(folder, "copy.csv");
  const names = columnsOf(data.workload).map(({ name }) => name);
  await server.exportCsv(schema, names, file);
  checkDigest("The copy", await digestOfCsv(data.workload, file), data.expected[0]);
  return pairs;
}
