import type { Store } from "../../model/store.js";
import type { DdlReport } from "../../pipeline/stage/ddl/ddl-reports.js";
import type { Discard, DiscardGroup } from "../../pipeline/stage/discards.js";
import { getJson } from "../../storage/stores/json.js";
import { type SlotStatus, slotStatus } from "../capture/slot-status.js";
import { type StatusContext, status, type TableStatus } from "../operations/status.js";

/** What the stage held at one moment. */
export interface StageSummary {
  at: number;
  tables: TableStatus[];
  /** Newest first. */
  ddlReports: DdlReport[];
  discards: DiscardSummary[];
  slot?: SlotStatus | null;
}

/** A group of discards without its records, which whoever reaches the port may not be entitled to see. */
export interface DiscardSummary extends Omit<Discard, "record"> {
  id: string;
  /** How many records the group has. `place` and `cause` are those of the first. */
  count: number;
}

export class StageReader {
  private readonly reports: ReadOnce<DdlReport, DdlReport>;
  private readonly discards: ReadOnce<DiscardGroup, DiscardSummary>;

  constructor(private readonly context: StatusContext) {
    const { stage } = context;
    this.reports = new ReadOnce(stage.store, "ddl/reports", (report) => report);
    this.discards = new ReadOnce(stage.store, "discards", ({ id, discards }) => ({
      id,
      count: discards.length,
      place: discards[0]?.place ?? "",
      cause: discards[0]?.cause ?? "",
    }));
  }

  async read(): Promise<StageSummary> {
    const at = Date.now();
    const [tables, reports, discards, slot] = await Promise.all([
      status(this.context),
      this.reports.all(),
      this.discards.all(),
      slotStatus(this.context),
    ]);
    return { at, tables, ddlReports: reports.sort((a, b) => b.at.localeCompare(a.at)), discards, slot };
  }
}

/** Reads the objects in a folder. They never change, so only new objects are fetched. */
class ReadOnce<Stored, Kept> {
  private kept = new Map<string, Kept>();

  constructor(
    private readonly store: Store,
    private readonly folder: string,
    private readonly keep: (stored: Stored) => Kept,
  ) {}

  async all(): Promise<Kept[]> {
    const present = new Map<string, Kept>();
    for await (const path of this.store.list(this.folder)) {
      const kept = this.kept.get(path) ?? (await this.fetch(path));
      if (kept) present.set(path, kept);
    }
    this.kept = present;
    return [...present.values()];
  }

  private async fetch(path: string): Promise<Kept | undefined> {
    const stored = await getJson<Stored>(this.store, path);
    return stored && this.keep(stored);
  }
}
