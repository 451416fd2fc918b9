import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createOnce, ifExists, syncFile, syncFolder, withDraft } from "../disk.js";
import type { Database } from "../duckdb/database.js";
import type { Action, AddFile, FileAction, RemoveFile } from "./actions.js";
import { readLogCheckpoint, writeLogCheckpoint } from "./log-checkpoint.js";
import { advance, damagedLog, type LogState } from "./log-state.js";
import { dataPath, TABLE_FILE, vectorPath } from "./paths.js";

const COMMIT_NAME = /^(\d{20})\.json$/;
const CHECKPOINT_NAME = /^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$/;

/** What a log folder holds, oldest first. Log checkpoints that lack a part are left out. */
export interface Listing {
  names: string[];
  commits: number[];
  checkpoints: { version: number; parts: string[] }[];
}

/** The `_delta_log` of a table on a local disk. */
export class DeltaLog {
  readonly logFolder: string;
  private newest: LogState | undefined;
  /** Identifies each log state's last commit file, which differs if the table has been created again. */
  private readonly stamps = new WeakMap<LogState, string | undefined>();

  constructor(
    private readonly database: Database,
    readonly tableFolder: string,
  ) {
    this.logFolder = join(tableFolder, "_delta_log");
  }

  /** The newest log state, or undefined if there is no table. Reads only the commits since the last call. */
  async latest(): Promise<LogState | undefined> {
    const known = this.newest;
    const isCurrent = known && this.stamps.get(known) !== undefined && (await this.isInPlace(known));
    this.newest = isCurrent ? await this.readCommitsAfter(known, Infinity) : await this.load();
    return this.newest;
  }

  /** Undefined if the log does not have that version. */
  async at(version: number): Promise<LogState | undefined> {
    const latest = await this.latest();
    if (!latest || version > latest.version) return undefined;
    if (version === latest.version) return latest;
    const state = await this.readCommitsAfter(await this.checkpointUpTo(await this.list(), version), version);
    return state?.version === version ? state : undefined;
  }

  /** Writes the version after `base`. False if another writer was first, or `base` is no longer in the log. */
  async commit(base: LogState | undefined, actions: Action[]): Promise<boolean> {
    if (!base) await mkdir(this.logFolder, { recursive: true });
    else if (!(await this.isInPlace(base))) return false;
    // The names of new data files must be on the disk before a commit refers to them.
    await syncFolder(this.tableFolder);
    const text = actions.map((action) => `${JSON.stringify(action)}\n`).join("");
    return createOnce(this.commitPath(base ? base.version + 1 : 0), (draft) => writeFile(draft, text));
  }

  async readCommit(version: number): Promise<Action[] | undefined> {
    const text = await ifExists(readFile(this.commitPath(version), "utf8"));
    try {
      return text
        ?.trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    } catch (error) {
      throw damagedLog(`${this.commitPath(version)} is not JSON`, error);
    }
  }

  async checkpoint(state: LogState): Promise<void> {
    const { version, protocol, metadata, txns, files } = state;
    // A tombstone is kept for as long as there is a file to vacuum.
    const removals = this.lastRemovals(state);
    const tombstones = new Set((await this.filesOnDisk()).flatMap((path) => removals.get(path) ?? []));
    const actions: Action[] = [
      { protocol },
      { metaData: metadata },
      ...Array.from(txns.values(), (txn) => ({ txn })),
      ...Array.from(files.values(), (add) => ({ add: { ...add, dataChange: false } })),
      ...Array.from(tombstones, (remove) => ({ remove })),
    ];
    const path = join(this.logFolder, `${padded(version)}.checkpoint.parquet`);
    const isNew = await createOnce(path, (draft) => writeLogCheckpoint(this.database, draft, actions));
    if ((await this.list()).checkpoints.at(-1)?.version !== version) return;
    // A crash may have left the pointer at an earlier log checkpoint, which is about to be removed.
    const size = isNew ? actions.length : (await readLogCheckpoint(this.database, [path])).length;
    await this.pointAtCheckpoint(version, size);
    this.newest = await this.stamped(advance(undefined, version, actions));
  }

  async list(): Promise<Listing> {
    const names = ((await ifExists(readdir(this.logFolder))) ?? []).sort();
    const commits = names.filter((name) => COMMIT_NAME.test(name)).map((name) => Number.parseInt(name, 10));
    const checkpoints: Listing["checkpoints"] = [];
    const partsSeen = new Map<string, string[]>();
    for (const name of names) {
      const [, version, partCount = "1"] = CHECKPOINT_NAME.exec(name) ?? [];
      if (version === undefined) continue;
      const parts = [...(partsSeen.get(version + partCount) ?? []), join(this.logFolder, name)];
      partsSeen.set(version + partCount, parts);
      if (parts.length === Number(partCount)) checkpoints.push({ version: Number(version), parts });
    }
    return { names, commits, checkpoints };
  }

  commitPath(version: number): string {
    return join(this.logFolder, `${padded(version)}.json`);
  }

  /** Where on the disk the data file of an action is. */
  pathOf({ path }: FileAction): string {
    return dataPath(this.tableFolder, path);
  }

  /** The data file of an action, and the file of its deletion vector if it has one. */
  pathsOf(file: FileAction): string[] {
    const vector = vectorPath(this.tableFolder, file);
    return vector ? [this.pathOf(file), vector] : [this.pathOf(file)];
  }

  /** The paths of the data files and vector files that lie directly in the table's folder. */
  async filesOnDisk(): Promise<string[]> {
    const names = await readdir(this.tableFolder);
    return names.filter((name) => TABLE_FILE.test(name)).map((name) => join(this.tableFolder, name));
  }

  /**
   * For each path that a log state no longer needs, the newest tombstone that names it. There may be several, since a
   * data file is removed and added again for each new vector, and a vector file serves many data files.
   */
  lastRemovals({ files, tombstones }: LogState): Map<string, RemoveFile> {
    const timeOf = ({ deletionTimestamp }: RemoveFile): number => deletionTimestamp ?? Number.MAX_SAFE_INTEGER;
    const oldestFirst = [...tombstones.values()].sort((a, b) => timeOf(a) - timeOf(b));
    const removals = new Map(oldestFirst.flatMap((remove) => this.pathsOf(remove).map((path) => [path, remove])));
    for (const file of files.values()) for (const path of this.pathsOf(file)) removals.delete(path);
    return removals;
  }

  /** The data files of a log state that cannot be read, each with the path that is not on the disk. */
  async lostFiles({ files }: LogState): Promise<{ file: AddFile; path: string }[]> {
    const listed = new Set(await this.filesOnDisk());
    return [...files.values()].flatMap((file) => {
      const path = this.pathsOf(file).find((path) => !listed.has(path) && !existsSync(path));
      return path ? [{ file, path }] : [];
    });
  }

  /**
   * The version after the compactions that directly follow `version`. It has the same rows and columns, so it can stand
   * in for `version`, whose files may still hold deleted rows and must leave the disk in time.
   */
  async afterCompactions(version: number): Promise<number> {
    for (let last = version; ; last++) {
      const actions = await this.readCommit(last + 1);
      const isCompaction = actions?.every(
        ({ add, remove, metaData, txn }) => !(add ?? remove)?.dataChange && !metaData && !txn,
      );
      if (!isCompaction) return last;
    }
  }

  private async load(): Promise<LogState | undefined> {
    const listing = await this.list();
    const state = await this.readCommitsAfter(await this.checkpointUpTo(listing, Infinity), Infinity);
    const reached = state?.version ?? -1;
    if (listing.commits.some((version) => version > reached)) throw damagedLog(`version ${reached + 1} is missing`);
    return state;
  }

  private async checkpointUpTo(listing: Listing, last: number): Promise<LogState | undefined> {
    const checkpoint = listing.checkpoints.findLast(({ version }) => version <= last);
    if (!checkpoint) return undefined;
    const actions = await readLogCheckpoint(this.database, checkpoint.parts);
    return this.stamped(advance(undefined, checkpoint.version, actions));
  }

  private async readCommitsAfter(base: LogState | undefined, last: number): Promise<LogState | undefined> {
    const commits: Action[][] = [];
    let version = base?.version ?? -1;
    for (; version < last; version++) {
      const actions = await this.readCommit(version + 1);
      if (!actions) break;
      commits.push(actions);
    }
    return commits.length === 0 ? base : this.stamped(advance(base, version, commits.flat()));
  }

  private async stamped(state: LogState): Promise<LogState> {
    this.stamps.set(state, await this.stampOf(state.version));
    return state;
  }

  private async isInPlace(state: LogState): Promise<boolean> {
    return this.stamps.get(state) === (await this.stampOf(state.version));
  }

  private async stampOf(version: number): Promise<string | undefined> {
    const file = await ifExists(stat(this.commitPath(version), { bigint: true }));
    return file && `${file.ino} ${file.mtimeNs} ${file.size}`;
  }

  private pointAtCheckpoint(version: number, size: number): Promise<void> {
    const path = join(this.logFolder, "_last_checkpoint");
    return withDraft(path, async (draft) => {
      await writeFile(draft, JSON.stringify({ version, size }));
      await syncFile(draft);
      // Spark would check the new text against Hadoop's checksum of the old text.
      await rm(join(this.logFolder, "._last_checkpoint.crc"), { force: true });
      await rename(draft, path);
    });
  }
}

function padded(version: number): string {
  return String(version).padStart(20, "0");
}
