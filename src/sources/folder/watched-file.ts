import { isKind } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import type { Decoder } from "../decode/decoder.js";
import { readRecords } from "../decode/read-records.js";
import { hasVanished } from "../files/local-files.js";
import type { FileLedger, FileRecord, Recognizer } from "../files/repeat-filter.js";
import type { ListedFile } from "./folder.js";
import { Bookmark } from "./read-offset.js";

/** Reads one file again and again as it changes, and delivers each of its records once it is whole. */
export class WatchedFile {
  /** What is wrong with the file's end, unless its writer goes on. */
  unfinished: { fault: SourceRecord } | { error: Error } | undefined;
  private resumable: { file: ListedFile; bookmark: Bookmark; recognize: Recognizer } | undefined;

  constructor(
    private readonly ledger: FileLedger,
    private readonly decoder: Decoder,
  ) {}

  async *read(file: ListedFile): AsyncIterable<FileRecord[]> {
    this.unfinished = undefined;
    const start = await this.startingPoint(file).catch((error: unknown) => {
      if (!(file.growth && isKind(error, "input")) || hasVanished(error)) throw error;
      this.unfinished = { error };
    });
    this.resumable = undefined;
    if (!start) return;
    const { bookmark, recognize } = start;
    let cut: SourceRecord | undefined;
    try {
      for await (const group of readRecords(bookmark.readOn(file), file.name, this.decoder)) {
        const records = cut ? [cut, ...group] : group;
        const isCut = file.growth && bookmark.atEnd && mayBeCut(records.at(-1) as SourceRecord, bookmark);
        cut = isCut ? records.pop() : undefined;
        if (records.length > 0) yield records.map(recognize);
      }
    } catch (error) {
      // Half a gzip stream, or half a character.
      if (!(file.growth && bookmark.atEnd && isKind(error, "input"))) throw error;
      this.unfinished = { error };
      return;
    }
    if (cut) this.unfinished = { fault: cut };
    if (bookmark.isBetweenRecords(cut?.text)) this.resumable = { file, bookmark, recognize };
  }

  startOver(): void {
    this.resumable = undefined;
  }

  /** A file that has only grown is read on. Any other is read from its start, and its fingerprints say what is new. */
  private async startingPoint(file: ListedFile): Promise<{ bookmark: Bookmark; recognize: Recognizer }> {
    const last = this.resumable;
    const hasGrown = last && file.growth?.inode === last.file.growth?.inode && file.size > last.file.size;
    if (hasGrown && (await last.bookmark.stillFits(file))) return last;
    return { bookmark: new Bookmark(), recognize: await this.ledger.open(file) };
  }
}

/** More text cannot mend a finished line that does not begin as a record. */
function mayBeCut({ fault, text }: SourceRecord, bookmark: Bookmark): boolean {
  return fault !== undefined && (text === "" || text.startsWith("{") || !bookmark.endsLine);
}
