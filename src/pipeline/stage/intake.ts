import pTimeout from "p-timeout";
import type { Change } from "../../model/change.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { countOf, type Manifest } from "../../model/manifest.js";
import { LONGEST_TIMER } from "../../model/retry.js";
import type { SidecarFile, Source, SourceRecord } from "../../model/source.js";
import { formatSourceTable } from "../../model/table-name.js";
import type { Route, TableMap } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import { describeReport, judgeDdl, judgeTruncate, routeRowChange } from "./admission.js";
import { BatchWriter } from "./batch-writer.js";
import { ColumnCheck } from "./checks/column-check.js";
import { RiskWatch } from "./checks/risk-watch.js";
import type { LoadedColumns } from "./column-evidence.js";
import { CutOver } from "./cut-over.js";
import { ddlSubjects } from "./ddl/ddl-subjects.js";
import { type Dictionary, DictionaryTypes } from "./ddl/dictionary-types.js";
import { ddlReportFile } from "./ddl-reports.js";
import { type Discard, discardFile, withoutExcludedColumns } from "./discards.js";
import { RollClock } from "./roll-clock.js";
import type { RoutedChange } from "./routed-change.js";
import type { Stage } from "./stage.js";

export interface IntakeContext {
  stage: Stage;
  settings: Settings;
  map: TableMap;
  listen: Listener;
  loadedColumns: LoadedColumns;
  /** Of `source.database`, if that is set. */
  dictionary?: Dictionary;
}

export interface IntakeOptions {
  /** Ends the run cleanly: what has been taken is committed. */
  signal?: AbortSignal;
  /** How many more changes may be staged. Intakes that run side by side count down the same one. */
  allowance?: { changes: number };
  /** Tells of skipped tables and discards as they come, for a run that has no end at which to sum them up. */
  announce?: boolean;
  onCommit?(manifest: Manifest): Promise<void>;
}

export interface IntakeResult {
  staged: number;
  discarded: number;
  /** Changes of source tables that the map leaves out. */
  skipped: Record<string, number>;
  /** A DDL with the action `stop` ended the run. */
  stopped: boolean;
  /** What ended the run early. All that preceded it is committed. */
  failure?: StagemergeError;
}

/** Reads a source to its end, or until a record stops it, and commits what it reads in batches. */
export async function runIntake<Delivered extends SourceRecord>(
  context: IntakeContext,
  source: Source<Delivered>,
  options: IntakeOptions = {},
): Promise<IntakeResult> {
  try {
    const writer = await BatchWriter.open(context.stage, source, context.settings);
    return await new Intake(context, source, writer, options).run();
  } finally {
    await source.close?.();
  }
}

class Intake<Delivered extends SourceRecord> {
  private readonly result: IntakeResult = { staged: 0, discarded: 0, skipped: {}, stopped: false };
  private readonly clock: RollClock;
  private readonly cutOver: CutOver;
  private readonly dictionaryTypes: DictionaryTypes;
  private readonly columns: ColumnCheck;
  private readonly risks: RiskWatch;
  private notes: SidecarFile[] = [];
  private discards: Discard[] = [];
  private discardedBytes = 0;

  constructor(
    private readonly context: IntakeContext,
    private readonly source: Source<Delivered>,
    private readonly writer: BatchWriter,
    private readonly options: IntakeOptions,
  ) {
    this.clock = new RollClock(context.settings.stage);
    this.cutOver = new CutOver(context.settings, context.listen);
    this.dictionaryTypes = new DictionaryTypes(context.dictionary);
    this.columns = new ColumnCheck(context, () => writer.batch);
    this.risks = new RiskWatch(context.listen);
  }

  async run(): Promise<IntakeResult> {
    const ending = new AbortController();
    const signal = AbortSignal.any([ending.signal, ...(this.options.signal ? [this.options.signal] : [])]);
    const groups = this.source.read(this.writer.checkpoint, signal)[Symbol.asyncIterator]();
    try {
      while (!this.isOver()) {
        const group = await this.nextGroup(groups);
        if (!group) break;
        await this.takeGroup(group);
        this.writer.batch.detachFromText(group.reduce((length, { text }) => length + text.length, 0));
      }
      await this.roll();
      return this.result;
    } finally {
      ending.abort();
      await groups.return?.();
    }
  }

  private isOver(): boolean {
    const { stopped, failure } = this.result;
    return stopped || failure !== undefined || (this.options.allowance?.changes ?? 1) <= 0;
  }

  /** Rolls while it waits. */
  private async nextGroup(groups: AsyncIterator<Delivered[]>): Promise<Delivered[] | undefined> {
    const next = groups.next().then(
      ({ done, value }) => (done ? undefined : value),
      (error: unknown) => void this.fail(error),
    );
    for (;;) {
      const milliseconds = Math.min(Math.max(this.clock.dueAt() - performance.now(), 1), LONGEST_TIMER);
      const group = await pTimeout(next, { milliseconds, fallback: () => "due" as const });
      if (group !== "due") return group;
      await this.roll();
    }
  }

  private async takeGroup(group: Delivered[]): Promise<void> {
    let now = performance.now();
    const nearby = (): Change[] => group.flatMap((record) => record.changes);
    for (const record of group) {
      if (this.isOver()) return;
      if (record.fault) this.takeBadRecord(record, record.fault);
      for (const change of record.changes[0]?.ddl ? this.subjectsIn(record, nearby) : record.changes) {
        const route = this.routeOf(change);
        if (!route) {
          this.writer.batch.noteSkipped(change);
          this.risks.see(change, undefined, this.writer.batch);
          const { ddl } = change;
          if (ddl)
            await this.columns.checkSkippedDdl({ ...change, ddl }).catch((error) => this.fail(error, record.place));
          continue;
        }
        const wasApplied = this.wasApplied(change, route, record);
        // A DDL that was applied may still name the key, or rename an excluded column.
        if (this.result.failure || (wasApplied && !change.ddl)) continue;
        const preparing = this.columns.prepare(change, route, nearby);
        if (preparing) await preparing.catch((error) => this.fail(error, record.place));
        if (this.result.failure) return;
        if (this.dictionaryTypes.isDue(change, route, now)) {
          await this.takeDictionary(change, route, record);
          if (this.result.failure) return;
        }
        const isRow = change.operation !== "ddl" && change.operation !== "truncate";
        const adding = isRow
          ? this.add(record, () => this.routeRowChange(change, record, route))
          : this.takeTableChange(change, record, route, wasApplied);
        if (adding) await adding;
        this.columns.save(route);
        this.risks.see(change, route, this.writer.batch);
      }
      if (this.result.failure) return;
      this.source.take(record);
      this.clock.tick(now, record.changes.at(-1)?.endsTransaction);
      if (this.isFull() || this.clock.dueAt() <= now) {
        await this.roll();
        now = performance.now();
      }
    }
  }

  private subjectsIn({ changes }: SourceRecord, nearby: () => Change[]): Change[] {
    const known = [...this.writer.batch.heads().values()].map(({ source }) => source);
    return ddlSubjects(changes, this.context.map, known, nearby);
  }

  private isFull(): boolean {
    const weight = this.writer.batch.weight + this.discardedBytes;
    return weight >= this.context.settings.stage.maxBytes || this.source.isFull?.() === true;
  }

  private routeOf({ table }: Change): Route | undefined {
    const route = this.context.map.route(table);
    if (!route) {
      const name = formatSourceTable(table);
      if (!this.result.skipped[name]) this.announce(`Skipping the changes of ${name}, which \`map\` leaves out`);
      this.result.skipped[name] = (this.result.skipped[name] ?? 0) + 1;
    }
    return route;
  }

  private wasApplied(change: Change, route: Route, { place }: SourceRecord): boolean {
    try {
      return this.cutOver.wasApplied(change, route);
    } catch (error) {
      this.fail(error, place);
      return true;
    }
  }

  private routeRowChange(change: Change, { place }: SourceRecord, route: Route): RoutedChange {
    this.columns.checkRow(change, route);
    return routeRowChange(change, place, route);
  }

  /** Gives a promise only where there is something to wait for, which for most records there is not. */
  private add({ place }: SourceRecord, arrival: () => RoutedChange): Promise<void> | undefined {
    const count = (): void => {
      this.result.staged++;
      if (this.options.allowance) this.options.allowance.changes--;
    };
    try {
      const adding = this.writer.batch.add(arrival());
      if (adding) return adding.then(count, (error: unknown) => this.fail(error, place));
      count();
    } catch (error) {
      this.fail(error, place);
    }
    return undefined;
  }

  private async takeTableChange(
    change: Change,
    record: SourceRecord,
    route: Route,
    wasApplied: boolean,
  ): Promise<void> {
    const { settings, stage, listen } = this.context;
    const { ddl } = change;
    const head = this.writer.batch.headOf(route.target);
    const { arrivals, report, stops, abort } = ddl
      ? await judgeDdl({ ...change, ddl }, record.place, route, settings, stage.store, { wasApplied, head })
      : judgeTruncate(change, record.place, route, settings);
    await this.addAll(arrivals, record);
    if (ddl && !abort && !this.result.failure) this.columns.noteDdl({ ...change, ddl }, route);
    if (!report || this.result.failure) return;
    this.notes.push(ddlReportFile(report));
    if (abort) {
      this.notes.push(discardFile([{ place: record.place, cause: describeReport(report), record: record.text }]));
      this.result.failure = abort;
    } else {
      listen({ type: "notice", message: describeReport(report) });
      this.result.stopped ||= stops === true;
    }
  }

  private async takeDictionary(row: Change, route: Route, record: SourceRecord): Promise<void> {
    try {
      const { arrivals, report } = await this.dictionaryTypes.check(row, route, this.writer.batch.headOf(route.target));
      await this.addAll(arrivals, record);
      if (report && !this.result.failure) this.notes.push(ddlReportFile(report));
    } catch (error) {
      this.fail(error, record.place);
    }
  }

  /** A DDL meets its table with all that precedes it merged, wherever the batches would have been cut. */
  private async addAll(arrivals: RoutedChange[], record: SourceRecord): Promise<void> {
    if (arrivals.some(({ ddl, route }) => ddl && this.writer.batch.hasChangesOf(route.target))) await this.roll();
    for (const arrival of arrivals) await this.add(record, () => arrival);
  }

  private takeBadRecord({ place, text }: SourceRecord, fault: StagemergeError): void {
    const { onBadRecord, map } = this.context.settings;
    if (onBadRecord === "abort") {
      const fix = `${fault.fix ?? "Mend the record."} Then run again; or set \`onBadRecord: discard\` to put such records aside.`;
      this.result.failure = new StagemergeError("input", `${place}: ${fault.message}`, { fix });
      return;
    }
    this.discards.push({ place, cause: fault.message, record: withoutExcludedColumns(text, map) });
    this.discardedBytes += text.length + fault.message.length;
    this.result.discarded++;
  }

  private announce(message: string): void {
    if (this.options.announce) this.context.listen({ type: "notice", message });
  }

  private fail(error: unknown, place?: string): void {
    if (!(error instanceof StagemergeError)) throw error;
    const placed = place !== undefined && isKind(error, "input", "config");
    this.result.failure = placed
      ? new StagemergeError(error.kind, `${place}: ${error.message}`, { fix: error.fix })
      : error;
  }

  private async roll(): Promise<void> {
    if (!this.result.failure) this.columns.tellOfStrays();
    const progress = this.source.progress();
    const notes = this.discards.length > 0 ? [...this.notes, discardFile(this.discards)] : this.notes;
    const worthIt = progress !== undefined || notes.length > 0 || this.writer.batch.weight > 0;
    const manifest = worthIt ? await this.writer.commit(progress ?? {}, notes) : undefined;
    if (this.discards.length > 0)
      this.announce(`Bad records discarded: ${this.discards.length}; \`stagemerge discards\` lists them`);
    [this.notes, this.discards, this.discardedBytes] = [[], [], 0];
    this.clock.reset();
    await this.source.acknowledge?.();
    if (!manifest) return;
    const changes = manifest.entries.reduce((sum, { counts }) => sum + countOf(counts), 0);
    this.context.listen({
      type: "staged",
      batch: manifest.number,
      changes,
      tables: manifest.entries.map(({ table }) => table),
    });
    await this.options.onCommit?.(manifest);
  }
}
