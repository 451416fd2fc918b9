import { randomUUID } from "node:crypto";
import { mkdir, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { Lease } from "./lake.js";
import { PartialCopy } from "./partial-copy.js";

const PREFIX = "stagemerge-cache-";
const OWN_PREFIX = `${PREFIX}${process.pid}-${Math.round(performance.timeOrigin)}-`;

interface Entry {
  copy: PartialCopy;
  /** How many leases have it. It is not removed while any has. */
  users: number;
  /** Its share of `FileCache.bytes`. */
  counted: number;
}

/**
 * Keeps local copies of data files, which never change, for as long as they fit in `maxBytes`. Only the files of running
 * statements can take it beyond that. Its folder may be removed at any time, and a copy is then fetched again.
 */
export class FileCache {
  private readonly folder = join(tmpdir(), `${OWN_PREFIX}${randomUUID()}`);
  /** By URL, the least recently used first. */
  private readonly entries = new Map<string, Entry>();
  private bytes = 0;
  private files = 0;

  constructor(private readonly maxBytes: number) {}

  lease(store: Store): Lease {
    const held: Entry[] = [];
    return {
      open: async ({ path, size }, columns) => {
        const entry = this.use(store, path, size);
        held.push(entry);
        await entry.copy.fill(columns).finally(() => this.count(entry));
        return entry.copy.file;
      },
      release: () => {
        for (const entry of held.splice(0)) entry.users--;
        return this.shrink();
      },
    };
  }

  /** Uploads the file that `make` writes, and keeps it, since the next merge is likely to read it. */
  async write<Made>(store: Store, path: string, make: (file: string) => Promise<Made>): Promise<Made> {
    const entry = this.use(store, path);
    let isStored = false;
    try {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      const made = await make(entry.copy.file);
      if (made === undefined) return made;
      await entry.copy.adopt();
      await store.putFile(path, entry.copy.file);
      isStored = true;
      return made;
    } finally {
      entry.users--;
      await (isStored ? this.count(entry) : this.forget([store.locate(path)]));
    }
  }

  async forget(urls: string[]): Promise<void> {
    await Promise.all(urls.map((url) => this.remove(url)));
  }

  forgetBelow(folder: string): Promise<void> {
    return this.forget([...this.entries.keys()].filter((url) => url.startsWith(`${folder}/`)));
  }

  close(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }

  private use(store: Store, path: string, size?: number): Entry {
    const url = store.locate(path);
    const entry = this.entries.get(url) ?? {
      copy: new PartialCopy(join(this.folder, `${this.files++}.parquet`), store, path, size),
      users: 0,
      counted: 0,
    };
    entry.users++;
    this.entries.delete(url);
    this.entries.set(url, entry);
    return entry;
  }

  private count(entry: Entry): Promise<void> {
    this.bytes += entry.copy.bytes - entry.counted;
    entry.counted = entry.copy.bytes;
    return this.shrink();
  }

  private async shrink(): Promise<void> {
    const removals: Promise<void>[] = [];
    for (const url of this.entries.keys()) {
      if (this.bytes <= this.maxBytes) break;
      removals.push(this.remove(url));
    }
    await Promise.all(removals);
  }

  private async remove(url: string): Promise<void> {
    const entry = this.entries.get(url);
    if (!entry || entry.users > 0) return;
    this.entries.delete(url);
    this.bytes -= entry.counted;
    await entry.copy.remove();
  }
}

/**
 * Removes the caches that killed processes have left, which hold rows. That of a live process in another container may
 * be taken for one, and is then fetched again.
 */
export async function removeAbandonedCaches(): Promise<void> {
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const owner = name.startsWith(PREFIX) ? Number.parseInt(name.slice(PREFIX.length), 10) : 0;
    // A process that is restarted in its container gets the number of the one before it.
    const isAbandoned = owner === process.pid ? !name.startsWith(OWN_PREFIX) : owner > 0 && hasEnded(owner);
    if (isAbandoned) await rm(join(tmpdir(), name), { recursive: true, force: true }).catch(() => {});
  }
}

/** Signal 0 only asks whether there is such a process. */
function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
