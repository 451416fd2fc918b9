import type { Change } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import type { BatchEntry } from "../../model/manifest.js";
import { type KeptEntries, spansTime } from "../../model/manifest.js";
import { compareRanks } from "../../model/rank.js";
import type { BatchSearch } from "../../model/source.js";
import type { TableName } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import { fault } from "../decode/fields.js";
import type { SourceContext } from "../source-context.js";
import { describeMark, type Found, type Mark, type Reread } from "./checkpoint.js";

type TimedEntry = BatchEntry & Required<Pick<BatchEntry, "times">>;

interface StreamBatches extends KeptEntries {
  entries: TimedEntry[];
}

export interface RereadOutcome {
  /** Undefined if it is not to be staged again. */
  change?: Change;
  fault?: StagemergeError;
  /** Undefined once the stream is back where it had been. */
  replay?: Reread;
}

/**
 * Decides about the changes of a replay. Order is by arrival, so an old change that was simply staged again would
 * undo the newer ones.
 */
export class Rereader {
  private readonly history: BatchSearch<Route>;
  private readonly tables = new Map<TableName, StreamBatches>();
  private readonly warned = new Set<TableName>();

  constructor(private readonly context: SourceContext) {
    this.history = context.stage.search();
  }

  async judge(change: Change, mark: Mark, replay: Reread): Promise<RereadOutcome> {
    const { until } = replay;
    const { time } = change;
    if (time === undefined || until.time === undefined) throw withoutCommitTimes();
    if (time > until.time) {
      if (!Object.values(replay.found).some((found) => found.time === until.time)) this.warnOfGap(until);
      return { change };
    }
    const route = this.context.map.route(change.table);
    const replayed = route ? await this.place({ ...change, time }, route, replay) : { change, replay };
    if (mark.position !== until.position || mark.count < until.count || time < until.time) return replayed;
    this.notify("The replay has caught up with where the stream had been.");
    return { ...replayed, replay: undefined };
  }

  /** Passes over a change that is staged, and puts any other between the batches that surround it. */
  private async place(change: Change & { time: number }, route: Route, replay: Reread): Promise<RereadOutcome> {
    const { target } = route;
    const { time } = change;
    const { entries, isComplete } = await this.batchesOf(target, replay);
    let isForgotten = !isComplete && time <= (entries[0]?.times.first ?? time);
    for (const entry of entries.filter((other) => spansTime(other, change))) {
      const original = await this.history.findOriginal(entry, change, route);
      if (original === "gone") isForgotten = true;
      else if (original) {
        const found: Found = { time, rank: entry.ranks.high, endsBatch: original.position === entry.lastPosition };
        return { replay: { ...replay, found: { ...replay.found, [target]: found } } };
      }
    }
    if (isForgotten) {
      this.warnOfForgotten(target);
      return { replay };
    }

    // Among the changes of one commit time, only those that have been met are known to come before this one.
    const previous = replay.found[target]?.time === time ? replay.found[target] : undefined;
    const isBehind = ({ times, ranks }: TimedEntry): boolean =>
      times.last < time || (times.last === time && !!previous && compareRanks(ranks.high, previous.rank) <= 0);
    const next = entries.find((entry) => !isBehind(entry));
    if (previous?.endsBatch !== false && !(next && next.times.first < time))
      return { change: { ...change, placement: next && { kind: "before-batch", rank: next.ranks.low } }, replay };
    // A DDL or a truncate that was only reported has had its decision.
    return change.before || change.after ? { fault: cannotBePlaced(target), replay } : { replay };
  }

  /** The stream's batches from before the replay, by their first commit time. */
  private async batchesOf(table: TableName, replay: Reread): Promise<StreamBatches> {
    const known = this.tables.get(table);
    if (known) return known;
    const kept = await this.history.kept(table, (await this.context.stage.newest()).heads[table]?.batch ?? 0);
    const entries = kept.entries
      .filter((entry): entry is TimedEntry => entry.batch <= replay.batch && !!entry.positions && !!entry.times)
      .sort((a, b) => a.times.first - b.times.first);
    this.tables.set(table, { ...kept, entries });
    return { ...kept, entries };
  }

  private warnOfGap(until: Mark): void {
    this.notify(
      `The replay has not met the position ${describeMark(until)}, where the stream had been. Changes between ` +
        "that and the start of the replay, if any, are missing: check the tables with `stagemerge verify`.",
    );
  }

  private warnOfForgotten(table: TableName): void {
    if (this.warned.has(table)) return;
    this.warned.add(table);
    this.notify(
      `${table}: replayed changes that are older than its kept batches are passed over, as they cannot be told from ` +
        `those it has merged. If it lacks any, reload it with \`stagemerge snapshot --replace ${table}\`.`,
    );
  }

  private notify(message: string): void {
    this.context.listen({ type: "notice", message });
  }
}

function cannotBePlaced(table: TableName): StagemergeError {
  return fault(
    `the replayed change was never staged, and belongs in the middle of a batch of ${table}`,
    `It was discarded, or its table was not mapped then. Set \`replayFrom\` to a later time, and reload ${table}.`,
  );
}

function withoutCommitTimes(): StagemergeError {
  return new StagemergeError("config", "A replay needs commit times, and the stream's records have no op_ts", {
    fix: "Turn on opTs in the stream's `metaFields`, or start with a new stage.",
  });
}
