import { randomUUID } from "node:crypto";
import { link, open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "../model/errors.js";

export const DRAFT_PREFIX = ".stagemerge-draft-";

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

/** Runs `work` with a hidden, unused path beside `path`, and removes that file afterwards. */
export async function withDraft<T>(path: string, work: (draft: string) => Promise<T>): Promise<T> {
  const draft = join(dirname(path), DRAFT_PREFIX + randomUUID());
  try {
    return await work(draft);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Makes `path` appear whole and durably, or returns false if the name is taken. */
export function createOnce(path: string, write: (draft: string) => Promise<unknown>): Promise<boolean> {
  return withDraft(path, async (draft) => {
    await write(draft);
    await syncFile(draft);
    try {
      // Unlike a rename, a link fails where the name is taken.
      await link(draft, path);
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      throw error;
    }
    await syncFolder(dirname(path));
    return true;
  });
}

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
