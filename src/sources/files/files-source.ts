import type { Progress, Source, SourceRecord } from "../../model/source.js";
import type { Store } from "../../model/store.js";
import type { TableMap } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import type { Decoder } from "../decode/decoder.js";
import { readRecords } from "../decode/read-records.js";
import type { InputFile } from "./fingerprints.js";
import { ReadMeanwhile } from "./read-meanwhile.js";
import { confirmRecords, type FileRecord, RepeatFilter } from "./repeat-filter.js";
import { inRotationOrder } from "./rotated-names.js";

interface FilesSourceOptions {
  name: string;
  files(signal: AbortSignal): AsyncIterable<InputFile>;
  store: Store;
  map: TableMap;
  decoder: Decoder;
  /** See `digestSecrets`. By default there is none. */
  secrets?(): string[];
  order?: Settings["order"];
  /** Reads records even if they were loaded before. */
  again?: boolean;
}

/** How much is decoded while a batch is committed. */
const BYTES_AHEAD = 24 << 20;

/** Reads whole files one after another, and skips the records that their fingerprints show to be staged. */
export class FilesSource implements Source<FileRecord> {
  readonly name: string;
  alreadyLoaded = 0;
  private readonly repeats: RepeatFilter;
  private readonly meanwhile = new ReadMeanwhile<SourceRecord[]>(BYTES_AHEAD, (group) =>
    group.reduce((sum, { text }) => sum + text.length, 0),
  );

  constructor(private readonly options: FilesSourceOptions) {
    this.name = options.name;
    this.repeats = new RepeatFilter(options.store, options.map, options.secrets ?? (() => [""]), options.decoder.lines);
  }

  async *read(_: unknown, signal: AbortSignal): AsyncIterable<FileRecord[]> {
    const { files, decoder, again, order = "position" } = this.options;
    const given: InputFile[] = [];
    for await (const file of files(signal)) given.push(file);
    for (const [index, file] of inRotationOrder(given).entries()) {
      // Fingerprints cover only what was taken, and this file may be a copy of the last.
      if (index > 0) yield [];
      const recognize = await this.repeats.open(file, again);
      const groups = readRecords(file.open(), file.name, decoder);
      // A read of a pipe may never end, so it must not be under way when the run stops.
      for await (const group of file.location === undefined ? groups : this.meanwhile.over(groups)) {
        const records = group.map(recognize);
        await confirmRecords(file, records, order);
        yield records;
        if (signal.aborted) return;
      }
    }
  }

  take(record: FileRecord): void {
    this.repeats.take(record);
    if (record.isRepeat) this.alreadyLoaded++;
  }

  progress(): Progress | undefined {
    void this.meanwhile.start();
    return this.repeats.progress();
  }

  async acknowledge(): Promise<void> {
    this.meanwhile.stop();
  }
}
