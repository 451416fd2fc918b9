import { mergeJob } from "../../../jobs/merge.js";
import type { Change, Image, SourceType } from "../../model/change.js";
import { MODES } from "../../model/modes.js";
import { HIGHEST_PART } from "../../model/rank.js";
import { formatSourceTable } from "../../model/table-name.js";
import { logAction } from "../../pipeline/commit/audit-log.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { SchemaDraft } from "../../pipeline/commit/schema-draft.js";
import { Hold } from "../../pipeline/schema/hold.js";
import { BatchWriter } from "../../pipeline/stage/batch-writer.js";
import { LOAD_SOURCE } from "../../pipeline/stage/load-state.js";
import { type RoutedChange, routeRowChange } from "../../pipeline/stage/routed-change.js";
import type { SourceColumn, SourceRow, TableDescription } from "../../sources/database/source-rows.js";
import type { ColumnSpelling } from "./column-spelling.js";
import type { ComparedColumns } from "./compared-columns.js";
import { prepareRepair } from "./keyless/repair-turn.js";
import type { Finding, Judgement } from "./live-comparison.js";
import { sentType, sentValue, unknownSpelling } from "./sent-value.js";
import type { TargetTable } from "./target-table.js";
import type { Withheld } from "./withheld-columns.js";

/** A table and its source. */
export interface Sides {
  context: MergeContext;
  source: TableDescription;
  target: TargetTable;
  columns: ComparedColumns;
}

/** Why rows were not repaired, as the end of a sentence, and what the user can do. */
export interface Obstacle {
  cause: string;
  fix: string;
}

/** What a repair may not do. */
export interface Limits {
  everything?: Obstacle;
  removing?: Obstacle;
  inserting?: Obstacle;
  withheld?: Withheld;
}

export interface Repaired {
  count: number;
  left: [Finding, Obstacle | undefined][];
}

/** A finding's change. It may put right only a part, and so have an obstacle too. */
interface Attempt {
  finding: Finding;
  change?: RoutedChange;
  obstacle?: Obstacle;
}

/**
 * Stages the source's rows for the keys that differ, and merges them. They rank where they were read, so every change
 * that has come since is applied over them.
 */
export async function repair(comparison: Sides, judgement: Judgement, limits: Limits): Promise<Repaired> {
  if (comparison.columns.keyCount === 0 && !limits.everything) await prepareRepair(comparison, judgement);
  const repairer = new Repairer(comparison, judgement, limits);
  const attempts = judgement.findings.map((finding) => repairer.attempt(finding));
  repairer.dropUnfit(attempts);
  // A MERGE would set both rows of a key that the table has twice, so those are removed first.
  const doubled = attempts.filter(({ finding, change }) => change?.operation === "insert" && finding.target.length > 1);
  await repairer.stage(doubled.map(({ finding }) => repairer.removal(finding)));
  await repairer.stage(attempts.flatMap(({ change }) => change ?? []));

  const left = attempts.flatMap(({ finding, obstacle }): Repaired["left"] => (obstacle ? [[finding, obstacle]] : []));
  const count = attempts.length - left.length;
  const { context, target } = comparison;
  if (count > 0) await logAction(context.stage.store, target.name, "repair", `Rows: ${count}`);
  return { count, left };
}

/** Changes nothing, and says what would keep a repair from each finding. */
export function forecast(comparison: Sides, judgement: Judgement, limits: Limits): Repaired {
  const repairer = new Repairer(comparison, judgement, limits);
  return { count: 0, left: judgement.findings.map((finding) => [finding, repairer.attempt(finding).obstacle]) };
}

class Repairer {
  private readonly shapes = new Map<string, Change["shape"]>();
  private addedColumns: Image | undefined;

  constructor(
    private readonly comparison: Sides,
    private readonly judgement: Judgement,
    private readonly limits: Limits,
  ) {}

  attempt(finding: Finding): Attempt {
    const { row } = finding;
    const obstacle = this.limitOn(finding) ?? this.unclearValueIn(finding);
    if (obstacle) return { finding, obstacle };
    return row ? this.copy(finding, row) : { finding, change: this.removal(finding) };
  }

  removal(finding: Finding): RoutedChange {
    const { names } = this.comparison.columns;
    const before = finding.image
      ? { ...this.nullsInAddedColumns(), ...finding.image }
      : Object.fromEntries(finding.key.map((cell, at) => [names[at], cell]));
    return this.routed(finding, { operation: "delete", before }, []);
  }

  /** A row without a key is removed by all its values, which include the columns that this repair's rows add. */
  private nullsInAddedColumns(): Image {
    this.addedColumns ??= Object.fromEntries(
      this.judgement.findings
        .flatMap((finding) => (finding.row ? this.neededColumns(finding, finding.row) : []))
        .filter(({ name }) => !this.comparison.target.stored(name))
        .map(({ name }) => [name, null]),
    );
    return this.addedColumns;
  }

  private limitOn({ row, source, target }: Finding): Obstacle | undefined {
    const { everything, removing, inserting } = this.limits;
    if (everything) return everything;
    if (source.length > 1) {
      const fix = "In the table's `map` entry, name columns that no two rows share under `keys`.";
      return { cause: "its source has several rows with one key", fix };
    }
    if (!row) return removing;
    return target.length === 0 ? inserting : undefined;
  }

  /** A value is not written unless it is known how the stream would spell it. */
  private unclearValueIn(finding: Finding): Obstacle | undefined {
    const { row } = finding;
    const unclear = row && this.neededColumns(finding, row).find((column) => this.sentValue(row, column) === undefined);
    return unclear && unknownSpelling(unclear);
  }

  /** Writes the source's row, less the values of the columns that are withheld. */
  private copy(finding: Finding, row: SourceRow): Attempt {
    const { columns, target } = this.comparison;
    const { withheld = {} } = this.limits;
    const needed = this.neededColumns(finding, row);
    const isUpdate = finding.target.length === 1;
    const reasonOf = ({ name }: SourceColumn) => (Object.hasOwn(withheld, name) ? withheld[name] : undefined);
    const lacking = needed.find((column) => reasonOf(column) && this.valueIn(row, column) !== null);
    const obstacle = lacking && withholding(target.name, lacking.name, reasonOf(lacking) === "masked");
    // Removing the rows of a doubled key would lose the masked value.
    if (lacking && finding.target.length > 1) return { finding, obstacle };
    // A NULL over a mask leaks nothing.
    const sent = needed.filter(
      (column) => !reasonOf(column) || (reasonOf(column) === "masked" && this.valueIn(row, column) === null),
    );
    if (isUpdate && sent.length === columns.keyCount) return { finding, obstacle };
    const after = Object.fromEntries(sent.map((column) => [column.name, this.sentValue(row, column) ?? null]));
    return {
      finding,
      obstacle,
      change: this.routed(finding, { operation: isUpdate ? "update" : "insert", after }, sent),
    };
  }

  private neededColumns({ target, differing }: Finding, row: SourceRow): SourceColumn[] {
    const { source, columns } = this.comparison;
    return target.length === 1
      ? columns.sourceColumns.filter((_, at) => at < columns.keyCount || differing.includes(at))
      : source.columns.filter((column) => this.valueIn(row, column) !== null || columns.names.includes(column.name));
  }

  private valueIn({ values }: SourceRow, column: SourceColumn): Image[string] {
    return values[this.comparison.source.columns.indexOf(column)] ?? null;
  }

  /** Undefined if it is not known what the stream would send. */
  private sentValue(row: SourceRow, column: SourceColumn): Image[string] | undefined {
    return sentValue(this.valueIn(row, column), column, this.spellingOf(column), this.comparison.target.route);
  }

  private spellingOf({ name }: SourceColumn): ColumnSpelling | undefined {
    const { names, spellings } = this.comparison.columns;
    return spellings[names.indexOf(name)];
  }

  /** A value that does not fit its column would hold the table, which a repair must never do. */
  dropUnfit(attempts: Attempt[]): void {
    const { context, target } = this.comparison;
    const draft = new SchemaDraft(context, target.source, target.done?.state.schema, target.info, {
      restoresColumns: false,
      isKeyless: target.schema.mode === "keyless",
    });
    const changes = attempts.flatMap(({ change }, index) =>
      change ? [{ ...change, rank: HIGHEST_PART, batch: Number.MAX_SAFE_INTEGER, index }] : [],
    );
    try {
      draft.chooseKeys(changes);
      draft.typeNew(changes);
    } catch (error) {
      if (!(error instanceof Hold)) throw error;
      const unfit = error.blocking.length > 0 ? error.blocking : changes;
      const obstacle = { cause: "a value of the source does not fit the table", fix: error.fix as string };
      for (const { index } of unfit) Object.assign(attempts[index] as Attempt, { change: undefined, obstacle });
    }
  }

  async stage(changes: RoutedChange[]): Promise<void> {
    if (changes.length === 0) return;
    const { context } = this.comparison;
    const writer = await BatchWriter.open(context, { name: LOAD_SOURCE, shared: true });
    for (const change of changes) {
      if (writer.batch.size >= context.settings.stage.maxBytes) await writer.commit({}, []);
      await writer.batch.add(change);
    }
    await writer.commit({}, []);
    const held = await mergeJob(context, this.comparison.target.name);
    if (held) throw held;
  }

  private routed(
    finding: Finding,
    fields: Pick<Change, "operation" | "before" | "after">,
    columns: SourceColumn[],
  ): RoutedChange {
    const { source, route } = this.comparison.target;
    const { placement, aheadUntil } = this.judgement;
    // A version of history begins where the one that it replaces ends.
    const time = MODES[route.rule.mode].keepsVersions ? finding.time : aheadUntil;
    const change = { ...fields, table: source, snapshot: true, placement, time, shape: this.shapeOf(columns) };
    return routeRowChange(change, `the repair from ${formatSourceTable(source)}`, route);
  }

  private shapeOf(columns: SourceColumn[]): Change["shape"] {
    const { columns: compared, source, target } = this.comparison;
    const keys = target.route.rule.keys ? source.primaryKey : compared.names.slice(0, compared.keyCount);
    const types = columns.flatMap((column): [string, SourceType][] => {
      const type = sentType(column, this.spellingOf(column), target.stored(column.name));
      return type ? [[column.name, type]] : [];
    });
    const id = JSON.stringify(types);
    if (!this.shapes.has(id)) this.shapes.set(id, { keys, types });
    return this.shapes.get(id);
  }
}

export function withholding(table: string, column: string, isMasked: boolean): Obstacle {
  return {
    cause: isMasked
      ? `the column ${column} looks masked or cut short by the connector`
      : `the stream has never sent the column ${column}`,
    fix: `If the table is to have the source's values of ${column}, run \`stagemerge verify ${table} --repair --yes\`. If not, put it in \`excludeColumns\`${isMasked ? ", or set `verify: off` in its `map` entry" : ""}.`,
  };
}
