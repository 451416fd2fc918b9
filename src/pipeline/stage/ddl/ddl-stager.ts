import type { Change } from "../../../model/change.js";
import type { SourceRecord } from "../../../model/source.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { MergeContext } from "../../commit/merge-context.js";
import { followMigration } from "../../migrate/follow-migration.js";
import type { JudgedDdl } from "../../migrate/migration.js";
import type { OpenIntake } from "../../migrate/migration-writer.js";
import { sourceStateOf } from "../checks/claim-shard.js";
import type { ColumnCheck } from "../checks/column-check.js";
import type { CutOver } from "../cut-over.js";
import { discardFile, withoutExcludedColumns } from "../discards.js";
import type { IntakeResult } from "../intake.js";
import type { OpenBatch } from "../open-batch.js";
import { routesOf } from "../record-routes.js";
import type { RoutedChange } from "../routed-change.js";
import { openShaper } from "../shaping/open-shaper.js";
import { ddlReportFile } from "./ddl-reports.js";
import { ddlSubjects } from "./ddl-subjects.js";
import { DictionaryTypes } from "./dictionary-types.js";
import { type DdlContext, describeReport, judgeDdl, judgeTruncate, type Verdict } from "./judge-ddl.js";

/** The parts of `RecordStager` that are used here. */
interface Intake extends OpenIntake {
  readonly result: IntakeResult;
  addAll(changes: RoutedChange[]): Promise<void>;
  skip(change: Change): void;
  watch(change: Change, route: Route): void;
}

/** Takes DDL, truncates and the dictionary's descriptions through the DDL policy, into the open batch. */
export class DdlStager {
  readonly dictionary: DictionaryTypes;

  constructor(
    private readonly context: MergeContext,
    private readonly intake: Intake,
    private readonly cutOver: CutOver,
    private readonly columns: ColumnCheck,
  ) {
    this.dictionary = new DictionaryTypes(context.dictionary);
  }

  /** Judges a statement for every table that it names, before anything of it is staged. */
  async takeDdl(record: SourceRecord, nearby: () => Change[]): Promise<void> {
    const { context, columns } = this;
    const { changes, place } = record;
    const judged: JudgedDdl[] = [];
    for (const subject of ddlSubjects(changes, context.map, this.batch.tables, nearby)) {
      if (context.map.routes(subject.table).length === 0) {
        this.intake.skip(subject);
        await columns.checkSkippedDdl(subject);
      }
      for (const route of routesOf(context.map, subject, record)) {
        // A DDL that was applied may still name the key, or rename an excluded column.
        const wasApplied = this.cutOver.wasApplied(subject, route);
        await columns.prepare(subject, route, nearby);
        const verdict = await judgeDdl(subject, this.ddlContext(subject, route, place), wasApplied);
        if (verdict.abort) return this.report(verdict, record);
        judged.push({ subject, route, verdict });
      }
    }

    await followMigration(context, this.intake, record, judged);
    const staged = judged.flatMap(({ verdict }) => verdict.changes);
    await this.rollBefore(staged);
    await this.intake.addAll(staged);
    for (const { subject, route, verdict } of judged) {
      this.report(verdict, record);
      columns.recordDdl(subject, route);
      this.intake.watch(subject, route);
    }
  }

  private ddlContext(change: Change, route: Route, place: string): DdlContext {
    const { settings, stage } = this.context;
    return {
      place,
      route,
      settings,
      store: stage.store,
      maskDefault: ({ name, type }, fill) =>
        openShaper(this.context, route).masked(name, fill, { types: type && [[name, type]] }),
      head: sourceStateOf(this.batch.tables.headOf(route.target), change, route),
    };
  }

  async takeTruncate(change: Change, route: Route, record: SourceRecord): Promise<void> {
    const verdict = judgeTruncate(change, this.ddlContext(change, route, record.place));
    await this.intake.addAll(verdict.changes);
    this.report(verdict, record);
  }

  private report({ report, stops, abort }: Verdict, { place, text }: SourceRecord): void {
    if (!report) return;
    this.intake.roller.sidecars.push(ddlReportFile(report));
    if (abort) {
      // The record may have the default of a column that must not be stored.
      const record = /default/i.test(String(text))
        ? withoutExcludedColumns(String(text), this.context.settings.map)
        : String(text);
      this.intake.roller.sidecars.push(discardFile([{ place, cause: describeReport(report), record }], report.id));
      this.intake.result.failure = abort;
    } else {
      this.context.listen({ type: "notice", message: describeReport(report) });
      this.intake.result.stopped ||= stops === true;
    }
  }

  /** Stages what the source's dictionary says of a row's table. */
  async takeDictionary(row: Change, route: Route): Promise<void> {
    const head = this.batch.tables.headOf(route.target);
    const { changes, report } = await this.dictionary.check(row, route, sourceStateOf(head, row, route), head?.batch);
    await this.rollBefore(changes);
    await this.intake.addAll(changes);
    if (report) this.intake.roller.sidecars.push(ddlReportFile(report));
  }

  /** A DDL starts a new batch, so that it meets its table with all earlier changes merged, however the batches roll. */
  private async rollBefore(changes: RoutedChange[]): Promise<void> {
    const open = this.batch.tables.withChanges();
    if (changes.some(({ ddl, route }) => ddl && open.some(({ target }) => target === route.target)))
      await this.intake.roll();
  }

  private get batch(): OpenBatch {
    return this.intake.roller.writer.batch;
  }
}
