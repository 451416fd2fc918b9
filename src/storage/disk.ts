import { mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf } from "../model/errors.js";

/** Awaits a read, and returns undefined if the file or folder does not exist. */
export async function ifExists<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** Waits until a file's bytes are on the disk. */
export function syncFile(path: string): Promise<void> {
  return sync(path, "r+");
}

/** Waits until a folder's names are on the disk. Windows cannot open a folder. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform !== "win32") await sync(path, "r");
}

/** Makes a folder and those above it, and waits until the names of the new ones are on the disk. */
export async function makeFolder(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true });
  for (let made = path; first !== undefined && made.length >= first.length; made = dirname(made))
    await syncFolder(dirname(made));
}

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
