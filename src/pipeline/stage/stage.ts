import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { attemptId, sha256InBackground } from "../../model/digest.js";
import { StagemergeError } from "../../model/errors.js";
import {
  type BatchEntry,
  type Manifest,
  NO_MANIFEST,
  STAGE_FORMAT,
  type StoredFile,
  type TableHead,
} from "../../model/manifest.js";
import { LOWEST_RANK, type Placement } from "../../model/rank.js";
import { sharingCalls } from "../../model/shared-call.js";
import type { StagedChange } from "../../model/staged-change.js";
import type { FormatName, Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { putJson, sortable } from "../../storage/stores/json.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import { decodeBatchFile, encodeBatchFile } from "./batch-file.js";
import type { ChangeColumns } from "./change-columns.js";
import { manifestAfterFormat1 } from "./format-1.js";
import { completed, storedForm } from "./partial-manifests.js";
import { isRewritten } from "./rewritten-files.js";
import { isSeal, sealedError } from "./seal.js";
import { StageSearch } from "./stage-search.js";

/** The changes that stay in memory after they are written are enough for one merge by the default caps. */
const JUST_WRITTEN = { maxSize: 66 << 20 };

const MANIFESTS_AT_ONCE = 16;

/** The batches in a store, and the one sequence of manifests that commits them. */
export class Stage {
  /** As they are stored, so perhaps partial. */
  readonly manifests: NumberedLog<Manifest>;
  /** The writers of this process that have lost a batch number try again one at a time. */
  readonly inTurn = pLimit(1);
  private readonly entriesByBatch = new LRUCache<number, BatchEntry[]>({
    maxSize: 20_000,
    sizeCalculation: (entries) => entries.length + 1,
  });
  private readonly justWritten = new LRUCache<string, ChangeColumns>(JUST_WRITTEN);
  /** Called with each newer manifest that is read or committed, before anything else sees it. */
  onNewest: ((manifest: Manifest) => void) | undefined;
  private newestSeen: Manifest | undefined;
  private publishedId = NO_MANIFEST.id;

  constructor(readonly store: Store) {
    this.manifests = new NumberedLog(store, "manifests");
  }

  /** The merges of hundreds of tables ask at once, so they share their listings. */
  readonly newest = sharingCalls(() => this.readNewest());

  private async readNewest(): Promise<Manifest> {
    const seen = this.newestSeen;
    const number = await this.manifests.newestNumber();
    // A commit of this process may have overtaken the listing.
    const isOvertaken = (): boolean => this.newestSeen !== seen && this.known.number > number;
    if (number === this.newestSeen?.number || isOvertaken()) return this.known;
    const manifest = (await this.manifests.newest(number)) ?? NO_MANIFEST;
    if (isSeal(manifest)) throw sealedError(manifest);
    if (manifest.format > STAGE_FORMAT) {
      throw new StagemergeError("config", `The stage has format ${manifest.format}, which this version cannot read`, {
        fix: "Upgrade stagemerge.",
      });
    }
    const whole = manifest.format === 1 ? manifestAfterFormat1(manifest) : await this.complete(manifest);
    // Retention removes the manifests before a whole one, and a newer one may have come since the listing.
    if (!whole && (await this.manifests.newestNumber()) > manifest.number) return this.readNewest();
    if (!whole) throw lost(`One of the manifests from ${manifest.partial?.after} to ${manifest.number} is gone`);
    if (!isOvertaken()) this.see(whole);
    return this.known;
  }

  private see(newest: Manifest): void {
    this.onNewest?.(newest);
    this.newestSeen = newest;
    this.entriesByBatch.set(newest.number, newest.entries);
  }

  /** Fills in what a partial manifest leaves out. Undefined if one of the manifests that it builds on is missing. */
  private async complete(manifest: Manifest): Promise<Manifest | undefined> {
    if (!manifest.partial) return manifest;
    const { after } = manifest.partial;
    const seen = this.newestSeen;
    const follow = async (known: Manifest | undefined): Promise<Manifest | undefined> => {
      if (!known) return undefined;
      const between = Array.from({ length: manifest.number - known.number - 1 }, (_, at) => known.number + 1 + at);
      const chain = [
        ...(await pLimit(MANIFESTS_AT_ONCE).map(between, (number) => this.manifests.get(number))),
        manifest,
      ];
      const isUnbroken = chain.every((one, at) => one && one.parent === (chain[at - 1] ?? known).id);
      return isUnbroken ? completed(known, chain as Manifest[]) : undefined;
    };
    const isSeenUseful = seen && seen.number >= after && seen.number < manifest.number;
    return (await follow(isSeenUseful ? seen : undefined)) ?? follow(await this.manifests.get(after));
  }

  /** Places a table's rows just after all that is staged now. */
  async placementAfterAll(table: TableName): Promise<Placement & { kind: "after-batch" }> {
    const { heads, number } = await this.newest();
    const { floor = LOWEST_RANK, shards } = heads[table] ?? {};
    return { kind: "after-batch", batch: number, floor, floors: shards?.map((shard) => shard.floor) };
  }

  /** Each search remembers what it has read and found. */
  search(): StageSearch {
    return new StageSearch(this);
  }

  /** The newest manifest that was read or committed here, for callers that cannot wait, or need only be as new as a plan's batches. */
  get known(): Manifest {
    if (!this.newestSeen) throw new Error("The stage's newest manifest has not been read");
    return this.newestSeen;
  }

  /** Like `known`, but undefined until a manifest has been read. */
  get seen(): Manifest | undefined {
    return this.newestSeen;
  }

  knownHead(table: TableName): TableHead | undefined {
    return this.known.heads[table];
  }

  /** Commits a manifest that follows `parent`. Returns false if another writer has taken its number. */
  async commit(manifest: Manifest, parent: Manifest): Promise<boolean> {
    // The parent's writer may have crashed before it copied out its sidecar files. Only the newest manifest can lack any.
    await this.publishSidecars(parent);
    const stored = storedForm(manifest, parent);
    manifest.partial = stored.partial;
    // The writer goes on using its objects, so others get the manifest as it would be read back.
    const copy: Manifest = JSON.parse(JSON.stringify(stored));
    if (!(await this.manifests.put(manifest.number, stored))) return false;
    if (!(await this.isInChain(manifest))) {
      await this.manifests.delete(manifest.number);
      return false;
    }
    if (this.newestSeen?.id === parent.id) this.see(copy.partial ? completed(this.newestSeen, [copy]) : copy);
    await this.publishSidecars(manifest);
    return true;
  }

  /** Commits a manifest without a batch, in which `change` has altered the heads. */
  async amend(change: (heads: Manifest["heads"]) => void): Promise<void> {
    for (;;) {
      const base = await this.newest();
      const heads = structuredClone(base.heads);
      change(heads);
      if (base.number === 0) return;
      const fresh = { number: base.number + 1, id: attemptId(), parent: base.id, at: new Date().toISOString() };
      if (await this.commit({ ...base, ...fresh, format: STAGE_FORMAT, heads, entries: [], notes: [] }, base)) return;
    }
  }

  /** Marks the stage with this format, before anything else is written. Older versions look only at the newest manifest. */
  async claimFormat(): Promise<void> {
    if (this.newestSeen !== NO_MANIFEST && this.newestSeen?.format === STAGE_FORMAT) return;
    if ((await this.newest()).format < STAGE_FORMAT) await this.amend(() => {});
  }

  async publishSidecars(manifest: Manifest): Promise<void> {
    if (manifest.id === this.publishedId) return;
    for (const { path, body } of manifest.notes) await putJson(this.store, path, body);
    this.publishedId = manifest.id;
  }

  /** A table's entries in the batches after `batch`, oldest first, up to the newest manifest or to `upTo`. */
  async entriesAfter(table: TableName, batch: number, upTo?: Manifest): Promise<BatchEntry[]> {
    const { heads } = upTo ?? (await this.newest());
    const { entries, missing } = await this.keptEntries(table, batch, heads[table]?.batch ?? 0);
    if (missing) throw lost(`The manifest of batch ${missing} is gone, and ${table} has not merged it`);
    return entries;
  }

  /** Follows a table's entries back from the batch `newest`, and gives them oldest first. It stops at a `missing` batch. */
  async keptEntries(
    table: TableName,
    after: number,
    newest: number,
  ): Promise<{ entries: BatchEntry[]; missing?: number }> {
    const entries: BatchEntry[] = [];
    for (let next = newest; next > after; ) {
      const entry = (await this.entriesOf(next))?.find((other) => other.table === table);
      if (!entry) return { entries: entries.reverse(), missing: next };
      entries.push(entry);
      next = entry.previous;
    }
    return { entries: entries.reverse() };
  }

  /** A batch's entries; undefined if its manifest is not, or no longer, there. */
  async entriesOf(batch: number): Promise<BatchEntry[] | undefined> {
    const entries = this.entriesByBatch.get(batch) ?? (await this.manifests.get(batch))?.entries;
    this.entriesByBatch.set(batch, entries);
    return entries;
  }

  async readChanges(entry: BatchEntry): Promise<StagedChange[]> {
    const changes = await this.readBatchFile(entry);
    if (!entry.loaded) return changes.all();
    const { loadedChanges } = await import("./loaded-changes.js");
    return (await loadedChanges(changes, entry.loaded, await this.readFile(entry.loaded.file))).all();
  }

  /** Unlike `readChanges`, it gives the stand-ins of loaded rows. */
  async readBatchFile(entry: BatchEntry): Promise<ChangeColumns> {
    // An erasure may have rewritten the file.
    const written = this.newestSeen?.heads[entry.table]?.erased ? undefined : this.justWritten.get(entry.file.path);
    this.justWritten.delete(entry.file.path);
    return written ?? decodeBatchFile(entry.format, await this.readFile(entry.file), entry.batch);
  }

  /** Writes a batch file, and keeps its changes for the first reader: reading them back would cost as much again. */
  async writeChanges(path: string, format: FormatName, changes: ChangeColumns, size: number): Promise<StoredFile> {
    const file = await this.writeFile(path, await encodeBatchFile(format, changes));
    this.justWritten.set(path, changes, { size });
    return file;
  }

  async writeFile(path: string, bytes: Uint8Array): Promise<StoredFile> {
    const [sha256] = await Promise.all([sha256InBackground(bytes), this.store.putIfAbsent(path, bytes)]);
    return { path, sha256 };
  }

  async readFile(file: StoredFile): Promise<Buffer> {
    const bytes = await this.store.get(file.path);
    const checksum = bytes ? await sha256InBackground(bytes) : "";
    if (bytes && (checksum === file.sha256 || (await isRewritten(this.store, file.path, checksum)))) return bytes;
    throw lost(`${this.store.locate(file.path)} is ${bytes ? "damaged: its checksum does not match" : "gone"}`);
  }

  /** A writer that slept past the retention finds its number free again. The real chain does not go through it. */
  private async isInChain({ number, id }: Manifest): Promise<boolean> {
    return (await this.manifests.newestNumber()) === number || (await this.manifests.get(number + 1))?.parent === id;
  }
}

export function batchFolder(batch: number): string {
  return `batches/${sortable(batch)}`;
}

function lost(message: string): StagemergeError {
  return new StagemergeError("damaged", message, { fix: "Restore it from a backup or an earlier object version." });
}
