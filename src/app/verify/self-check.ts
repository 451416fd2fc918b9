import { isKind, messageOf, StagemergeError } from "../../model/errors.js";
import { pause } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import { CheckLog, unknownResultOf } from "../../pipeline/commit/check-log.js";
import { completeError } from "../../pipeline/commit/complete-fix.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { awaitsLoad, isFilled, loadStateOf, phaseOf } from "../../pipeline/stage/load-state.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import { mappedTables } from "../initial-load/candidates.js";
import { type MappedDatabase, openComparison, whySkipped } from "./open-comparison.js";
import { notComparedIn, type Outcome } from "./outcome.js";
import type { Sides } from "./repair.js";
import { RowBudget } from "./row-budget.js";
import { canPass, passLog, Turn } from "./table-pass.js";
import { compareForWorker, describeFailure } from "./verify-database.js";

const LONGEST_POLL_MS = 60_000;

/** How long a table is left alone after a failure, at most. An outage or a DDL is soon over. */
const AFTER_FAILURE_MS = { passing: 60_000, lasting: 3_600_000 };

/** One statement reads the rows of this many seconds' budget. */
const SECONDS_PER_STATEMENT = 5;

/** A new doubt ends a table's rest, once that has lasted this many times as long as its turn. */
const LEAST_REST_PER_TURN = 10;

interface Due {
  table: TableName;
  /** Names the DDL, or "stream" for the stream's own records, by which the table is in doubt. That makes it urgent. */
  doubt: string | undefined;
  resumes: boolean;
}

interface PastTurn {
  endedAt: number;
  tookMs: number;
  restMs: number;
  doubt: Due["doubt"];
}

/** A worker's comparisons with `source.database`. They go on until `signal` aborts, and no failure of theirs ends it. */
export function checkInTurn(context: MergeContext, signal: AbortSignal): Promise<void> {
  const settings = requireDatabase(context.settings);
  const chunkRows = Math.min(settings.chunkRows, settings.verify.rowsPerSecond * SECONDS_PER_STATEMENT);
  return SourceDatabase.use({ ...settings, chunkRows }, (database) =>
    new SelfCheck(context, database, settings, signal).run(),
  );
}

class SelfCheck {
  private readonly budget: RowBudget;
  private readonly running = new Map<TableName, Promise<void>>();
  private readonly lastTurns = new Map<TableName, PastTurn>();
  private readonly reported = new Map<string, string>();
  /** What has been said of the gaps in comparisons, which recur in every pass. */
  private readonly saidGaps = new Set<string>();

  constructor(
    private readonly context: MergeContext,
    private readonly database: SourceDatabase,
    private readonly settings: DatabaseSettings,
    private readonly signal: AbortSignal,
  ) {
    this.budget = new RowBudget(settings.verify.rowsPerSecond, signal);
  }

  async run(): Promise<void> {
    const { running, settings, signal } = this;
    const poll = Math.min(settings.verify.every, this.context.settings.stage.rollInterval, LONGEST_POLL_MS);
    while (!signal.aborted) {
      const waiting = await this.findDue().catch((error: unknown) => this.report("The tables", error) ?? []);
      let mapped: Promise<MappedDatabase> | undefined;
      const listedAt = performance.now();
      // After a while the list is made again, so that an urgent table waits for no more than one turn.
      for (const due of waiting) {
        while (running.size >= settings.concurrency) await Promise.race(running.values());
        if (signal.aborted || performance.now() - listedAt > LONGEST_POLL_MS) break;
        mapped ??= mappedTables(this.context, this.database).then((tables) => ({ database: this.database, tables }));
        running.set(
          due.table,
          this.takeTurn(due, mapped).finally(() => running.delete(due.table)),
        );
      }
      if (running.size === 0) await this.database.closeIdle();
      await pause(poll, signal);
    }
    await Promise.all(running.values());
  }

  /** Urgent tables come first, and then those that have waited longest. */
  private async findDue(): Promise<Due[]> {
    const { stage, map } = this.context;
    const manifest = await stage.newest();
    const due: Due[] = [];
    for (const [name, head] of Object.entries(manifest.heads)) {
      const table = name as TableName;
      const load = loadStateOf(manifest, table);
      const isFilling = head.lineage?.isFilling || (load && !isFilled(phaseOf(load)));
      if (this.running.has(table) || isFilling) continue;
      if (whySkipped(table, map.towards(table).route(head.source), manifest)) continue;
      due.push(...(await this.dueOf(table).catch((error: unknown) => this.report(table, error) ?? [])));
    }
    const lastTurn = ({ table }: Due): number => this.lastTurns.get(table)?.endedAt ?? 0;
    return due.sort((a, b) => Number(!a.doubt) - Number(!b.doubt) || lastTurn(a) - lastTurn(b));
  }

  private isResting(table: TableName, doubt: Due["doubt"]): boolean {
    const turn = this.lastTurns.get(table);
    if (!turn) return false;
    const isNewDoubt = doubt !== undefined && doubt !== turn.doubt;
    const restMs = isNewDoubt ? Math.min(turn.restMs, turn.tookMs * LEAST_REST_PER_TURN) : turn.restMs;
    return performance.now() < turn.endedAt + restMs;
  }

  private async dueOf(table: TableName): Promise<Due[]> {
    const { store } = this.context.stage;
    const log = new TableLog(store, table);
    const [done, pass, checks] = await Promise.all([
      log.done.newest(),
      passLog(store, table).newest(),
      new CheckLog(store, table).read(),
    ]);
    if (awaitsLoad(this.context.stage.known, this.context.settings, table, done?.state.beganEmpty)) return [];
    const { equalAt = "", drift } = checks;
    const { startedAt = "", after } = pass?.outcome ?? {};
    const unknown = unknownResultOf(done, checks);
    const isNews = (unknown && unknown.ddl !== after) || (drift?.foundBy === "stream" && drift.at > startedAt);
    const resumes = pass !== undefined && !pass.isOver && startedAt > equalAt;
    const last = Math.max(Date.parse(startedAt) || 0, Date.parse(equalAt) || 0);
    const isDue = isNews || resumes || Math.abs(Date.now() - last) >= this.settings.verify.every;
    const doubt = unknown?.ddl ?? (drift?.foundBy === "stream" ? "stream" : undefined);
    if (!isDue || this.isResting(table, doubt)) return [];
    if (!done?.table || (await log.holdAfter(done)) || (await log.isPaused())) return [];
    return [{ table, resumes, doubt }];
  }

  private async takeTurn({ table, doubt, resumes }: Due, mapped: Promise<MappedDatabase>): Promise<void> {
    const { context, signal, budget, settings } = this;
    const isUrgent = doubt !== undefined;
    const startedAt = performance.now();
    let rest = 0;
    try {
      const options = { signal, pace: (rows: number) => budget.spend(rows) };
      const isCombined = context.stage.knownHead(table)?.shards !== undefined;
      const comparison = isCombined ? undefined : await openComparison(context, await mapped, table, options);
      comparison?.requireReversibleKey();
      if (comparison && canPass(comparison)) {
        const { isOver, outcome } = await new Turn(comparison, settings.chunkRows).take(resumes);
        if (isOver) this.announce(comparison, outcome);
      } else {
        rest = Math.min(settings.verify.every, AFTER_FAILURE_MS.lasting);
        if (!isUrgent) throw needsFullScans(table, isCombined);
        const { sides, outcome } = await compareForWorker(context, await mapped, table, options);
        this.announce(sides, outcome);
      }
      this.reported.delete(table);
    } catch (error) {
      const lasts = isKind(error, "transient", "conflict", "held") ? "passing" : "lasting";
      rest = Math.min(settings.verify.every, AFTER_FAILURE_MS[isUrgent ? "passing" : lasts]);
      const isOfTable = isKind(error, "config") && !signal.aborted;
      this.report(table, isOfTable ? await completeError(context, table, error) : error);
    }
    const endedAt = performance.now();
    this.lastTurns.set(table, { endedAt, tookMs: endedAt - startedAt, restMs: rest, doubt });
  }

  private announce(comparison: Sides, outcome: Outcome): void {
    const { repaired, left, unfound, isOfReplica } = outcome;
    const table = comparison.target.name;
    const columns = notComparedIn(comparison, outcome).join(", ");
    const gaps = [
      columns &&
        `${table} is compared without these columns, as the source lacks them or spells them otherwise: ${columns}`,
      unfound && `${table} does not count as equal, as rows that were read from its source could not be found again`,
      isOfReplica && `${table} is neither repaired nor counted as equal, as \`source.database\` is a replica`,
    ];
    for (const gap of gaps) {
      if (!gap || this.saidGaps.has(gap)) continue;
      this.saidGaps.add(gap);
      this.context.listen({ type: "notice", message: gap });
    }
    const message = `${table} has been compared with its source. Rows repaired: ${repaired}; still different: ${left}`;
    if (repaired + left > 0) this.context.listen({ type: "notice", message });
  }

  /** Reports a failure, unless it was the last one too. */
  private report(subject: string, cause: unknown): undefined {
    const error = cause instanceof StagemergeError ? cause : new StagemergeError("config", messageOf(cause));
    if (this.signal.aborted || this.reported.get(subject) === error.message) return;
    this.reported.set(subject, error.message);
    this.context.listen({ type: "notice", message: describeFailure(subject, error) });
  }
}

function needsFullScans(table: TableName, isCombined: boolean): StagemergeError {
  const cause = isCombined ? "it is combined" : "it is not merged by a primary key of the source";
  return new StagemergeError("config", `${cause}, so it cannot be read in small ranges`, {
    fix: `Run \`stagemerge verify ${table} --repair\` at a quiet time.`,
  });
}
