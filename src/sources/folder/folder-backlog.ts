import type { ListedFile } from "./folder.js";
import type { WatchedFile } from "./watched-file.js";

/** The files that a run must read to have all that the folder held at a time. */
export class FolderBacklog {
  /** By location. Where a file was found to end in half a record, the value is that record's place. */
  private readonly unread = new Map<string, string | undefined>();
  private next: "all files" | "moved files" | "nothing" = "all files";

  constructor(private readonly startedAt: number) {}

  get isWaiting(): boolean {
    return this.unread.size > 0;
  }

  /** Takes a fresh listing, and says whether any of it has still to be read. */
  needsAnyOf(files: ListedFile[], isRead: (file: ListedFile) => boolean): boolean {
    const listed = new Set(files.map(({ location }) => location));
    for (const location of this.unread.keys()) {
      if (listed.has(location)) continue;
      this.unread.delete(location);
      this.next = "moved files";
    }
    if (this.isWaiting || this.next === "nothing") return this.isWaiting;
    // A file that is renamed or rotated during a listing or a read escapes it, so one more listing looks for such files.
    const isFirst = this.next === "all files";
    for (const file of files)
      if (isFirst || (this.mayHaveMoved(file) && !isRead(file))) this.unread.set(file.location, undefined);
    this.next = isFirst ? "moved files" : "nothing";
    return this.isWaiting;
  }

  /** Notes that a file was read as listed. Half a record at its end is waited for, but not the one after that. */
  markRead({ location }: ListedFile, unfinished: WatchedFile["unfinished"]): void {
    if (!this.unread.has(location) || (unfinished && "error" in unfinished)) return;
    const place = unfinished?.record.place;
    const awaited = this.unread.get(location) ?? place;
    if (place !== undefined && place === awaited) this.unread.set(location, place);
    else this.unread.delete(location);
  }

  private mayHaveMoved({ rotation, modified = Number.POSITIVE_INFINITY }: ListedFile): boolean {
    return rotation !== undefined || modified <= this.startedAt;
  }
}
