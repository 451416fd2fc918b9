import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { readdir, readFile, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The repository, seen from dist/bench. */
export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));
export const CACHE: string = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stagemerge", "bench");

let scratch: string | undefined;

/** A folder that goes when the process ends. It is beside the cache, so that files can be linked and moved. */
export function scratchFolder(): string {
  if (!scratch) {
    mkdirSync(CACHE, { recursive: true });
    const root = mkdtempSync(join(CACHE, "scratch-"));
    process.once("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
    scratch = root;
  }
  return mkdtempSync(join(scratch, "run-"));
}

/** The folder of this name in the cache. It appears only once `make` has filled it. */
export async function cached(name: string, make: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(CACHE, name);
  if (existsSync(folder)) return folder;
  const draft = scratchFolder();
  await make(draft);
  mkdirSync(dirname(folder), { recursive: true });
  await rename(draft, folder);
  return folder;
}

export function keyOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** Changes with any file in these folders of the repository, so that nothing made by older code is used. */
export async function codeKey(...folders: string[]): Promise<string> {
  const files = (await Promise.all(folders.map((folder) => filesBelow(join(ROOT, folder))))).flat();
  return keyOf(await Promise.all(files.map((file) => readFile(file, "utf8"))));
}

export async function filesBelow(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) => (entry.isFile() ? [join(entry.parentPath, entry.name)] : [])).sort();
}
