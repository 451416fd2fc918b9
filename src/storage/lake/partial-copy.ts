import { type FileHandle, mkdir, open, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { parquetMetadataAsync } from "hyparquet";
import pLimit from "p-limit";
import { allEnded } from "../../model/all-ended.js";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { MissingFile } from "../delta/paths.js";
import { ifExists } from "../disk.js";
import { type ByteRange, inPiecesOf, joined, without } from "./byte-ranges.js";

/** A request costs about as much time as this many bytes, so a smaller gap or file is read along. */
const SMALL_BYTES = 128 << 10;
const FOOTER_GUESS = 32 << 10;

/** Together these bound the memory that downloads take. */
const PIECE_BYTES = 4 << 20;
const limitDownloads = pLimit(16);

/**
 * A local copy of a Parquet file in a bucket. It has the file's size, but only the ranges that were asked for are filled
 * in. The rest are holes, which take no space, and which a reader of those columns never looks at.
 */
export class PartialCopy {
  private filled: ByteRange[] = [];
  /** Where each top-level column lies, by its name in lower case. */
  private chunks: [column: string, range: ByteRange][] | undefined;
  private readonly inTurn = pLimit(1);

  constructor(
    readonly file: string,
    private readonly store: Store,
    private readonly path: string,
    private size = 0,
  ) {}

  /** What it takes on the disk. */
  get bytes(): number {
    return this.filled.reduce((sum, { start, end }) => sum + end - start, 0);
  }

  /** Takes the local file as it has been written. */
  async adopt(): Promise<void> {
    this.size = (await stat(this.file)).size;
    this.filled = [{ start: 0, end: this.size }];
  }

  /** Fetches what is missing of these columns, or of the whole file. */
  fill(columns: string[] | undefined): Promise<void> {
    return this.inTurn(async () => {
      const handle = await this.open();
      try {
        const isWhole = !columns || this.size <= SMALL_BYTES || this.bytes === this.size;
        await this.fetch(handle, isWhole ? [{ start: 0, end: this.size }] : await this.rangesOf(handle, columns));
      } finally {
        await handle.close();
      }
    });
  }

  remove(): Promise<void> {
    return rm(this.file, { force: true });
  }

  /** Begins afresh if the local file has been removed or cut short. */
  private async open(): Promise<FileHandle> {
    if (this.filled.length > 0 && (await ifExists(stat(this.file)))?.size === this.size) return open(this.file, "r+");
    [this.filled, this.chunks] = [[], undefined];
    await mkdir(dirname(this.file), { recursive: true, mode: 0o700 });
    const handle = await open(this.file, "w+");
    await handle.truncate(this.size).catch((error: unknown) => handle.close().then(() => Promise.reject(error)));
    return handle;
  }

  private async rangesOf(handle: FileHandle, columns: string[]): Promise<ByteRange[]> {
    this.chunks ??= await this.readFooter(handle);
    const wanted = new Set(columns.map((name) => name.toLowerCase()));
    return this.chunks.flatMap(([column, range]) => (wanted.has(column) ? [range] : []));
  }

  private async readFooter(handle: FileHandle): Promise<[string, ByteRange][]> {
    const slice = async (start: number, end = this.size): Promise<ArrayBuffer> => {
      await this.fetch(handle, [{ start, end }]);
      return (await handle.read(new Uint8Array(end - start), 0, end - start, start)).buffer.buffer;
    };
    const footer = await parquetMetadataAsync({ byteLength: this.size, slice }, { initialFetchSize: FOOTER_GUESS });
    const chunks = footer.row_groups.flatMap((group) => group.columns.flatMap(({ meta_data }) => meta_data ?? []));
    return chunks.map(
      ({ path_in_schema: [column = ""], dictionary_page_offset, data_page_offset, total_compressed_size }) => {
        const start = Number(dictionary_page_offset || data_page_offset);
        return [column.toLowerCase(), { start, end: start + Number(total_compressed_size) }];
      },
    );
  }

  private async fetch(handle: FileHandle, wanted: ByteRange[]): Promise<void> {
    const missing = joined(
      wanted.flatMap((range) => without(range, this.filled)),
      SMALL_BYTES,
    );
    const pieces = missing.flatMap((range) => inPiecesOf(PIECE_BYTES, range));
    await allEnded(pieces.map((piece) => limitDownloads(() => this.download(handle, piece))));
  }

  private async download(handle: FileHandle, { start, end }: ByteRange): Promise<void> {
    const bytes = await this.store.getRange(this.path, start, end - start);
    if (!bytes) throw new MissingFile(this.store, this.path);
    if (bytes.length < end - start) {
      throw new StagemergeError("damaged", `${this.store.locate(this.path)} is shorter than the table's log says`, {
        fix: "Restore it from a backup or an earlier object version. Or else delete it, and run `stagemerge remerge TABLE`.",
      });
    }
    // A full disk takes some of the bytes without an error.
    for (let done = 0; done < bytes.length; )
      done += (await handle.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
    this.filled = joined([...this.filled, { start, end }]);
  }
}
