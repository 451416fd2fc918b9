import type { Change } from "../../core/change.js";
import { StagemergeError } from "../../core/errors.js";
import type { TableName } from "../../core/table-name.js";
import { fault } from "../../decode/fields.js";
import type { IntakeContext } from "../../stage/intake.js";
import { describeMark, type Mark, type Replay } from "./checkpoint.js";
import { StagedBefore } from "./staged-before.js";

export interface Replayed {
  /** Undefined if it is not to be staged again. */
  change?: Change;
  fault?: StagemergeError;
  /** Undefined once the stream is back where it had been. */
  replay?: Replay;
}

/**
 * Decides about the changes of a replay. Order is by arrival, so an old change that was simply staged again would
 * undo the newer ones.
 */
export class Replayer {
  private staged: StagedBefore | undefined;
  private readonly warned = new Set<TableName>();

  constructor(private readonly context: IntakeContext) {}

  async judge(change: Change, mark: Mark, replay: Replay): Promise<Replayed> {
    const { until } = replay;
    const { time } = change;
    if (time === undefined || until.time === undefined) throw withoutCommitTimes();
    if (time > until.time) {
      this.notify(
        `The replay has not met the position ${describeMark(until)}, where the stream had been. Changes between ` +
          "that and the start of the replay, if any, are missing: check the tables with `stagemerge verify`.",
      );
      return { change };
    }
    const replayed = await this.place(change, mark.position, time, replay);
    if (mark.position !== until.position || mark.count < until.count) return replayed;
    this.notify("The replay has caught up with where the stream had been.");
    return { ...replayed, replay: undefined };
  }

  private async place(change: Change, position: string, time: number, replay: Replay): Promise<Replayed> {
    const table = this.context.map.route(change.table)?.target;
    if (!table) return { change, replay };
    this.staged ??= new StagedBefore(this.context.stage, replay.batch);
    const known = await this.staged.recall(table, position, time, replay.found[table]);
    switch (known.kind) {
      case "new":
        return { change: { ...change, rank: known.rank }, replay };
      case "staged":
        return { replay: { ...replay, found: { ...replay.found, [table]: known.found } } };
      case "forgotten":
        this.warnOfForgotten(table);
        return { replay };
      case "skipped":
        // A DDL or a truncate that was only reported has had its decision.
        return change.before || change.after ? { fault: cannotBePlaced(table), replay } : { replay };
    }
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
    `It was discarded, or the stream was re-created. Set \`replayFrom\` to a later time, and reload ${table}.`,
  );
}

function withoutCommitTimes(): StagemergeError {
  return new StagemergeError("config", "A replay needs commit times, and the stream's records have no op_ts", {
    fix: "Turn on opTs in the stream's `metaFields`, or start with a new stage.",
  });
}
