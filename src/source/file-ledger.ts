import type { Change } from "../core/change.js";
import { formatSourceTable, type SourceTable } from "../core/table-name.js";
import type { TableMap } from "../map/table-map.js";
import type { Store } from "../store/store.js";
import { type Fingerprint, Fingerprinter, type InputFile, matchingFingerprints } from "./loaded-files.js";
import type { Note, SourceRecord } from "./source.js";

export interface FileRecord extends SourceRecord {
  fingerprinter: Fingerprinter;
  routes: string[];
  /** It was staged before, and comes without its changes. */
  known: boolean;
}

/** Takes each record of one file, in order from its first, and says whether it was staged before. */
export type Recognizer = (record: SourceRecord) => FileRecord;

/** Keeps account, by fingerprints, of which records of which files are staged. */
export class FileLedger {
  private readonly advanced = new Set<Fingerprinter>();
  private readonly routeLists = new WeakMap<SourceTable, string[]>();
  private readonly notePaths = new WeakMap<Fingerprinter, string>();
  private committing: Fingerprinter[] = [];
  private superseded: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly map: TableMap,
  ) {}

  /** With `again`, no record is known. */
  async open(file: InputFile, again = false): Promise<Recognizer> {
    const uncommitted = [...this.committing, ...this.advanced];
    const fingerprints = again ? [] : await matchingFingerprints(this.store, file, uncommitted);
    const fingerprinter = new Fingerprinter(file);
    let number = 0;
    return ({ place, text, changes, fault }) => {
      const routes =
        changes.length === 1 ? this.routesOf(changes[0] as Change) : changes.flatMap((change) => this.routesOf(change));
      number++;
      const known = fingerprints.some((print) => print.count >= number && vouchesFor(print, file, changes, routes));
      return {
        place,
        text,
        changes: known ? [] : changes,
        fault: known ? undefined : fault,
        fingerprinter,
        routes,
        known,
      };
    };
  }

  take({ fingerprinter, text, routes, known }: FileRecord): void {
    fingerprinter.take(text, routes);
    if (!known) this.advanced.add(fingerprinter);
  }

  /** The fingerprints of the files that have advanced since the last call. */
  notes(): Note[] {
    this.committing = [...this.advanced];
    this.advanced.clear();
    this.superseded = this.committing.flatMap((fingerprinter) => this.notePaths.get(fingerprinter) ?? []);
    return this.committing.map((fingerprinter) => {
      const note = fingerprinter.note();
      this.notePaths.set(fingerprinter, note.path);
      return note;
    });
  }

  /** Once the last notes are durable: keeps a file that grows for days from leaving a fingerprint at every roll. */
  async dropSuperseded(): Promise<void> {
    for (const path of this.superseded.splice(0)) await this.store.delete(path);
  }

  private routesOf({ table }: Change): string[] {
    let routes = this.routeLists.get(table);
    if (!routes) {
      const target = this.map.route(table)?.target;
      routes = target ? [`${formatSourceTable(table)} → ${target}`] : [];
      this.routeLists.set(table, routes);
    }
    return routes;
  }
}

/** Without a position, the same text in another file may well be a new change. */
function vouchesFor(fingerprint: Fingerprint, file: InputFile, changes: Change[], routes: string[]): boolean {
  const isSameChange =
    fingerprint.location === file.location || changes.every(({ position, time }) => (position ?? time) !== undefined);
  return isSameChange && routes.every((route) => fingerprint.routes.includes(route));
}
