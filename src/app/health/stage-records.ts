import { basename } from "node:path/posix";
import pLimit from "p-limit";
import { type Store, type StoredObject, TABLES_AT_ONCE } from "../../model/store.js";
import { awaitingReview, type DdlReport } from "../../pipeline/stage/ddl/ddl-reports.js";
import type { DiscardGroup } from "../../pipeline/stage/discards.js";
import { type DiscardSummary, summarizeDiscards } from "./discard-summary.js";

/** What the stage has recorded for people to look at. Each list is newest first. */
export interface Records {
  ddlReports: DdlReport[];
  /** The statements that were not applied, and still need a person. */
  openDdl: DdlReport[];
  discards: DiscardSummary[];
}

/** Reads a stage's DDL reports and discards. A later `read` fetches only what is new. */
export class StageRecords {
  private readonly reports: FolderCache<DdlReport, DdlReport>;
  private readonly discards: FolderCache<DiscardGroup, DiscardSummary>;

  constructor(private readonly store: Store) {
    this.reports = new FolderCache(store, "ddl/reports", checkedReport, unreadReport);
    this.discards = new FolderCache(store, "discards", summarizeDiscards, unreadDiscards);
  }

  async read(): Promise<Records> {
    const [ddlReports, discards] = await Promise.all([this.reports.all(), this.discards.all()]);
    ddlReports.sort((a, b) => newestFirst(a, b) || b.place.localeCompare(a.place, "en", { numeric: true }));
    return { ddlReports, openDdl: await awaitingReview(this.store, ddlReports), discards: discards.sort(newestFirst) };
  }
}

/** Stands for a file that cannot be read. It is shown as needing a person, and does not keep the others from view. */
interface Unread {
  id: string;
  at: string;
  place: string;
}

function checkedReport(report: DdlReport): DdlReport {
  const { id, at, table, statement, place, action } = report;
  if ([id, at, table, statement, place, action].some((field) => typeof field !== "string")) throw new TypeError();
  return report;
}

function unreadReport(file: Unread): DdlReport {
  return { ...file, table: "", statement: `-- ${file.place} is damaged`, action: "report", rule: "" };
}

function unreadDiscards({ id, at, place }: Unread): DiscardSummary {
  return { id, at, count: 1, causes: [{ cause: "a file of discards is damaged", count: 1, place, table: undefined }] };
}

function newestFirst(a: { at: string }, b: { at: string }): number {
  return Date.parse(b.at) - Date.parse(a.at);
}

/** Keeps something of each object in a folder. An object is fetched again only if it was rewritten, as by an erasure. */
class FolderCache<Stored, Kept> {
  private kept = new Map<string, Kept | undefined>();

  constructor(
    private readonly store: Store,
    private readonly folder: string,
    private readonly keep: (stored: Stored, written: number) => Kept,
    private readonly standIn: (file: Unread) => Kept,
  ) {}

  async all(): Promise<Kept[]> {
    const listed = new Map<string, StoredObject>();
    for await (const object of this.store.listObjects(this.folder))
      listed.set(`${object.path} ${object.size} ${object.modified}`, object);
    const kept = await pLimit(TABLES_AT_ONCE).map(
      listed,
      async ([version, object]) => [version, this.kept.get(version) ?? (await this.fetch(object))] as const,
    );
    this.kept = new Map(kept);
    return kept.flatMap(([, one]) => one ?? []);
  }

  private async fetch({ path, modified }: StoredObject): Promise<Kept | undefined> {
    const bytes = await this.store.get(path);
    try {
      return bytes && this.keep(JSON.parse(bytes.toString()), modified);
    } catch {
      return this.standIn({
        id: basename(path, ".json"),
        at: new Date(modified).toISOString(),
        place: this.store.locate(path),
      });
    }
  }
}
