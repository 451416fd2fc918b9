import type { Change } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import { MODES } from "../../model/modes.js";
import type { Progress, SidecarFile, SourceRecord } from "../../model/source.js";
import { goesByArrival } from "../../model/source.js";
import type { Store } from "../../model/store.js";
import { formatSourceTable, type SourceTable, type TableName } from "../../model/table-name.js";
import type { TableMap } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import type { Decoder } from "../decode/decoder.js";
import { type Fingerprint, Fingerprinter, type InputFile, newestOf } from "./fingerprints.js";
import { type FileHistory, historiesOf } from "./own-fingerprints.js";
import type { Rotation } from "./rotated-names.js";

export interface FileRecord extends SourceRecord {
  fingerprinter: Fingerprinter;
  /** Where its changes go, each as "SOURCE → target". A file is read again if the map sends it elsewhere. */
  routes: string[];
  /** Whether the record was staged before. A repeat comes without its changes. */
  isRepeat: boolean;
}

/** Flags the repeats among one file's records. It must be given every record, in order from the first. */
export type Recognizer = (record: SourceRecord) => FileRecord;

/** Keeps a file's records from being staged twice, by fingerprinting what is staged and checking each file it opens. */
export class RepeatFilter {
  private readonly advanced = new Set<Fingerprinter>();
  private readonly routeLists = new WeakMap<SourceTable, string[]>();
  private readonly sidecarPaths = new WeakMap<Fingerprinter, string[]>();
  private readonly rotations = new WeakMap<Rotation, FileHistory[]>();
  private lastGeneration = 0;
  private committing: Fingerprinter[] = [];
  private superseded: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly map: TableMap,
    /** See `digestSecrets`. */
    private readonly secrets: () => string[],
    /** How the files are split, if they are delimited text. */
    private readonly lines?: Decoder["lines"],
  ) {}

  /** With `again`, no record counts as a repeat. */
  async open(file: InputFile, again = false): Promise<Recognizer> {
    const history = await this.historyOf(file);
    if (history.error && !again) throw history.error;
    const { matching, own, orderDoubt }: FileHistory = again ? { file, matching: [], own: [] } : history;
    const generation = newestOf(own)?.generation ?? this.generationAfter(history.newest);
    const fingerprinter = new Fingerprinter(file, generation, history.newest !== undefined, this.secrets()[0]);
    let number = 0;
    /** The fingerprints that cover the record. */
    const printsOf = ({ place, changes }: SourceRecord): Fingerprint[] => {
      // Without a position or a time, the same text in another file may well be a new change.
      const prints = changes.every(({ position, time }) => (position ?? time) !== undefined) ? matching : own;
      const isInDoubt = orderDoubt && prints.every(({ count }) => count < number);
      if (isInDoubt && changes.some((change) => this.needsOrder(change))) throw outOfOrder(place, orderDoubt);
      return prints.filter(({ count }) => count >= number);
    };
    const isUnknown = matching.length === 0 && !orderDoubt;
    return (record) => {
      const { place, text, changes, fault, marker } = record;
      const routes = changes.length === 1 ? this.routesOf(changes[0] as Change) : changes.flatMap(this.routesOf);
      number++;
      fingerprinter.tracksPath ||= changes.some(lacksPosition);
      const prints = isUnknown ? undefined : printsOf(record);
      if (!prints?.length) return { place, text, changes, fault, marker, fingerprinter, routes, isRepeat: false };
      const unstaged = routes.filter((route) => !prints.some((print) => print.routes.includes(route)));
      if (unstaged.length === 0)
        return { place, text, changes: [], fault: undefined, fingerprinter, routes, isRepeat: true };
      const isFor = (target: TableName): boolean => unstaged.some((route) => route.endsWith(` → ${target}`));
      return { place, text, changes, isFor, fault, fingerprinter, routes, isRepeat: false };
    };
  }

  take({ fingerprinter, text, routes, isRepeat }: FileRecord): void {
    fingerprinter.take(text, routes);
    if (!isRepeat) this.advanced.add(fingerprinter);
  }

  /** The fingerprints of the files that have advanced since the last call, followed by `others`. */
  progress(others: SidecarFile[] = []): Progress | undefined {
    this.committing = [...this.advanced];
    this.advanced.clear();
    this.superseded = this.committing.flatMap((fingerprinter) => this.sidecarPaths.get(fingerprinter) ?? []);
    const fingerprints = this.committing.flatMap((fingerprinter) => {
      const files = fingerprinter.sidecarFiles();
      const paths = files.map(({ path }) => path);
      this.sidecarPaths.set(fingerprinter, paths);
      return files;
    });
    return fingerprints.length + others.length > 0 ? { notes: [...fingerprints, ...others] } : undefined;
  }

  /** Deletes older fingerprints once the newest are durable, so a growing file does not leave one at every roll. */
  async dropSuperseded(): Promise<void> {
    for (const path of this.superseded.splice(0)) await this.store.delete(path);
  }

  /** The files of a rotation are judged together, before the first is read. */
  private async historyOf(file: InputFile): Promise<FileHistory> {
    const { rotation } = file;
    const histories =
      (rotation && this.rotations.get(rotation)) ??
      (await historiesOf(
        this.store,
        rotation?.files ?? [file],
        [...this.committing, ...this.advanced],
        this.lines,
        this.secrets(),
      ));
    if (rotation) this.rotations.set(rotation, histories);
    return histories.find((history) => history.file === file) as FileHistory;
  }

  /** The clock serves only to order the generations of paths that are loaded in separate runs. */
  private generationAfter(newest: Fingerprint | undefined): number {
    this.lastGeneration = Math.max(Date.now(), this.lastGeneration + 1, (newest?.generation ?? 0) + 1);
    return this.lastGeneration;
  }

  private needsOrder({ table, position }: Change): boolean {
    return position === undefined && this.map.routes(table).some(({ rule }) => MODES[rule.mode].keyed);
  }

  private readonly routesOf = ({ table }: Change): string[] => {
    let routes = this.routeLists.get(table);
    if (!routes) {
      routes = this.map.routes(table).map(({ target }) => `${formatSourceTable(table)} → ${target}`);
      this.routeLists.set(table, routes);
    }
    return routes;
  };
}

function lacksPosition({ position }: Change): boolean {
  return position === undefined;
}

/** To be called before records are delivered. Where their file decides what is new, or their order, it must be as listed. */
export async function confirmRecords(file: InputFile, records: FileRecord[], order: Settings["order"]): Promise<void> {
  if (records.some((record) => record.fingerprinter.tracksPath || goesByArrival(record, { order })))
    await file.checkNotRotated?.();
}

function outOfOrder(place: string, orderDoubt: string): StagemergeError {
  const message = `${place}: the record has no position, so its file decides its order, but ${orderDoubt}`;
  return new StagemergeError("config", message, {
    fix: "Load that log's files one at a time, from the oldest that is not loaded to the newest, with `stagemerge load --again FILE`. Or give this file a name of its own, to have it read as the newest.",
  });
}
