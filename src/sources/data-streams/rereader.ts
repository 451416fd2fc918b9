import type { Change } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import { type BatchEntry, type KeptEntries, spansTime } from "../../model/manifest.js";
import { compareRanks } from "../../model/rank.js";
import { lowestOwnRank } from "../../model/shards.js";
import type { BatchSearch } from "../../model/source.js";
import type { TableName } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import { badRecord } from "../decode/fields.js";
import type { SourceContext } from "../source-context.js";
import { describePosition, type Reread, type StreamPosition } from "./checkpoint.js";
import type { Decoded } from "./stream-decoder.js";

type TimedEntry = BatchEntry & Required<Pick<BatchEntry, "times">>;

interface StreamBatches extends KeptEntries {
  entries: TimedEntry[];
}

/** `change` is left out if it is not to be staged again, and `reread` once the stream is back where it had been. */
type RereadOutcome = Pick<Decoded, "change" | "fault"> & { reread?: Reread };

/**
 * Decides what to do with each change of a re-read. A stream's changes are ordered by arrival, so an old change that
 * was simply staged again would undo the newer ones.
 */
export class Rereader {
  private readonly search: BatchSearch<Route, Settings>;
  private readonly tables = new Map<TableName, StreamBatches>();
  private readonly warned = new Set<TableName>();

  constructor(private readonly context: SourceContext) {
    this.search = context.stage.search();
  }

  async decide(change: Change, at: StreamPosition, reread: Reread): Promise<RereadOutcome> {
    const { until } = reread;
    const { time } = change;
    if (time === undefined || until.time === undefined) throw withoutCommitTimes();
    if (time > until.time) {
      if (!Object.values(reread.found).some((found) => found.time === until.time)) this.warnOfGap(until);
      return { change };
    }
    const route = this.context.map.route(change.table);
    const outcome = route ? await this.place({ ...change, time }, route, reread) : { change, reread };
    if (at.position !== until.position || at.count < until.count || time < until.time) return outcome;
    this.notify("The re-read has caught up with where the stream had been.");
    return { ...outcome, reread: undefined };
  }

  /** Skips a change that is already staged, and places any other between the batches that surround its time. */
  private async place(change: Change & { time: number }, route: Route, reread: Reread): Promise<RereadOutcome> {
    const { target } = route;
    const { time } = change;
    const { entries, isComplete } = await this.batchesOf(target, reread);
    let isPastRetention = !isComplete && time <= (entries[0]?.times.first ?? time);
    for (const entry of entries.filter((other) => spansTime(other, change))) {
      const original = await this.search.findOriginal(entry, change, route, this.context.settings);
      if (original === "left out") return { reread };
      if (original === "gone") isPastRetention = true;
      else if (original) {
        const found = { time, rank: entry.ranks.high, endsBatch: original.position === entry.lastPosition };
        return { reread: { ...reread, found: { ...reread.found, [target]: found } } };
      }
    }
    if (isPastRetention) {
      this.warnOfRetention(target);
      return { reread };
    }

    // Among the changes of one commit time, only those already re-read are known to come before this one.
    const previous = reread.found[target]?.time === time ? reread.found[target] : undefined;
    const isBehind = ({ times, ranks }: TimedEntry): boolean =>
      times.last < time || (times.last === time && !!previous && compareRanks(ranks.high, previous.rank) <= 0);
    const next = entries.find((entry) => !isBehind(entry));
    if (previous?.endsBatch !== false && !(next && next.times.first < time))
      return { change: { ...change, placement: next && { kind: "before-batch", rank: lowestOwnRank(next) } }, reread };
    // A DDL or a truncate that was reported and not staged was decided on then, so it is skipped now.
    return change.before || change.after ? { fault: cannotBePlaced(target), reread } : { reread };
  }

  /** The batches that the stream staged before the re-read, sorted by their first commit time. */
  private async batchesOf(table: TableName, reread: Reread): Promise<StreamBatches> {
    const known = this.tables.get(table);
    if (known) return known;
    const kept = await this.search.kept(table, (await this.context.stage.newest()).heads[table]?.batch ?? 0);
    const entries = kept.entries
      .filter((entry): entry is TimedEntry => entry.batch <= reread.batch && !!entry.positions && !!entry.times)
      .sort((a, b) => a.times.first - b.times.first);
    this.tables.set(table, { ...kept, entries });
    return { ...kept, entries };
  }

  private warnOfGap(until: StreamPosition): void {
    this.notify(
      `The re-read has not met the position ${describePosition(until)}, where the stream had been. Changes between ` +
        "that and the start of the re-read, if any, are missing: check each table with `stagemerge verify TABLE`.",
    );
  }

  private warnOfRetention(table: TableName): void {
    if (this.warned.has(table)) return;
    this.warned.add(table);
    this.notify(
      `${table}: re-read changes that are older than its kept batches are skipped, as they cannot be told from ` +
        `those it has merged. If it lacks any, reload it from \`source.database\` with \`stagemerge snapshot --replace ${table}\`.`,
    );
  }

  private notify(message: string): void {
    this.context.listen({ type: "notice", message });
  }
}

function cannotBePlaced(table: TableName): StagemergeError {
  return badRecord(
    `the re-read change was never staged, and belongs in the middle of a batch of ${table}`,
    `It was discarded, or its table was not mapped then. Set \`replayFrom\` to a later time, and reload ${table}.`,
  );
}

function withoutCommitTimes(): StagemergeError {
  return new StagemergeError("config", "A re-read needs commit times, and the stream's records have no op_ts", {
    fix: "Turn on opTs in the stream's `metaFields`, or start with a new stage.",
  });
}
