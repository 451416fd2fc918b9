import { sha256 } from "../../model/digest.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { pause } from "../../model/retry.js";
import { goesByArrival, type Progress, type SidecarFile, type Source, type SourceRecord } from "../../model/source.js";
import { digestSecrets } from "../../settings/map/mask-key.js";
import type { Settings } from "../../settings/settings.js";
import { createDecoder, type Decoder } from "../decode/decoder.js";
import { hasVanished } from "../files/find-files.js";
import { confirmRecords, type FileRecord, RepeatFilter } from "../files/repeat-filter.js";
import { inRotationOrder, type Rotation } from "../files/rotated-names.js";
import type { SourceContext } from "../source-context.js";
import { type Folder, type ListedFile, openFolder } from "./folder.js";
import { FolderBacklog } from "./folder-backlog.js";
import { WatchedFile } from "./watched-file.js";

type FolderSettings = NonNullable<Settings["source"]["folder"]>;

/** A receipt records that one version of a file was fully read. It only saves work: fingerprints decide what is new. */
type FolderRecord = FileRecord | (SourceRecord & { receipt: string });

const RECEIPTS = "receipts";
const NOTICE_AFTER_MS = 10_000;

/** The runs in which the folder has been listed. A source is opened afresh after an outage, so it cannot remember. */
const hasBeenListed = new WeakSet<SourceContext["stage"]>();

interface Watch {
  reader: WatchedFile;
  readVersion?: string;
  hasNotified?: boolean;
}

export async function openFolderSource(
  context: SourceContext,
  settings: FolderSettings,
): Promise<Source<FolderRecord>> {
  return new FolderSource(context, await openFolder(settings.url, context.settings), settings.cutOffAfter);
}

/** Polls a folder, and reads what is new in the order of the files' names, with rotated files before their log. */
class FolderSource implements Source<FolderRecord, number> {
  readonly name = "folder";
  private readonly repeats: RepeatFilter;
  private readonly decoder: Decoder;
  private readonly mapping: string;
  private readonly watches = new Map<string, Watch>();
  private readonly receipts = new Set<string>();
  private readonly newReceipts = new Set<string>();

  constructor(
    private readonly context: SourceContext,
    private readonly folder: Folder,
    private readonly cutOffAfter: number,
  ) {
    this.decoder = createDecoder(context.settings);
    this.repeats = new RepeatFilter(
      context.stage.store,
      context.map,
      () => digestSecrets(context.settings),
      this.decoder.lines,
    );
    const { catalog, map } = context.settings;
    this.mapping = JSON.stringify([catalog, map?.map(({ source, target, skip }) => [source, target, skip])]);
  }

  /** A folder has no positions. Any listing after this time has what it held. */
  async findEnd(): Promise<number> {
    return Date.now();
  }

  async *read(_: unknown, signal: AbortSignal, end?: number): AsyncIterable<FolderRecord[]> {
    const { stage, settings } = this.context;
    const backlog = end === undefined ? undefined : new FolderBacklog(end);
    const interval = Math.min(Math.max(settings.stage.rollInterval / 4, 50), 2000);
    for await (const path of stage.store.list(RECEIPTS)) this.receipts.add(path);
    while (!signal.aborted) {
      const started = performance.now();
      const files = inRotationOrder(await this.list());
      const listing = performance.now() - started;
      await this.forgetAllBut(files);
      if (backlog && !backlog.needsAnyOf(files, (file) => this.isFullyRead(file))) return;
      yield* this.readChanged(files, signal, backlog);
      if (backlog && !backlog.isWaiting) continue;
      // A folder of very many files is listed less often.
      await pause(Math.max(interval, Math.min(listing * 2, files.length)), signal);
    }
  }

  take(record: FolderRecord): void {
    if ("receipt" in record) this.newReceipts.add(record.receipt);
    else this.repeats.take(record);
  }

  progress(): Progress | undefined {
    const receipts = [...this.newReceipts].map((path): SidecarFile => ({ path, body: {} }));
    for (const { path } of receipts) this.receipts.add(path);
    this.newReceipts.clear();
    return this.repeats.progress(receipts);
  }

  acknowledge(): Promise<void> {
    return this.repeats.dropSuperseded();
  }

  /** A folder that cannot be read at the start is a wrong setting. Later it is an outage, as of a mount. */
  private async list(): Promise<ListedFile[]> {
    const { stage } = this.context;
    try {
      const files = await this.folder.list();
      hasBeenListed.add(stage);
      return files;
    } catch (cause) {
      if (!isKind(cause, "input") || !hasBeenListed.has(stage)) throw cause;
      throw new StagemergeError("transient", cause.message, { fix: cause.fix, cause });
    }
  }

  private async *readChanged(
    files: ListedFile[],
    signal: AbortSignal,
    backlog?: FolderBacklog,
  ): AsyncIterable<FolderRecord[]> {
    let isBehindUnfinished = false;
    const rotated = new Set<Rotation | undefined>();
    for (const file of files) {
      const watch = this.watchOf(file);
      try {
        if (watch.readVersion !== file.version) {
          // Fingerprints cover only what was taken, and this file may be the last one under another name.
          yield [];
          // A log that was copied and truncated can look as if it had only grown.
          if (file.rotation && rotated.has(file.rotation)) watch.reader.startOver();
          rotated.add(file.rotation);
          for await (const group of watch.reader.read(file)) {
            // A record without a position must not overtake an earlier file's: nothing would put them back in order.
            const mustWait = isBehindUnfinished && group.some((record) => goesByArrival(record, this.context.settings));
            if (signal.aborted || mustWait) return;
            await confirmRecords(file, group, this.context.settings.order);
            yield group;
          }
          Object.assign(watch, { readVersion: file.version, hasNotified: false });
          if (!watch.reader.unfinished)
            yield [{ place: file.name, text: "", changes: [], receipt: this.receiptOf(file) }];
        } else yield* this.giveUpIfTruncated(file, watch);
        backlog?.markRead(file, watch.reader.unfinished);
      } catch (error) {
        if (!hasVanished(error)) throw error;
        // Its records may be back under another name at the next listing.
        isBehindUnfinished = true;
      }
      isBehindUnfinished ||= watch.reader.unfinished !== undefined;
    }
  }

  private *giveUpIfTruncated(file: ListedFile, watch: Watch): Iterable<FolderRecord[]> {
    const { unfinished } = watch.reader;
    if (!unfinished) return;
    // The wait is measured from the file's own time, since each scheduled run may be shorter than `cutOffAfter`.
    const quiet = Date.now() - (file.growth?.changedAt ?? 0);
    if (quiet >= this.cutOffAfter) {
      if ("error" in unfinished) throw unfinished.error;
      watch.reader.unfinished = undefined;
      yield [{ ...unfinished.record, receipt: this.receiptOf(file) }];
    } else if (quiet >= NOTICE_AFTER_MS && !watch.hasNotified) {
      watch.hasNotified = true;
      const message = `${file.name} ends in the middle of a record; waiting for the rest`;
      this.context.listen({ type: "notice", message });
    }
  }

  private isFullyRead(file: ListedFile): boolean {
    const { readVersion, reader } = this.watchOf(file);
    return readVersion === file.version && !reader.unfinished;
  }

  private watchOf(file: ListedFile): Watch {
    let watch = this.watches.get(file.location);
    if (!watch) {
      const readVersion = this.receipts.has(this.receiptOf(file)) ? file.version : undefined;
      watch = { reader: new WatchedFile(this.repeats, this.decoder), readVersion };
      this.watches.set(file.location, watch);
    }
    return watch;
  }

  /** Drops the watches and receipts of files that are gone, so that neither memory nor the stored receipts grow. */
  private async forgetAllBut(files: ListedFile[]): Promise<void> {
    const isAsRead = (file: ListedFile): boolean => this.watches.get(file.location)?.readVersion === file.version;
    if (files.length === this.watches.size && files.every(isAsRead)) return;
    const locations = new Set(files.map(({ location }) => location));
    for (const location of this.watches.keys()) if (!locations.has(location)) this.watches.delete(location);
    const current = new Set(files.map((file) => this.receiptOf(file)));
    for (const path of this.newReceipts) if (!current.has(path)) this.newReceipts.delete(path);
    for (const path of this.receipts) {
      if (current.has(path)) continue;
      this.receipts.delete(path);
      await this.context.stage.store.delete(path);
    }
  }

  /** A change to the map makes every receipt invalid, since tables that were skipped may now be wanted. */
  private receiptOf({ location, version }: ListedFile): string {
    return `${RECEIPTS}/${sha256(`${this.mapping} ${location} ${version}`).slice(0, 32)}.json`;
  }
}
