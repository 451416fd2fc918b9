import { LRUCache } from "lru-cache";
import { isKind } from "../../core/errors.js";
import { compareRanks, type Rank } from "../../core/rank.js";
import type { TableName } from "../../core/table-name.js";
import type { BatchEntry } from "../../stage/manifest.js";
import type { Stage } from "../../stage/stage.js";
import type { Found } from "./checkpoint.js";

/**
 * What the stage knows of a replayed change:
 * - `staged`: it has it.
 * - `forgotten`: retention has removed the batches of that time.
 * - `skipped`: it lacks it, though one batch holds the changes before and after it.
 * - `new`: it lacks it. With a `rank`, it has later ones, and that rank puts the change before them.
 */
export type Recollection =
  { kind: "staged"; found: Found } | { kind: "forgotten" | "skipped" } | { kind: "new"; rank?: Rank };

type StreamEntry = BatchEntry & Required<Pick<BatchEntry, "times">>;

interface TablePast {
  /** By their first commit time. */
  entries: StreamEntry[];
  isComplete: boolean;
  /** Those around the commit time that was last asked for, which most changes share with the one before. */
  near?: { time: number; entries: StreamEntry[] };
}

/** Above any number that another rank has in that place. */
const LAST = Number.MAX_SAFE_INTEGER;

/** The batches up to `batch`. Opaque positions have no order, so they are searched by commit time. */
export class StagedBefore {
  private readonly tables = new Map<TableName, TablePast>();
  private readonly positions = new LRUCache<string, Set<string | undefined>>({
    maxSize: 1_000_000,
    sizeCalculation: (positions) => positions.size + 1,
  });

  constructor(
    private readonly stage: Stage,
    private readonly batch: number,
  ) {}

  /** `previous` is the last staged change of this table that the replay has met. */
  async recall(table: TableName, position: string, time: number, previous: Found | undefined): Promise<Recollection> {
    const past = this.tables.get(table) ?? (await this.readPast(table));
    if (past.near?.time !== time)
      past.near = { time, entries: past.entries.filter(({ times }) => times.first <= time && time <= times.last) };
    let isForgotten = !past.isComplete && time <= (past.entries[0]?.times.first ?? time);
    for (const entry of past.near.entries) {
      const positions = await this.positionsIn(entry);
      if (positions.has(position))
        return { kind: "staged", found: { time, rank: entry.ranks.high, endsBatch: position === entry.lastPosition } };
      isForgotten ||= positions.size === 0;
    }
    if (isForgotten) return { kind: "forgotten" };
    // Among the changes of one commit time, only those that have been met are known to come before this one.
    const sameTime = previous?.time === time ? previous : undefined;
    const isBehind = ({ times, ranks }: StreamEntry): boolean =>
      times.last < time || (times.last === time && !!sameTime && compareRanks(ranks.high, sameTime.rank) <= 0);
    const next = past.entries.find((entry) => !isBehind(entry));
    if (sameTime?.endsBatch === false || (next && next.times.first < time)) return { kind: "skipped" };
    return { kind: "new", rank: next && justBelow(next.ranks.low) };
  }

  private async readPast(table: TableName): Promise<TablePast> {
    const entries: StreamEntry[] = [];
    let next = (await this.stage.newest()).heads[table]?.batch ?? 0;
    while (next > 0) {
      const entry = (await this.stage.entriesOf(next))?.find((other) => other.table === table);
      if (!entry) break;
      if (entry.batch <= this.batch && entry.positions && entry.times)
        entries.unshift({ ...entry, times: entry.times });
      next = entry.previous;
    }
    const past = { entries: entries.sort((a, b) => a.times.first - b.times.first), isComplete: next === 0 };
    this.tables.set(table, past);
    return past;
  }

  /** Empty if the batch's file is gone. */
  private async positionsIn(entry: BatchEntry): Promise<Set<string | undefined>> {
    const known = this.positions.get(entry.file.path);
    if (known) return known;
    const changes = await this.stage.readChanges(entry).catch((error: unknown) => {
      if (isKind(error, "damaged")) return [];
      throw error;
    });
    const positions = new Set(changes.map(({ position }) => position));
    this.positions.set(entry.file.path, positions);
    return positions;
  }
}

function justBelow(rank: Rank): Rank {
  return rank.replace(/\d+$/, (last) => `${BigInt(last) - 1n}.${LAST}`);
}
