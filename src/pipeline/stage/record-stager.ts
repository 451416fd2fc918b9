import type { Change } from "../../model/change.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { formatSourceTable } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import type { MergeContext } from "../commit/merge-context.js";
import { followMigration } from "../migrate/follow-migration.js";
import type { JudgedDdl } from "../migrate/migration.js";
import type { BatchRoller } from "./batch-roller.js";
import { ColumnCheck } from "./checks/column-check.js";
import { RiskWatch } from "./checks/risk-watch.js";
import { CutOver } from "./cut-over.js";
import { ddlReportFile } from "./ddl/ddl-reports.js";
import { ddlSubjects } from "./ddl/ddl-subjects.js";
import { DictionaryTypes } from "./ddl/dictionary-types.js";
import { type DdlContext, describeReport, judgeDdl, judgeTruncate, type Verdict } from "./ddl/judge-ddl.js";
import { discardFile } from "./discards.js";
import { HolderWatch } from "./holder-watch.js";
import type { IntakeOptions, IntakeResult } from "./intake.js";
import type { OpenBatch } from "./open-batch.js";
import { type RoutedChange, routeRowChange } from "./routed-change.js";

/** Takes each change of a record through the map, the cut-over, the checks and the DDL policy, into the open batch. */
export class RecordStager<Delivered extends SourceRecord> {
  readonly result: IntakeResult = { staged: 0, discarded: 0, skipped: {}, stopped: false };
  private readonly cutOver: CutOver;
  private readonly dictionaryTypes: DictionaryTypes;
  private readonly columns: ColumnCheck;
  private readonly risks: RiskWatch;
  private readonly holders = new HolderWatch();

  constructor(
    private readonly context: MergeContext,
    readonly roller: BatchRoller<Delivered>,
    private readonly options: IntakeOptions,
  ) {
    this.cutOver = new CutOver(context.settings, context.listen);
    this.dictionaryTypes = new DictionaryTypes(context.dictionary);
    this.columns = new ColumnCheck(context, roller.writer);
    this.risks = new RiskWatch(roller.writer, context.listen);
  }

  isOver(): boolean {
    const { stopped, failure } = this.result;
    return stopped || failure !== undefined || (this.options.allowance?.changes ?? 1) <= 0;
  }

  /** Takes the records that were read together. A row that is in order waits for no promise, which would slow it. */
  async takeGroup(group: Delivered[]): Promise<void> {
    let now = performance.now();
    // The other changes of the group may name a column or a table that one change alone does not.
    const nearby = (): Change[] => group.flatMap((record) => record.changes);
    for (const record of group) {
      const { place, changes, fault } = record;
      if (this.isOver()) return;
      if (fault) this.takeBadRecord(record, fault);
      if (changes[0]?.ddl) await this.takeDdl(record, nearby).catch((error) => this.fail(error, place));
      else {
        for (const change of changes) {
          const route = this.context.map.route(change.table);
          if (!route) this.skip(change);
          if (!route || this.wasApplied(change, route, place)) continue;
          const preparing = this.columns.prepare(change, route, nearby);
          if (preparing) await preparing.catch((error) => this.fail(error, place));
          if (!this.result.failure && this.dictionaryTypes.isDue(change, route, now))
            await this.takeDictionary(change, route, place).catch((error) => this.fail(error, place));
          if (this.result.failure) return;
          const adding =
            change.operation === "truncate"
              ? this.takeVerdict(judgeTruncate(change, this.ddlContext(route, place)), record)
              : this.add(place, () => this.checkedRow(change, route, place, nearby));
          if (adding) await adding;
          this.columns.save(route);
          this.risks.see(change, route);
        }
      }
      if (this.result.failure) return;
      if (this.roller.take(record, now)) {
        await this.roll();
        now = performance.now();
      }
    }
  }

  roll(): Promise<void> {
    if (!this.result.failure) this.columns.reportStrays();
    return this.roller.roll(() => this.risks.seeInterruptions());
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

  private skip(change: Change): void {
    const { skipped } = this.result;
    const name = formatSourceTable(change.table);
    if (!skipped[name] && this.options.announce)
      this.context.listen({ type: "notice", message: `Skipping the changes of ${name}, which \`map\` leaves out` });
    skipped[name] = (skipped[name] ?? 0) + 1;
    this.batch.ranker.seeSkipped(change);
    if (this.holders.seeSkipped(this.batch, change, name)) this.roller.hasEdits = true;
    this.risks.see(change, undefined);
  }

  /** Whether the loader before a cut-over has applied the change. A failure gives true, so that nothing is staged. */
  private wasApplied(change: Change, route: Route, place: string): boolean {
    try {
      return this.cutOver.wasApplied(change, route);
    } catch (error) {
      this.fail(error, place);
      return true;
    }
  }

  private checkedRow(change: Change, route: Route, place: string, nearby: () => Change[]): RoutedChange {
    this.columns.checkRow(change, route, nearby);
    return routeRowChange(change, place, route);
  }

  /** Gives a promise only where there is something to wait for, which for most records there is not. */
  private add(place: string, build: () => RoutedChange): Promise<void> | undefined {
    const count = (): void => {
      this.result.staged++;
      if (this.options.allowance) this.options.allowance.changes--;
    };
    try {
      const adding = this.batch.add(build());
      if (adding) return adding.then(count, (error: unknown) => this.fail(error, place));
      count();
    } catch (error) {
      this.fail(error, place);
    }
    return undefined;
  }

  /** Judges a statement for every table that it names, before anything of it is staged. */
  private async takeDdl(record: Delivered, nearby: () => Change[]): Promise<void> {
    const { context, columns } = this;
    const { changes, place } = record;
    const judged: JudgedDdl[] = [];
    for (const subject of ddlSubjects(changes, context.map, this.batch.tables, nearby)) {
      const route = context.map.route(subject.table);
      if (!route) {
        this.skip(subject);
        await columns.checkSkippedDdl(subject);
        continue;
      }
      // A DDL that was applied may still name the key, or rename an excluded column.
      const wasApplied = this.cutOver.wasApplied(subject, route);
      await columns.prepare(subject, route, nearby);
      const verdict = await judgeDdl(subject, this.ddlContext(route, place), wasApplied);
      if (verdict.abort) return this.takeVerdict(verdict, record);
      judged.push({ subject, route, verdict });
    }

    await followMigration(context, this, record, judged);
    for (const { subject, route, verdict } of judged) {
      await this.takeVerdict(verdict, record);
      if (this.result.failure) return;
      columns.recordDdl(subject, route);
      columns.save(route);
      this.risks.see(subject, route);
    }
  }

  private ddlContext(route: Route, place: string): DdlContext {
    const { settings, stage } = this.context;
    return { place, route, settings, store: stage.store, head: this.batch.tables.headOf(route.target) };
  }

  private async takeVerdict({ changes, report, stops, abort }: Verdict, { place, text }: Delivered): Promise<void> {
    await this.addAll(changes, place);
    if (!report || this.result.failure) return;
    this.roller.sidecars.push(ddlReportFile(report));
    if (abort) {
      this.roller.sidecars.push(discardFile([{ place, cause: describeReport(report), record: String(text) }]));
      this.result.failure = abort;
    } else {
      this.context.listen({ type: "notice", message: describeReport(report) });
      this.result.stopped ||= stops === true;
    }
  }

  private async takeDictionary(row: Change, route: Route, place: string): Promise<void> {
    const { changes, report } = await this.dictionaryTypes.check(row, route, this.batch.tables.headOf(route.target));
    await this.addAll(changes, place);
    if (report && !this.result.failure) this.roller.sidecars.push(ddlReportFile(report));
  }

  /** A DDL starts a new batch, so that it meets its table with all earlier changes merged, however the batches roll. */
  private async addAll(changes: RoutedChange[], place: string): Promise<void> {
    const open = this.batch.tables.withChanges();
    if (changes.some(({ ddl, route }) => ddl && open.some(({ target }) => target === route.target))) await this.roll();
    for (const change of changes) await this.add(place, () => change);
  }

  private takeBadRecord(record: SourceRecord, error: StagemergeError): void {
    if (this.context.settings.onBadRecord === "abort") {
      const fix = `${error.fix ?? "Mend the record."} Then run again; or set \`onBadRecord: discard\` to put such records aside.`;
      this.result.failure = new StagemergeError("input", `${record.place}: ${error.message}`, { fix });
      return;
    }
    this.roller.discard(record, error.message);
    this.result.discarded++;
  }
}
