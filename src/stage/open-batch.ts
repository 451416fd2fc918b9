import pLimit from "p-limit";
import type { Settings } from "../config/settings.js";
import type { Position } from "../core/change.js";
import { attemptId } from "../core/digest.js";
import { StagemergeError } from "../core/errors.js";
import { higherRank, LOWEST_RANK, type Rank } from "../core/rank.js";
import { formatSourceTable, type SourceTable, type TableName } from "../core/table-name.js";
import { sameSourceTable } from "../map/table-pattern.js";
import type { Note, Progress } from "../source/source.js";
import { enterEpoch } from "./epochs.js";
import {
  addCounts,
  type BatchEntry,
  type Manifest,
  noCounts,
  STAGE_FORMAT,
  summarize,
  type TableHead,
} from "./manifest.js";
import { rankAroundSnapshots } from "./snapshot-ranks.js";
import { batchFolder, type Stage } from "./stage.js";
import { type StagedChange, weightOf } from "./staged-change.js";

/** A mapped change. The batch that takes it sets `batch`, `index`, `rank` and `unranked`. */
export interface Arrival extends StagedChange {
  target: TableName;
  source: SourceTable;
  sourcePosition: Position | undefined;
  givenRank: Rank | undefined;
}

interface OpenTable {
  head: TableHead;
  changes: StagedChange[];
}

type BatchSettings = Pick<Settings, "order" | "stage">;

/** A batch has a file for each of hundreds of tables, and a bucket takes tens of milliseconds for one. */
const FILES_AT_ONCE = 8;

/** The batch that would follow the manifest `base`. */
export class OpenBatch {
  weight = 0;
  private readonly arrivals: Arrival[] = [];
  private detached = { count: 0, weight: 0 };
  private readonly tables = new Map<TableName, OpenTable>();

  constructor(
    readonly base: Manifest,
    private readonly settings: BatchSettings,
  ) {}

  get number(): number {
    return this.base.number + 1;
  }

  /** Throws, and adds nothing, if the change cannot be put in order with its table's others. */
  add(arrival: Arrival): void {
    const { target } = arrival;
    const known = this.tables.get(target);
    const table = known ?? { head: this.copyOfHead(target, arrival.source), changes: [] };
    claim(table.head, arrival);
    const ranked = this.rankOf(arrival, table.head);
    arrival.batch = this.number;
    arrival.index = table.changes.length;
    arrival.rank = ranked ?? arrival.givenRank ?? `${table.head.floor}.${this.number}`;
    arrival.unranked = ranked === undefined;
    table.changes.push(arrival);
    if (!known) this.tables.set(target, table);
    this.arrivals.push(arrival);
    this.weight += weightOf(arrival);
  }

  /**
   * A change's strings may be slices of the text that it was read with, and then keep all of that in memory.
   * Where the batch has taken little of that text, as when most tables are skipped, they are replaced by copies.
   */
  detachFromText(textLength: number): void {
    const added = this.arrivals.slice(this.detached.count);
    if ((this.weight - this.detached.weight) * 2 < textLength) {
      const texts = added.map(({ before, after, position, sourcePosition, xid, commitNumber }) => {
        return { before, after, position, sourcePosition, xid, commitNumber };
      });
      for (const [index, copies] of structuredClone(texts).entries()) Object.assign(added[index] as Arrival, copies);
    }
    this.detached = { count: this.arrivals.length, weight: this.weight };
  }

  hasChangesOf(target: TableName): boolean {
    return this.tables.has(target);
  }

  /** The same changes, after a manifest that another source has committed meanwhile. */
  rebase(base: Manifest): OpenBatch {
    const batch = new OpenBatch(base, this.settings);
    for (const arrival of this.arrivals) batch.add(arrival);
    return batch;
  }

  /** Writes the data files. They are leftovers unless the manifest that is returned gets committed. */
  async write(stage: Stage, source: string, progress: Progress, notes: Note[]): Promise<Manifest> {
    const { number, base } = this;
    const { format } = this.settings.stage;
    const [id, at] = [attemptId(), new Date().toISOString()];
    const heads = { ...base.heads };
    const entries = await pLimit(FILES_AT_ONCE).map(this.tables, async ([table, { head, changes }]) => {
      const summary = summarize(changes);
      const path = `${batchFolder(number)}/${table}-${id}.${format}`;
      const file = await stage.writeChanges(path, format, changes, summary.weight);
      heads[table] = { ...head, batch: number, counts: addCounts(head.counts, summary.counts) };
      return { table, batch: number, previous: head.batch, at, format, file, ...summary } satisfies BatchEntry;
    });
    const checkpoint = progress.checkpoint ?? base.sources[source]?.checkpoint;
    const sources = { ...base.sources, [source]: { batch: number, checkpoint } };
    return {
      format: STAGE_FORMAT,
      number,
      id,
      parent: base.id,
      at,
      sources,
      heads,
      entries,
      notes: [...notes, ...(progress.notes ?? [])],
    };
  }

  private copyOfHead(target: TableName, source: SourceTable): TableHead {
    return (
      structuredClone(this.base.heads[target]) ?? {
        source,
        onlyExports: true,
        batch: 0,
        floor: LOWEST_RANK,
        epochs: [],
        counts: noCounts(),
      }
    );
  }

  private rankOf({ sourcePosition: position, snapshot, time }: Arrival, head: TableHead): Rank | undefined {
    if (!position || position.kind === "opaque" || this.settings.order === "arrival") return undefined;
    const epoch = enterEpoch(head.epochs, position, time);
    const rank = rankAroundSnapshots(head, { position, snapshot, time }, `${epoch}.${position.text}`);
    head.floor = higherRank(head.floor, rank);
    return rank;
  }
}

function claim(head: TableHead, { target, source, givenRank }: Arrival): void {
  // An export is named by its file, in any letter case. The stream has the last word on the spelling.
  const isExport = givenRank === LOWEST_RANK;
  const isSame =
    isExport || head.onlyExports
      ? sameSourceTable(lowered(head.source), lowered(source))
      : sameSourceTable(head.source, source);
  if (!isSame) {
    const names = `${formatSourceTable(head.source)} and ${formatSourceTable(source)}`;
    throw new StagemergeError("config", `the source tables ${names} would both go to ${target}`, {
      fix: `Give one of them its own \`target\` in \`map\`. If the source table was renamed, run \`stagemerge epoch ${target} --source NEW.NAME\`.`,
    });
  }
  if (isExport) return;
  if (head.onlyExports || source.container !== undefined) head.source = source;
  head.onlyExports = undefined;
}

function lowered({ container, schema, name }: SourceTable): SourceTable {
  return { container: container?.toLowerCase(), schema: schema.toLowerCase(), name: name.toLowerCase() };
}
