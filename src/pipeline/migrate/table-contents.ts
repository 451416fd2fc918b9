import type { Image, Shape, SourceType } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { effectsOf } from "../../model/ddl/staged-effects.js";
import type { BatchEntry } from "../../model/manifest.js";
import { MODES } from "../../model/modes.js";
import { compareOrder, compareRanks, higherRank, LOWEST_RANK, overlaps, type Rank } from "../../model/rank.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import type { TableName } from "../../model/table-name.js";
import { exactNumber } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import { ColumnChoice } from "../../settings/map/column-choice.js";
import { DEFAULT_MAP_RULE } from "../../settings/settings.js";
import { KeptBatches } from "../commit/kept-batches.js";
import { LiveRows } from "../commit/live-rows.js";
import type { MergeContext } from "../commit/merge-context.js";
import type { Done } from "../commit/plan.js";
import { TableLog } from "../commit/table-log.js";
import type { DdlChange } from "../schema/ddl-hold.js";
import { type Definition, definitionAfter, definitionOf, NO_DEFINITION, presentColumns } from "../schema/definition.js";
import { type SchemaColumn, sourceName } from "../schema/schema.js";
import { loadStateOf } from "../stage/load-state.js";
import { translatedDdl } from "./copied-change.js";

/** The definition that a table's first row met. */
export interface FirstDefinition {
  definition: Definition;
  /** It has taken in the DDL of the batches up to this one. */
  through: number;
  /** The last ALTER among them. */
  alteredAt?: Rank;
}

/**
 * All that a target has of its present source table, up to some rank: the kept changes, and before them the `base`, the
 * rows that the table had when retention or a take-over cut its history short.
 */
export class TableContents {
  /** The lowest rank of a change that counts. */
  readonly from: Rank;
  readonly entries: BatchEntry[];
  private spelling: ColumnChoice | undefined;

  private constructor(
    private readonly context: MergeContext,
    private readonly table: TableName,
    private readonly kept: KeptBatches,
    private readonly last: Done | undefined,
    readonly base: Done | undefined,
    all: BatchEntry[],
    began: Rank,
    readonly until: Rank,
  ) {
    this.from = higherRank(base?.state.peaks?.rank, began);
    this.entries = all.filter(({ ranks }) => overlaps(ranks, { low: this.from, high: until }));
  }

  static async open(context: MergeContext, table: TableName, until: Rank): Promise<TableContents> {
    const { stage } = context;
    const log = new TableLog(stage.store, table);
    const last = await log.done.newest();
    const kept = await KeptBatches.open(stage, log, last);
    const points = await kept.allMergePoints();
    const all = [
      ...points.flatMap(({ batches }) => batches),
      ...(await stage.entriesAfter(table, last?.state.through ?? 0)),
    ];
    const { beginning } = (await stage.newest()).heads[table]?.lineage ?? {};
    const [oldest] = points;
    const hasRows = oldest && (!oldest.done.state.beganEmpty || (oldest.isRetentionBoundary && oldest.through > 0));
    const base = hasRows && (beginning?.batch ?? 0) <= oldest.through ? oldest.done : undefined;
    return new TableContents(context, table, kept, last, base, all, beginning?.rank ?? LOWEST_RANK, until);
  }

  get hasRows(): boolean {
    return this.base !== undefined || this.entries.some(hasRowChanges);
  }

  /** Whether the target has had all of its table: from a CREATE, a truncate, an initial load or a snapshot. */
  async isWhole(): Promise<boolean> {
    const manifest = await this.context.stage.newest();
    const { snapshots, lineage } = manifest.heads[this.table] ?? {};
    if (this.base || snapshots || lineage?.beginning || loadStateOf(manifest, this.table)) return true;
    for (const entry of this.entries)
      if (entry.counts.truncate > 0 || (await this.statementsIn(entry)).some(({ ddl }) => ddl.createsEmpty))
        return true;
    return false;
  }

  /** An append table's rows are changes, and a table that was built again has lost its old versions. */
  get canReadBase(): boolean {
    if (!this.base) return true;
    const { schema, since } = this.base.state;
    return MODES[schema.mode].keyed && since === this.last?.state.since && compareRanks(this.from, this.until) < 0;
  }

  /** Only `withAlters` does it take in the ALTERs that came before the first row. */
  async firstDefinition(withAlters: boolean): Promise<FirstDefinition> {
    if (this.base) return { definition: definitionOf(this.base.state.schema), through: 0 };
    let first: FirstDefinition = { definition: NO_DEFINITION, through: 0 };
    for (const entry of this.entries) {
      const next = { ...first, through: entry.batch };
      for (const change of await this.statementsIn(entry)) {
        const definition = definitionAfter(next.definition, change);
        const alters = change.ddl.operation === "alter" && !change.ddl.fromDictionary;
        if (!definition || (alters && !withAlters)) return first;
        Object.assign(next, {
          definition,
          alteredAt: alters ? change.rank : (change.ddl.emptyBefore ?? next.alteredAt),
        });
      }
      first = next;
      if (hasRowChanges(entry)) break;
    }
    return first;
  }

  /** Whether a copy would have to repeat a statement that has changed columns under the table's rows. */
  async wasAlteredWithRows(): Promise<boolean> {
    const { through } = await this.firstDefinition(true);
    for (const entry of this.entries.filter(({ batch }) => batch > through))
      if ((await this.statementsIn(entry)).some(({ ddl }) => ddl.operation === "alter" && effectsOf(ddl).length > 0))
        return true;
    return false;
  }

  async lastDefinition(): Promise<Definition> {
    let definition = this.last ? definitionOf(this.last.state.schema) : NO_DEFINITION;
    for (const entry of this.entries.filter(({ batch }) => batch > (this.last?.state.through ?? 0)))
      for (const change of await this.statementsIn(entry))
        definition = definitionAfter(definition, change) ?? definition;
    return definition;
  }

  async changesIn(entry: BatchEntry): Promise<StagedChange[]> {
    const counts = ({ rank, ddl }: StagedChange): boolean =>
      compareRanks(rank, this.from) >= 0 && compareRanks(rank, this.until) <= 0 && !ddl?.endsTable;
    const changes = (await this.kept.read(entry)).filter(counts);
    return changes.map((change) => (change.rank === LOWEST_RANK ? this.respelled(change) : change));
  }

  /** The live rows of the base, as an initial load would stage them. */
  async *baseRows(): AsyncIterable<{ after: Image; shape: Shape }> {
    if (!this.base?.table) return;
    const { schema } = this.base.state;
    const columns = presentColumns(schema).toSorted(
      (a, b) => Number(schema.keys.includes(b.id)) - Number(schema.keys.includes(a.id)),
    );
    const types = columns.flatMap((column): [string, SourceType][] => {
      const type = sentType(column);
      return type ? [[sourceName(column), type]] : [];
    });
    const shape = { keys: definitionOf(schema).keys, types };
    const rows = new LiveRows(this.context, this.table, schema, await this.versionWithRowsOf(this.base.table.version));
    for await (const cells of rows.read(columns, schema.keys.length || columns.length)) {
      const values = columns.map((column, at) => [sourceName(column), sentValue(column, cells[at] ?? null)]);
      yield { after: Object.fromEntries(values), shape };
    }
  }

  /** Maintenance may have removed a version's files after it compacted them into the next. */
  private async versionWithRowsOf(version: number): Promise<number> {
    const later = await this.context.withRetry(() => this.context.engine.history(this.table, version + 1));
    let same = version;
    for (const entry of later.reverse()) if (entry.version === same + 1 && !entry.changesRows && !entry.fence) same++;
    return same;
  }

  private async statementsIn(entry: BatchEntry): Promise<DdlChange[]> {
    const changes = entry.counts.ddl > 0 ? await this.changesIn(entry) : [];
    return changes.filter((change): change is DdlChange => change.ddl !== undefined).sort(compareOrder);
  }

  /** An export may spell its columns in any letter case, which only its lowest rank allows. */
  private respelled(change: StagedChange): StagedChange {
    const names = this.last?.state.schema.columns.flatMap(({ source }) => source ?? []) ?? [];
    const renameColumns = Object.fromEntries(names.map((name) => [name, name]));
    this.spelling ??= new ColumnChoice({ ...DEFAULT_MAP_RULE, renameColumns });
    const { spelling } = this;
    const { after, shape, ddl } = change;
    return {
      ...withRank(change, change),
      after: after && spelling.imageText(after),
      shape: shape && spelling.shape(shape),
      ddl: ddl && translatedDdl(ddl, spelling),
    };
  }
}

function hasRowChanges({ counts }: BatchEntry): boolean {
  return counts.insert + counts.update + counts.delete > 0;
}

/** A type that was inferred is left open, so that it can still grow. */
function sentType({ origin, type, digits }: SchemaColumn): SourceType | undefined {
  return digits ? "number" : origin === "unknown" || origin === "inferred" ? undefined : type;
}

function sentValue({ type, digits }: SchemaColumn, cell: Cell): Value {
  if (cell === null) return null;
  return type === "boolean" ? cell === "true" : digits ? exactNumber(cell) : cell;
}
