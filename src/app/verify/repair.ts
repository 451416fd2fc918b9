import { mergeJob } from "../../../jobs/merge.js";
import type { Change, Image, SourceType } from "../../model/change.js";
import { MODES } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import { HIGHEST_PART } from "../../model/rank.js";
import { formatSourceTable } from "../../model/table-name.js";
import { logAction } from "../../pipeline/commit/audit-log.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { SchemaDraft } from "../../pipeline/commit/schema-draft.js";
import { Hold } from "../../pipeline/schema/hold.js";
import { BatchWriter } from "../../pipeline/stage/batch-writer.js";
import { LOAD_SOURCE } from "../../pipeline/stage/load-state.js";
import { type RoutedChange, routeRowChange } from "../../pipeline/stage/routed-change.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";
import type { ComparedColumns } from "./compared-columns.js";
import type { Finding, Judgement } from "./live-comparison.js";
import type { TargetTable } from "./target-table.js";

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
  removing?: Obstacle;
  inserting?: Obstacle;
  /** The stream has never sent these columns, perhaps on purpose, so they are not copied. */
  withheld?: string[];
}

export interface Repaired {
  count: number;
  left: [Finding, Obstacle][];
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

class Repairer {
  private readonly shapes = new Map<string, Change["shape"]>();

  constructor(
    private readonly comparison: Sides,
    private readonly judgement: Judgement,
    private readonly limits: Limits,
  ) {}

  attempt(finding: Finding): Attempt {
    const { source, columns, target } = this.comparison;
    const { removing, inserting, withheld = [] } = this.limits;
    const { row, differing } = finding;
    if (finding.source.length > 1) {
      const fix = "In the table's `map` entry, name columns that no two rows share under `keys`.";
      return { finding, obstacle: { cause: "its source has several rows with one key", fix } };
    }
    const written = (at: number): boolean =>
      at < columns.keyCount ||
      (finding.source[0]?.[at] != null && (finding.target.length !== 1 || differing.includes(at)));
    const text = columns.names.find((_, at) => columns.isBinaryText(at) && written(at));
    if (text) {
      const cause = `the stream may spell the type binary of ${text} in Base64 or in hex`;
      const fix = `If it is Base64, declare ${text} as binary under \`types\` and run \`stagemerge remerge ${target.name}\`. If not, set \`verify: off\` in its \`map\` entry.`;
      return { finding, obstacle: { cause, fix } };
    }
    if (!row) return removing ? { finding, obstacle: removing } : { finding, change: this.removal(finding) };
    if (finding.target.length === 0 && inserting) return { finding, obstacle: inserting };

    const valueIn = (column: SourceColumn): Image[string] => row.values[source.columns.indexOf(column)] ?? null;
    const isUpdate = finding.target.length === 1;
    const needed = isUpdate
      ? columns.sourceColumns.filter((_, at) => at < columns.keyCount || differing.includes(at))
      : source.columns.filter((column) => valueIn(column) !== null || columns.names.includes(column.name));
    const isDeclared = ({ name }: SourceColumn): boolean =>
      findByName(Object.keys(target.route.rule.types), name, String) !== undefined;
    const unknown = needed.find((column) => column.sqlType !== undefined && !column.type && !isDeclared(column));
    if (unknown) {
      const cause = `the stream may spell the type ${unknown.sqlType} of ${unknown.name} differently`;
      const fix = `Put ${unknown.name} in \`excludeColumns\`, or declare it as string under \`types\` to load the database's own text.`;
      return { finding, obstacle: { cause, fix } };
    }

    const sent = needed.filter(({ name }) => !withheld.includes(name));
    const lacking = needed.find((column) => !sent.includes(column) && valueIn(column) !== null)?.name;
    const obstacle = lacking && {
      cause: `the stream has never sent the column ${lacking}`,
      fix: `If the table is to have it, run \`stagemerge verify ${target.name} --repair\`. If not, put it in \`excludeColumns\`.`,
    };
    const after = Object.fromEntries(sent.map((column) => [column.name, valueIn(column)]));
    const isEmpty = isUpdate && sent.length === columns.keyCount;
    const change = isEmpty ? undefined : this.routed({ operation: isUpdate ? "update" : "insert", after }, sent);
    return { finding, change, obstacle: obstacle || undefined };
  }

  removal({ key }: Finding): RoutedChange {
    const { names } = this.comparison.columns;
    return this.routed(
      { operation: "delete", before: Object.fromEntries(key.map((cell, at) => [names[at], cell])) },
      [],
    );
  }

  /** A value that does not fit its column would hold the table, which a repair must never do. */
  dropUnfit(attempts: Attempt[]): void {
    const { context, target } = this.comparison;
    const draft = new SchemaDraft(context, target.source, target.done?.state.schema, target.info, {
      restoresColumns: false,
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

  private routed(fields: Pick<Change, "operation" | "before" | "after">, columns: SourceColumn[]): RoutedChange {
    const { source, route } = this.comparison.target;
    const { placement, readAt } = this.judgement;
    // A version of history begins where the one that it replaces ends.
    const time = MODES[route.rule.mode].keepsVersions ? readAt : undefined;
    const change = { ...fields, table: source, snapshot: true, placement, time, shape: this.shapeOf(columns) };
    return routeRowChange(change, `the repair from ${formatSourceTable(source)}`, route);
  }

  private shapeOf(columns: SourceColumn[]): Change["shape"] {
    const { columns: compared, source, target } = this.comparison;
    const keys = target.route.rule.keys ? source.primaryKey : compared.names.slice(0, compared.keyCount);
    const types = columns.flatMap(({ name, type }): [string, SourceType][] => (type ? [[name, type]] : []));
    const id = JSON.stringify(types);
    if (!this.shapes.has(id)) this.shapes.set(id, { keys, types });
    return this.shapes.get(id);
  }
}
