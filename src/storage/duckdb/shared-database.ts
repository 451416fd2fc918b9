import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { noRoom } from "../files/spill.js";
import type { Database } from "./database.js";

let shared: { opening: Promise<Database>; users: number } | undefined;

/**
 * Runs `work` with the DuckDB that initial loads share. It is loaded on first use, and closed when nobody uses it, so a
 * call around many others spares each of them the opening.
 */
export async function withSharedDatabase<T>(work: (database: Database) => Promise<T>): Promise<T> {
  shared ??= { opening: import("./database.js").then(({ Database }) => Database.open().catch(noRoom)), users: 0 };
  const own = shared;
  own.users++;
  try {
    return await work(await own.opening);
  } finally {
    if (--own.users === 0) {
      shared = undefined;
      await (await own.opening).close();
    }
  }
}

/** Like `withSharedDatabase`, with an empty folder that is removed afterwards. DuckDB reads and writes only files. */
export function withScratchFolder<T>(work: (database: Database, folder: string) => Promise<T>): Promise<T> {
  return withSharedDatabase(async (database) => {
    const folder = await mkdtemp(join(database.tempFolder, "rows-")).catch(noRoom);
    return work(database, folder).finally(() => rm(folder, { recursive: true, force: true }));
  });
}

/** Puts a file into a scratch folder, and returns its path. */
export async function scratchFile(folder: string, name: string, bytes: Uint8Array): Promise<string> {
  await writeFile(join(folder, name), bytes).catch(noRoom);
  return join(folder, name);
}
