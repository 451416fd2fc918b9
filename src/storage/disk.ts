import { open } from "node:fs/promises";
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

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
