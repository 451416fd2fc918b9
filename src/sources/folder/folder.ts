import { readdir, realpath, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { StagemergeError } from "../../model/errors.js";
import { lakeFolder, localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import type { BucketStore } from "../../storage/stores/bucket-store.js";
import { openBucket } from "../../storage/stores/open-store.js";
import {
  addRotationChecks,
  hasVanished,
  localFile,
  mayHoldChanges,
  readBytes,
  unreadable,
} from "../files/find-files.js";
import type { InputFile } from "../files/fingerprints.js";
import { byNameAndNumber } from "../files/rotated-names.js";

export interface ListedFile extends InputFile {
  location: string;
  /** A text that changes whenever the file's content does. */
  version: string;
  size: number;
  /** This is set only for a file that can grow in place. It is read up to `size`, or a fast writer would keep its reader for ever. */
  growth?: { inode: number; changedAt: number; openAt(offset: number): AsyncIterable<Uint8Array> };
}

/** A local folder or a bucket prefix into which another program puts change files. */
export interface Folder {
  /** The change files at any depth, in the order of their names. */
  list(): Promise<ListedFile[]>;
  /** Throws an `input` error unless `name` is a file inside the folder. */
  find(name: string): Promise<InputFile>;
}

export async function openFolder(url: string, settings: Settings): Promise<Folder> {
  const own = [localFolder(settings.stage.url, settings) ?? settings.stage.url, lakeFolder(settings) ?? settings.lake];
  const root = localFolder(url, settings);
  if (root !== undefined) return new LocalFolder(root, own);
  return new BucketFolder(
    await openBucket(url, settings),
    own.map((url) => url.replace(/\/*$/, "/")),
  );
}

class LocalFolder implements Folder {
  constructor(
    private readonly root: string,
    private readonly ownFolders: string[],
  ) {}

  list(): Promise<ListedFile[]> {
    return this.listBelow(this.root);
  }

  async find(name: string): Promise<InputFile> {
    // Links are followed first, so that none leads out of the folder.
    const paths = [this.root, resolve(this.root, name)].map((path) => realpath(path).catch(() => undefined));
    const [root, path] = await Promise.all(paths);
    if (!root || !path?.startsWith(root + sep) || !(await stat(path)).isFile()) throw notInFolder();
    const parts = path.slice(root.length + 1).split(sep);
    if (!parts.every(mayHoldChanges)) throw notInFolder();
    return localFile(path, await stat(path));
  }

  private async listBelow(folder: string): Promise<ListedFile[]> {
    if (this.ownFolders.includes(folder)) return [];
    const names = await readdir(folder).catch((error: unknown) => Promise.reject(unreadable(folder, error)));
    const paths = names
      .filter(mayHoldChanges)
      .sort(byNameAndNumber)
      .map((name) => join(folder, name));
    const lists = paths.map((path) =>
      this.listAt(path).catch((error: unknown) => (hasVanished(error) ? [] : Promise.reject(error))),
    );
    const files = (await Promise.all(lists)).flat();
    addRotationChecks(folder, files);
    return files;
  }

  private async listAt(path: string): Promise<ListedFile[]> {
    const info = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
    if (info.isDirectory()) return this.listBelow(path);
    if (!info.isFile()) return [];
    const { ino: inode, size, ctimeMs } = info;
    const growth = { inode, changedAt: ctimeMs, openAt: (offset: number) => readBytes(path, inode, offset, size) };
    return [{ ...localFile(path, info), location: path, version: `${inode} ${size} ${ctimeMs}`, size, growth }];
  }
}

class BucketFolder implements Folder {
  constructor(
    private readonly store: BucketStore,
    private readonly ownUrls: string[],
  ) {}

  async list(): Promise<ListedFile[]> {
    const files: ListedFile[] = [];
    for await (const { path, size, etag } of this.store.listObjects("")) {
      if (this.isChangeFile(path)) files.push({ ...this.fileAt(path), version: etag, size });
    }
    return files.sort((a, b) => byNameAndNumber(a.name, b.name));
  }

  async find(name: string): Promise<InputFile> {
    if (!this.isChangeFile(name)) throw notInFolder();
    for await (const { path } of this.store.listObjects(name.split("/").slice(0, -1).join("/")))
      if (path === name) return this.fileAt(path);
    throw notInFolder();
  }

  private isChangeFile(path: string): boolean {
    return (
      path.split("/").every(mayHoldChanges) && !this.ownUrls.some((url) => this.store.locate(path).startsWith(url))
    );
  }

  private fileAt(path: string): InputFile & { location: string } {
    const location = this.store.locate(path);
    return { name: location, location, open: () => this.store.stream(path) };
  }
}

/** An absent file and one outside the folder get the same error, so that it reveals nothing about other files. */
function notInFolder(): StagemergeError {
  return new StagemergeError("input", "the job names no change file inside `source.queue.files`", {
    fix: "Put the file there, or remove the job.",
  });
}
