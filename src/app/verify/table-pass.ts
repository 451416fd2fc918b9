// A worker goes through a table in a pass of many small turns, and stores where it stands. First it looks the table's
// keys up at the source, which finds the rows that the source lacks. Then it reads the source range by range, in the
// order of its primary key, and looks those rows up in the table. Neither side ever depends on how the other sorts text.

import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import type { Rank } from "../../model/rank.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import type { SourceRow } from "../../sources/database/source-rows.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import type { LiveComparison, Suspect } from "./live-comparison.js";
import { newOutcome, noteGaps, type Outcome, recordOutcome, settleFindings } from "./outcome.js";
import { type Extent, limitsFor } from "./repair-limits.js";
import { CHARACTERS_AT_ONCE, CHARACTERS_PER_ROW } from "./verify-database.js";

/** A part of the table's keys is read in one query, and kept in memory. */
const KEYS_PER_PART = 100_000;

/** A turn gives way to the other tables after this long. */
const TURN_MS = 600_000;

export interface Pass {
  outcome: Outcome;
  /** The pass is of the source table that began at this rank. */
  beganAt?: Rank;
  /** How many of the parts of the table's keys have been looked up. */
  keys: { done: number; parts: number };
  /** The last row that has been compared, and the primary key that it is of. */
  mark?: Cell[];
  primaryKey: string[];
  isOver?: boolean;
}

export function passLog(store: Store, table: TableName): NumberedLog<Pass> {
  return new NumberedLog(store, `tables/${table}/pass`);
}

/** Whether rows can be found by their key without reading the whole source table each time. */
export function canPass({ source, columns }: LiveComparison): boolean {
  const keys = columns.names.slice(0, columns.keyCount);
  return source.isChunked && source.primaryKey.every((name) => keys.includes(name));
}

/** One turn of a table's pass. It begins a new pass unless it `resumes` one that still fits the table. */
export class Turn {
  private readonly log: NumberedLog<Pass>;
  private readonly endsAt = performance.now() + TURN_MS;
  private number = 0;

  constructor(
    private readonly comparison: LiveComparison,
    /** How many rows of the source are looked up in the table at once. */
    private readonly rangeRows: number,
  ) {
    this.log = passLog(comparison.context.stage.store, comparison.target.name);
  }

  async take(resumes: boolean): Promise<Pass> {
    const { target, source } = this.comparison;
    this.number = await this.log.newestNumber();
    const stored = resumes ? await this.log.get(this.number) : undefined;
    const fresh = { outcome: newOutcome(target), beganAt: target.schema.beganAt, primaryKey: source.primaryKey };
    const fits =
      stored &&
      stored.beganAt === fresh.beganAt &&
      stored.outcome.after === fresh.outcome.after &&
      stored.primaryKey.join() === fresh.primaryKey.join();
    const pass = fits
      ? stored
      : { ...fresh, keys: { done: 0, parts: Math.ceil((await target.liveRows.count()) / KEYS_PER_PART) } };
    await this.save(pass);

    while (pass.keys.done < pass.keys.parts && !this.isOutOfTime) await this.checkKeys(pass);
    if (pass.keys.done === pass.keys.parts) await this.checkRows(pass);
    noteGaps(pass.outcome, this.comparison);
    if (pass.isOver) await recordOutcome(this.comparison, pass.outcome);
    await this.save(pass);
    return pass;
  }

  private get isOutOfTime(): boolean {
    return performance.now() > this.endsAt;
  }

  private async checkKeys(pass: Pass): Promise<void> {
    const { comparison } = this;
    const keys = await comparison.keysInPart(pass.keys.done, pass.keys.parts);
    // The hash makes a part a fair sample, so its share of extra rows is the table's.
    await this.settle(pass, await comparison.missingAtSource(keys), keys.length);
    pass.keys.done++;
    await this.save(pass);
  }

  private async checkRows(pass: Pass): Promise<void> {
    const { source, options } = this.comparison;
    const range = { rows: [] as SourceRow[], characters: 0, mark: pass.mark };
    const open = { suspects: [] as Suspect[], characters: 0, rows: 0 };
    let unpaid = 0;

    /** Compares the range. Its suspects wait for more, unless this is the last range of the turn. */
    const finishRange = async (isLast: boolean): Promise<void> => {
      const suspects = await this.comparison.suspectsAmong(range.rows);
      open.suspects = open.suspects.concat(suspects);
      open.characters += (range.characters * suspects.length) / (range.rows.length || 1);
      open.rows += range.rows.length;
      Object.assign(range, { rows: [], characters: 0 });
      if (!isLast && open.suspects.length > 0 && open.characters < CHARACTERS_AT_ONCE) return;
      await this.settle(pass, open.suspects, open.rows);
      Object.assign(open, { suspects: [], characters: 0, rows: 0 });
      pass.mark = range.mark;
      noteGaps(pass.outcome, this.comparison);
      await this.save(pass);
    };
    // All waiting is done between two statements, so that none stays open at the source.
    const beforeChunk = async (): Promise<void> => {
      if (range.rows.length >= this.rangeRows || range.characters >= CHARACTERS_AT_ONCE) await finishRange(false);
      if (this.isOutOfTime) throw END_OF_TURN;
      await options.pace?.(unpaid);
      unpaid = 0;
    };

    try {
      for await (const rows of source.chunks(pass.mark, beforeChunk)) {
        for (const row of rows) {
          range.rows.push(row);
          range.characters += charactersOf(row);
        }
        range.mark = rows.at(-1)?.mark ?? range.mark;
        unpaid += rows.length;
      }
    } catch (error) {
      if (error !== END_OF_TURN) throw error;
      return finishRange(true);
    }
    await options.pace?.(unpaid);
    await finishRange(true);
    pass.isOver = true;
  }

  private async settle(pass: Pass, suspects: Suspect[], rows: number): Promise<void> {
    if (suspects.length === 0) return;
    const { comparison } = this;
    const judgement = await comparison.judge(suspects);
    const count = (side: "source" | "target"): number =>
      judgement.findings.filter((one) => one[side].length === 0).length;
    const extent: Extent = { rows, extra: count("source"), missing: count("target") };
    const repairs = comparison.target.route.rule.verify === "repair";
    const { outcome } = pass;
    const limits = await limitsFor(
      comparison,
      repairs ? "worker" : "user",
      judgement.findings,
      extent,
      outcome.warnings,
    );
    await settleFindings(comparison, judgement, outcome, limits, repairs);
  }

  private async save(pass: Pass): Promise<void> {
    const isOurs =
      (await this.log.newestNumber()) === this.number && (await this.log.replaceNumber(this.number++, pass));
    if (!isOurs) throw new StagemergeError("conflict", "another worker is comparing it");
  }
}

const END_OF_TURN = Symbol("the end of the turn");

function charactersOf({ values }: SourceRow): number {
  return values.reduce<number>(
    (sum, value) => sum + (typeof value === "string" ? value.length : 8),
    CHARACTERS_PER_ROW,
  );
}
