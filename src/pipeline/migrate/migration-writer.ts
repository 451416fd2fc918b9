import type { Change } from "../../model/change.js";
import { withoutDefaults } from "../../model/ddl/hide-defaults.js";
import type { Lineage } from "../../model/lineage.js";
import type { TableHead } from "../../model/manifest.js";
import { LOWEST_RANK, type Rank } from "../../model/rank.js";
import type { SourceRecord } from "../../model/source.js";
import type { StagedDdl } from "../../model/staged-change.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { hiddenNames } from "../../settings/map/shaping.js";
import type { Route } from "../../settings/map/table-map.js";
import type { MergeContext } from "../commit/merge-context.js";
import type { BatchRoller } from "../stage/batch-roller.js";
import { ddlReportFile } from "../stage/ddl/ddl-reports.js";
import type { DdlSubject } from "../stage/ddl/ddl-subjects.js";
import { identify, shownText } from "../stage/ddl/judge-ddl.js";
import type { OpenBatch } from "../stage/open-batch.js";
import { type RoutedChange, routeRowChange } from "../stage/routed-change.js";

/** A head remembers this many steps and heirs. Repeats of older statements are known by their ranks. */
export const REMEMBERED = 32;

/** A source table with its target. */
export interface Party {
  table: SourceTable;
  route: Route;
}

/** A step ranks at its statement, or after the steps that the statement has made already. What it stages follows `prefix`. */
export interface StepRanks {
  statement: Rank;
  rank: Rank;
  prefix: Rank;
}

/** The intake's open batch. */
export interface OpenIntake {
  roller: Pick<BatchRoller<SourceRecord>, "writer" | "sidecars" | "hasEdits">;
  roll(): Promise<void>;
}

/** Stages what follows from one statement. All that is added between two calls of `commit` is committed together. */
export class MigrationWriter {
  constructor(
    readonly context: MergeContext,
    private readonly intake: OpenIntake,
    readonly statement: DdlSubject,
    readonly place: string,
  ) {}

  get isFull(): boolean {
    return this.batch.size >= this.context.settings.stage.maxBytes;
  }

  heads(): Map<TableName, TableHead> {
    return this.batch.tables.heads();
  }

  head({ route }: Party): TableHead | undefined {
    return this.batch.tables.headOf(route.target);
  }

  /** `edit` runs again, with the new number of the batch, if another source commits first. */
  edit(target: TableName, edit: (lineage: Lineage, head: TableHead, batch: number) => void): void {
    this.intake.roller.hasEdits = true;
    this.batch.tables.editHead(target, (head, batch) => {
      head.lineage ??= { steps: [] };
      edit(head.lineage, head, batch);
    });
  }

  async add(change: RoutedChange): Promise<void> {
    await this.batch.add(change);
  }

  commit(): Promise<void> {
    return this.intake.roll();
  }

  /** Stages the statement itself, which gives it its rank. Undefined if it is staged already, from another server's log. */
  async mark(party: Party, ddl: StagedDdl): Promise<Rank | undefined> {
    const change = { ...this.routed(party, { operation: "ddl" }), ddl };
    await this.add(change);
    return change.rank === LOWEST_RANK ? undefined : change.rank;
  }

  /** Stages a change that the statement implies, at a rank of its own. */
  addAt(party: Party, rank: Rank, fields: Partial<Change>, ddl?: StagedDdl): Promise<void> {
    const { position } = this.statement;
    const change = this.routed(party, fields);
    return this.add({ ...change, ddl, rank, unranked: position?.order === undefined, migrated: "in turn" });
  }

  /** The statement as a DDL that does nothing. */
  bareDdl(id: string, operation: string): StagedDdl {
    const hidden = this.context.settings.map?.flatMap(hiddenNames) ?? [];
    const { statement, dialect, fromDebezium } = withoutDefaults(this.statement.ddl, hidden);
    return { id, statement, dialect, fromDebezium, operation, objectType: "table", effects: "[]" };
  }

  /**
   * Reports a statement as applied to a table, so that `stagemerge ddl skip` knows the id that this returns. With
   * `because`, it gets an id of its own.
   */
  report({ table, route }: Party, statement = this.statement.ddl.statement, because = ""): string {
    const identity = identify({ ...this.statement, table }, statement + because, this.place);
    const shown = shownText(statement, this.statement.ddl, route);
    this.intake.roller.sidecars.push(
      ddlReportFile({ ...identity, statement: shown, action: "apply", rule: "a migration" }),
    );
    return identity.id;
  }

  ranksOfNextStep(party: Party, statement: Rank): StepRanks {
    const earlier = this.head(party)?.lineage?.steps.filter((step) => step.statement === statement).length ?? 0;
    const prefix = `${statement}.0.${earlier}`;
    return { statement, rank: earlier === 0 ? statement : prefix, prefix };
  }

  /** Records that a table has left the party's name, or has taken it. */
  recordStep(party: Party, id: string, { statement }: StepRanks, arrives: boolean): void {
    const { position, time } = this.statement;
    const order = position?.order;
    this.edit(party.route.target, (lineage, head) => {
      lineage.steps = [...lineage.steps, { id, arrives, statement, order, time }].slice(-REMEMBERED);
      lineage.renamed = undefined;
      head.dropped = arrives ? undefined : { name: head.source.name, order, time };
    });
  }

  private get batch(): OpenBatch {
    return this.intake.roller.writer.batch;
  }

  private routed({ table, route }: Party, fields: Partial<Change>): RoutedChange {
    const change = { ...this.statement, table, ddl: undefined, shape: undefined, ...fields };
    return routeRowChange(change, this.place, route);
  }
}
