import { randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { ifExists, syncFolder } from "../disk.js";

const UNFINISHED_FOLDER = ".unfinished";

/** ENOENT is here because `delete` may remove an empty folder just as a write is about to use it. */
const TRANSIENT_CODES = new Set(["ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "EIO", "ENOENT"]);

/** A store in a local folder, whose file system must have hard links. */
export class FolderStore implements Store {
  private readonly root: string;

  constructor(root: string) {
    this.root = resolve(root);
  }

  async putIfAbsent(path: string, bytes: Uint8Array): Promise<boolean> {
    const file = join(this.root, path);
    const draft = join(this.root, UNFINISHED_FOLDER, randomUUID());
    try {
      await mkdir(dirname(draft), { recursive: true });
      await writeFile(draft, bytes, { flag: "wx", flush: true });
      await mkdir(dirname(file), { recursive: true });
      // Unlike a rename, a link fails where the name is taken.
      await link(draft, file);
      await syncFolder(dirname(file));
      return true;
    } catch (error) {
      const existing = codeOf(error) === "EEXIST" ? await this.get(path) : undefined;
      if (existing) return existing.equals(bytes);
      throw this.storeError("write", path, error);
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
  }

  async get(path: string): Promise<Buffer | undefined> {
    return ifExists(readFile(join(this.root, path))).catch((error: unknown) => {
      throw this.storeError("read", path, error);
    });
  }

  async *list(folder: string): AsyncIterable<string> {
    const entries = await readdir(join(this.root, folder), { withFileTypes: true }).catch((error: unknown) => {
      if (codeOf(error) === "ENOENT") return [];
      throw this.storeError("list", folder, error);
    });
    // Hidden names are the file manager's, such as .DS_Store.
    const names = entries.filter(({ name }) => !name.startsWith(".")).map((e) => e.name + (e.isDirectory() ? "/" : ""));
    for (const name of names.sort()) {
      const path = folder === "" ? name : `${folder}/${name}`;
      if (name.endsWith("/")) yield* this.list(path.slice(0, -1));
      else yield path;
    }
  }

  async delete(path: string): Promise<void> {
    const file = join(this.root, path);
    await rm(file, { force: true }).catch((error: unknown) => {
      throw this.storeError("delete", path, error);
    });
    // Fails, as it should, unless that was the folder's last file.
    await rmdir(dirname(file)).catch(() => {});
  }

  locate(path: string): string {
    return pathToFileURL(join(this.root, path)).href;
  }

  private storeError(action: string, path: string, cause: unknown): StagemergeError {
    const kind = TRANSIENT_CODES.has(codeOf(cause) ?? "") ? "transient" : "store";
    return new StagemergeError(kind, `Cannot ${action} ${path} in ${this.root}: ${messageOf(cause)}`, {
      fix: "Check that `stage.url` is a folder that this user may write to, on a disk with free space.",
      cause,
    });
  }
}
