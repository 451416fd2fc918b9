import type { Change } from "../../model/change.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { TableFault } from "../../model/table-fault.js";
import { formatSourceTable } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import type { MergeContext } from "../commit/merge-context.js";
import type { BatchRoller } from "./batch-roller.js";
import { ColumnCheck } from "./checks/column-check.js";
import { RiskWatch } from "./checks/risk-watch.js";
import { CutOver } from "./cut-over.js";
import { DdlStager } from "./ddl/ddl-stager.js";
import { HolderWatch } from "./holder-watch.js";
import type { IntakeOptions, IntakeResult } from "./intake.js";
import { lastTransactionIn } from "./milestones/last-transaction.js";
import type { OpenBatch } from "./open-batch.js";
import { routesOf } from "./record-routes.js";
import type { RoutedChange } from "./routed-change.js";
import { RowStager } from "./row-stager.js";

/** Takes each change of a record through the map, the cut-over and the checks, into the open batch. */
export class RecordStager<Delivered extends SourceRecord> {
  readonly result: IntakeResult = { staged: 0, discarded: 0, skipped: {}, stopped: false };
  private readonly cutOver: CutOver;
  private readonly statements: DdlStager;
  private readonly columns: ColumnCheck;
  private readonly rows: RowStager;
  private readonly risks: RiskWatch;
  private readonly holders = new HolderWatch();
  /** Set while a change is taken for several targets. It collects what is to be added. */
  private heldBack: RoutedChange[] | undefined;
  private waiting: Delivered[] = [];
  /** The clock is read once for each group. */
  private now = 0;

  constructor(
    private readonly context: MergeContext,
    readonly roller: BatchRoller<Delivered>,
    private readonly options: IntakeOptions,
  ) {
    this.cutOver = new CutOver(context.settings, context.listen);
    this.columns = new ColumnCheck(context, roller.writer);
    this.rows = new RowStager(this.columns, (change) => this.add(change), {
      context,
      batch: () => this.batch,
      roll: () => this.roll(),
    });
    this.statements = new DdlStager(context, this, this.cutOver, this.columns);
    this.risks = new RiskWatch(roller.writer, context.listen);
  }

  isOver(): boolean {
    const { stopped, failure } = this.result;
    return stopped || failure !== undefined || (this.options.allowance?.changes ?? 1) <= 0;
  }

  /**
   * Takes the records that were read together. Those of an unfinished transaction at their end wait for the next group,
   * so that the batch can still end before them if none comes. After an empty group, nothing waits.
   */
  takeGroup(group: Delivered[]): Promise<void> {
    const records = this.waiting.length > 0 ? this.waiting.concat(group) : group;
    this.now = performance.now();
    const mayWait = group.length > 0 && !Number.isFinite(this.options.allowance?.changes);
    return this.takeRecords(records, mayWait ? lastTransactionIn(records) : undefined);
  }

  /** Commits what has been read, as its time is up or, if it `isLast`, the source has ended or met an `error`. */
  async rollAll(isLast: boolean, error?: StagemergeError): Promise<void> {
    const { waiting, roller } = this;
    const endsBefore = waiting[0] !== undefined && !this.isOver() && roller.endsBeforeLast(waiting[0], isLast);
    if (endsBefore) await this.roll();
    await this.takeRecords(waiting);
    if (error && !this.isOver()) this.fail(error);
    if (isLast || roller.dueAt() <= performance.now()) await this.roll();
  }

  private async takeRecords(group: Delivered[], waitingFrom?: number): Promise<void> {
    // The other changes of the group may name a column or a table that one change alone does not.
    const nearby = (): Change[] => group.flatMap((record) => record.changes);
    this.waiting = [];
    for (let index = 0; index < group.length && !this.isOver(); index++) {
      const record = group[index] as Delivered;
      // The source may end with this group.
      if (index === waitingFrom && this.roller.endsBeforeLast(record, true)) {
        this.waiting = group.slice(index);
        return;
      }
      if (this.roller.endsBefore(record, this.now)) {
        await this.roll();
        this.now = performance.now();
      }
      try {
        const taking = this.takeRecord(record, nearby);
        if (taking) await taking;
      } catch (error) {
        this.fail(error, record.place);
      }
      if (!this.result.failure && this.roller.take(record, this.now)) {
        await this.roll();
        this.now = performance.now();
      }
    }
  }

  roll(): Promise<void> {
    if (!this.result.failure) this.columns.reportStrays();
    return this.roller.roll(() => this.risks.seeBatch());
  }

  /** Ends the run with this error, once all that preceded it is committed. An unexpected error is thrown on. */
  fail(error: unknown, place?: string): void {
    if (!(error instanceof StagemergeError)) throw error;
    const placed = place !== undefined && isKind(error, "input", "config");
    this.result.failure = placed
      ? new StagemergeError(error.kind, `${place}: ${error.message}`, { fix: error.fix })
      : error;
  }

  private get batch(): OpenBatch {
    return this.roller.writer.batch;
  }

  skip(change: Change): void {
    const { skipped } = this.result;
    const name = formatSourceTable(change.table);
    if (!skipped[name] && this.options.announce)
      this.context.listen({ type: "notice", message: `Skipping the changes of ${name}, which \`map\` leaves out` });
    skipped[name] = (skipped[name] ?? 0) + 1;
    this.batch.ranker.seeSkipped(change);
    if (this.holders.seeSkipped(this.batch, change, name)) this.roller.hasEdits = true;
    this.risks.see(change, undefined);
  }

  /** Like the methods that it calls, it gives a promise only where there is something to wait for. That is rare. */
  private takeRecord(record: Delivered, nearby: () => Change[]): Promise<void> | undefined {
    const { changes, fault } = record;
    if (fault) this.takeBadRecord(record, fault);
    const first = changes[0];
    if (!first || this.result.failure) return undefined;
    if (first.ddl) return this.statements.takeDdl(record, nearby);
    return changes.length === 1 ? this.takeChange(first, record, nearby) : this.takeChanges(record, nearby);
  }

  private async takeChanges(record: Delivered, nearby: () => Change[]): Promise<void> {
    for (const change of record.changes) {
      const taking = this.takeChange(change, record, nearby);
      if (taking) await taking;
      if (this.result.failure) return;
    }
  }

  private takeChange(change: Change, record: Delivered, nearby: () => Change[]): Promise<void> | undefined {
    const routes = routesOf(this.context.map, change, record);
    if (routes.length === 1) return this.takeFor(routes[0] as Route, change, record, nearby);
    if (routes.length > 1) return this.takeForEach(routes, change, record, nearby);
    if (this.context.map.routes(change.table).length === 0) this.skip(change);
    return undefined;
  }

  /** A route's checks may roll the batch or stop the run, so nothing is added until all routes have passed them. */
  private async takeForEach(routes: Route[], change: Change, record: Delivered, nearby: () => Change[]): Promise<void> {
    for (const route of routes) {
      if (!this.statements.dictionary.isDue(change, route, this.now) || this.cutOver.wasApplied(change, route))
        continue;
      await this.statements.takeDictionary(change, route);
    }
    const held: RoutedChange[] = [];
    this.heldBack = held;
    try {
      for (const route of routes) await this.takeFor(route, change, record, nearby);
    } finally {
      this.heldBack = undefined;
    }
    await this.addAll(held);
    for (const { route } of held) this.watch(change, route);
  }

  private takeFor(route: Route, change: Change, record: Delivered, nearby: () => Change[]): Promise<void> | undefined {
    if (this.cutOver.wasApplied(change, route)) return undefined;
    const preparing = this.columns.prepare(change, route, nearby);
    if (preparing || change.operation === "truncate" || this.statements.dictionary.isDue(change, route, this.now))
      return this.takeAfterChecks(change, route, record, nearby, preparing);
    const adding = this.rows.take(change, route, record.place, nearby);
    return adding ? this.watchAfter(adding, change, route) : void this.watch(change, route);
  }

  private async takeAfterChecks(
    change: Change,
    route: Route,
    record: Delivered,
    nearby: () => Change[],
    preparing: Promise<void> | undefined,
  ): Promise<void> {
    await preparing;
    if (this.statements.dictionary.isDue(change, route, this.now)) await this.statements.takeDictionary(change, route);
    const adding =
      change.operation === "truncate"
        ? this.statements.takeTruncate(change, route, record)
        : this.rows.take(change, route, record.place, nearby);
    await this.watchAfter(adding, change, route);
  }

  private add(change: RoutedChange): Promise<void> | undefined {
    if (this.heldBack) return void this.heldBack.push(change);
    const adding = this.batch.add(change);
    return adding ? adding.then(this.count) : void this.count();
  }

  private readonly count = (): void => {
    this.result.staged++;
    if (this.options.allowance) this.options.allowance.changes--;
  };

  private async watchAfter(adding: Promise<void> | undefined, change: Change, route: Route): Promise<void> {
    await adding;
    this.watch(change, route);
  }

  /** Records what a change that is in the batch has shown of its table. */
  watch(change: Change, route: Route): void {
    this.columns.save(route);
    this.risks.see(change, route);
  }

  /** If one of the changes cannot be put in order, the others are taken out of the batch again. */
  async addAll(changes: RoutedChange[]): Promise<void> {
    const { batch, result } = this;
    const [{ length }, { staged }] = [batch, result];
    try {
      for (const change of changes) await this.add(change);
    } catch (error) {
      if (batch.length > length) this.roller.writer.batch = await batch.rebase(batch.base, length);
      result.staged = staged;
      throw error;
    }
  }

  private takeBadRecord(record: SourceRecord, error: StagemergeError): void {
    if (error instanceof TableFault && !this.context.map.route(error.change.table)) {
      this.skip(error.change);
      return;
    }
    if (this.context.settings.onBadRecord === "abort") {
      const fix = `${error.fix ?? "Fix the record."} Then run again; or set \`onBadRecord: discard\` to put such records aside.`;
      this.result.failure = new StagemergeError("input", `${record.place}: ${error.message}`, { fix });
      return;
    }
    this.roller.discard(record, error.message);
    this.result.discarded++;
  }
}
