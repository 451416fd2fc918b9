import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { afterLastRow, afterSweep } from "../../pipeline/stage/load-state.js";
import { reconcile } from "./reconcile.js";
import type { Step, TableLoad } from "./table-load.js";

export async function advanceExportLoad(load: TableLoad): Promise<void> {
  if (load.isReading) await load.stage(unstagedRows(load));
  if (load.phase === "sweeping" && !load.run.signal.aborted)
    await load.stage(reconcile(load, "extra", () => afterSweep(load.state)));
}

/** A digest of an export's content, by which a later run recognises the same export under any name. */
export async function fingerprintOf(paths: string[]): Promise<string> {
  const hash = createHash("sha256");
  for (const path of paths) for await (const bytes of createReadStream(path)) hash.update(bytes);
  return hash.digest("hex").slice(0, 32);
}

async function* unstagedRows(load: TableLoad): AsyncIterable<Step[]> {
  const start = load.state;
  let read = 0;
  for await (const rows of load.source.read()) {
    const unstaged = rows.slice(Math.max(start.rows - read, 0));
    read += rows.length;
    yield Array.from(load.insertsOf(unstaged, { kind: "before-all" }), ({ place, change, count }) => ({
      place,
      change,
      state: { ...start, rows: read - unstaged.length + count },
    }));
  }
  yield [{ place: load.place, state: afterLastRow({ ...start, rows: read }) }];
}
