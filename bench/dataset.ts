import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cached, codeKey, keyOf } from "./cache.js";
import { writeChanges } from "./workload/changes.js";
import { type Digest, expectedDigests } from "./workload/digest.js";
import type { Workload } from "./workload/history.js";
import { writeStartingRows } from "./workload/starting-rows.js";

/** A workload on the disk. */
export interface Dataset {
  workload: Workload;
  /** A folder of Parquet files. Its name stands for its content. */
  startingRows: string;
  /** One for each batch. */
  files: string[];
  /** Of each table, after all batches. */
  expected: Digest[];
}

export async function datasetOf(workload: Workload): Promise<Dataset> {
  const code = await codeKey("bench/workload");
  const { seed, rows, columns, mixed } = workload;
  const startingRows = await cached(`rows/${keyOf(code, seed, rows, columns, mixed)}`, (draft) =>
    writeStartingRows(workload, draft),
  );
  const folder = await cached(`changes/${keyOf(code, workload)}`, async (draft) => {
    const history = await writeChanges(workload, (batch) => batchFile(draft, batch));
    await writeFile(join(draft, "expected.json"), JSON.stringify(await expectedDigests(workload, history)));
  });
  return {
    workload,
    startingRows,
    files: workload.batches.map((_, batch) => batchFile(folder, batch)),
    expected: JSON.parse(await readFile(join(folder, "expected.json"), "utf8")),
  };
}

function batchFile(folder: string, batch: number): string {
  return join(folder, `${String(batch).padStart(5, "0")}.jsonl`);
}
