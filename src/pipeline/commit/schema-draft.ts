import { LRUCache } from "lru-cache";
import { isColumnType } from "../../model/column.js";
import type { TableInfo, TypedName } from "../../model/engine.js";
import { isSucceeded } from "../../model/lineage.js";
import { hasKey, MODES } from "../../model/modes.js";
import { compareOrder, type Ordered } from "../../model/rank.js";
import { shardOf, sourcesOf } from "../../model/shards.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import type { SourceTable } from "../../model/table-name.js";
import { decideDdl } from "../../settings/ddl-policy.js";
import { shapingToday } from "../../settings/map/shaping-state.js";
import type { Route } from "../../settings/map/table-map.js";
import type { RepeatRules } from "../fold/repeats/find-repeats.js";
import type { MergedBatch, TableHistory } from "../fold/table-history.js";
import { DdlApplication, foldsAgainFrom } from "../schema/apply-ddl.js";
import { CellReader } from "../schema/cell-reader.js";
import { ChangeConverter, type TypedChange } from "../schema/change-converter.js";
import type { DdlChange } from "../schema/ddl-hold.js";
import { convertDefaults } from "../schema/defaults.js";
import { creating, type Definition, definitionAfter, definitionOf, NO_DEFINITION } from "../schema/definition.js";
import { exclusionsOf } from "../schema/exclusions.js";
import { Hold } from "../schema/hold.js";
import { followSilentDrops } from "../schema/keyless.js";
import { chooseKeys, sameKeys } from "../schema/keys.js";
import { canBeCompared, followShaping } from "../schema/reshaping.js";
import {
  emptySchema,
  ofPresentTable,
  reconcile,
  type SchemaColumn,
  storedColumns,
  type TableSchema,
} from "../schema/schema.js";
import { SchemaBuilder } from "../schema/schema-builder.js";
import { choosingOwnKey, withShards } from "../schema/shard-column.js";
import { refillsAfter } from "../schema/shard-ddl.js";
import { MODE_DIGITS } from "../schema/time-counts.js";
import { isSkipped } from "../stage/ddl/ddl-reports.js";
import { firstKeptBatch } from "./first-kept-batch.js";
import type { KeptBatches } from "./kept-batches.js";
import { LiveRows } from "./live-rows.js";
import type { MergeContext } from "./merge-context.js";
import { maxReplayBytes } from "./merge-size.js";
import { inMode, modeOf, wantedMode } from "./table-mode.js";
import { recordStatedTypes } from "./types-from-ddl.js";

interface DraftOptions {
  restoresColumns: boolean;
  /** The changes have shown that the table has no key. */
  isKeyless?: boolean;
}

/** Works out the schema that new changes need, starting from the one that the table has, and converts the changes. */
export class SchemaDraft {
  /** The schema as the table has it now. */
  readonly before: TableSchema;
  /** The table's columns of types that stagemerge does not write. */
  readonly foreign: TypedName[];
  private readonly route: Route | undefined;
  private readonly declaredKeys: string[] | undefined;
  private readonly builder: SchemaBuilder;
  private readonly reader: CellReader;
  private readonly converter: ChangeConverter;

  constructor(
    private readonly context: MergeContext,
    private readonly source: SourceTable,
    known: TableSchema | undefined,
    private readonly table: TableInfo | undefined,
    { restoresColumns, isKeyless = false }: DraftOptions,
  ) {
    this.route = context.map.route(source);
    const found = known?.mode ?? modeOf(table);
    const mode = wantedMode(this.route?.rule, isKeyless ? "keyless" : found);
    const head = this.route && context.stage.knownHead(this.route.target);
    const schema = withShards(inMode(known ?? emptySchema(found ?? mode), mode, table), head?.shards ?? known?.shards);
    this.before = table ? reconcile(schema, table.columns, Object.keys(MODES[mode].ownColumns)) : schema;
    this.foreign = table?.columns.filter(({ type }) => !isColumnType(type)) ?? [];
    const declared = this.route?.columns.declaredTypes() ?? [];
    this.builder = new SchemaBuilder(this.before, declared, this.foreign);
    const shaping = this.route && shapingToday(head, this.route, context.settings);
    this.builder.exclude(exclusionsOf(this.before, this.route?.rule, head?.batch ?? 0, shaping?.remasked));
    if (this.route) followShaping(this.after, shaping, this.route.rule);
    this.reader = new CellReader(context.settings.timeZone);
    this.declaredKeys = this.route?.rule.keys?.map((name) => this.stagedName(name));
    const timeMode = context.settings.format.timePrecisionMode;
    const options = { restoresColumns, declaredKeys: this.declaredKeys, timeMode };
    this.converter = new ChangeConverter(this.builder, this.reader, options);
    this.after.timeDigits = MODE_DIGITS[timeMode ?? ""];
    if (MODES[mode].hasCopies) {
      const computed = Object.keys(this.route?.rule.addColumns ?? {});
      const ofChange = computed.filter((name) => this.route?.columns.dependsOnChange(name));
      this.after.ofChange = ofChange.map((name) => this.stagedName(name));
    }
    this.after.timeZone = context.settings.timeZone;
    for (const column of this.after.columns) {
      const error = convertDefaults(column, this.after, this.reader);
      if (error) throw new Hold(error.reason, error.fix);
    }
  }

  /** The schema that the table is to have. It changes for as long as changes are read. */
  get after(): TableSchema {
    return this.builder.schema;
  }

  get repeatRules(): RepeatRules {
    const { mode, keys, columns, sendsMicros } = this.after;
    const known = keys.flatMap((id) => columns.find((column) => column.id === id)?.source ?? []);
    return { mode, route: this.route, keys: this.declaredKeys ?? known, sendsMicros };
  }

  /** Applies the DDL among `changes`, and returns where a replay must begin. `wasFilled`: taken over with rows. */
  async applyDdl(changes: StagedChange[], wasFilled: boolean): Promise<Ordered | undefined> {
    const statements = this.statementsAmong(changes).sort(compareOrder);
    const overtaken: Ordered[] = [];
    for (const change of statements) {
      // A crash can come between the plan that applies a DDL and the one that merges its batch.
      if (this.after.ddl.includes(change.ddl.id)) continue;
      const skipped = await isSkipped(this.context.stage.store, change.ddl.id);
      if (!skipped && this.isToBeApplied(change)) await this.apply(change, wasFilled);
      if (recordStatedTypes(this.before, this.builder, change, skipped)) overtaken.push(change);
      this.after.ddl.push(change.ddl.id);
    }
    const rewritten = statements.flatMap(({ ddl }) => [
      ...foldsAgainFrom(this.after, ddl.id),
      ...refillsAfter(this.after, ddl.id),
    ]);
    return [...rewritten, ...overtaken].sort(compareOrder)[0];
  }

  /** Takes only the types from DDL that is not applied now. Returns the places from which to read changes again. */
  anticipate(changes: StagedChange[]): Ordered[] {
    return this.statementsAmong(changes).filter((change) => recordStatedTypes(this.before, this.builder, change, true));
  }

  /** Starts from the CREATE of another source table that has taken the name. Nothing is left of the one before. */
  beginAfresh(change: DdlChange): void {
    this.redefine(definitionAfter(NO_DEFINITION, change) ?? NO_DEFINITION, change);
    const { id, emptyBefore } = change.ddl;
    Object.assign(this.after, { beganAt: change.rank, isEmpty: true, emptyBefore, ddl: [id] });
  }

  /** Chooses the key. Returns whether rows that were merged before may be wrong under it. */
  chooseKeys(changes: StagedChange[]): boolean {
    if (!hasKey(this.after.mode)) return false;
    const known = this.after.keys;
    choosingOwnKey(this.after, () => chooseKeys(this.builder, this.declaredKeys, ofPresentTable(this.after, changes)));
    return this.declaredKeys !== undefined && known.length > 0 && !sameKeys(known, this.after.keys);
  }

  typeNew(changes: StagedChange[]): TypedChange[] {
    return this.converter.convertAll(changes, true);
  }

  /** PostgreSQL's connector sends no DDL, but every column that a table has. Without a key, a drop must be known. */
  followSilentDrops(changes: TypedChange[]): void {
    const head = this.route && this.context.stage.knownHead(this.route.target);
    if (!head || !MODES[this.after.mode].hasCopies) return;
    const sources = sourcesOf(head);
    followSilentDrops(this.after, changes, (shard) => sources[shard]?.epochs.at(-1)?.kind === "postgresql");
  }

  /** The column that takes the values which a change has under this name; undefined if they are skipped. */
  columnFor(name: string, change: Ordered): SchemaColumn | undefined {
    return this.builder.columnFor(name, change);
  }

  /** The history with typed changes. A replay reads the same batches several times, so the last ones are cached. */
  typedHistory(kept: KeptBatches): TableHistory<TypedChange> {
    const cache = new LRUCache<number, TypedChange[]>({ maxSize: maxReplayBytes(this.context, kept.log.table) });
    const read = async (batch: MergedBatch): Promise<TypedChange[]> => {
      const changes =
        cache.get(batch.batch) ?? this.converter.convertAll(await kept.read(batch), false).sort(compareOrder);
      cache.set(batch.batch, changes, { size: batch.weight });
      return changes;
    };
    return { mergePoints: () => kept.mergePoints(), read };
  }

  private statementsAmong(changes: StagedChange[]): DdlChange[] {
    return ofPresentTable(this.after, changes).filter((change): change is DdlChange => change.ddl !== undefined);
  }

  /** The user may have changed the policy since the DDL was staged, and a table that it drops may be back. */
  private isToBeApplied({ ddl, snapshot, rank }: DdlChange): boolean {
    const head = ddl.endsTable && this.route && this.context.stage.knownHead(this.route.target);
    if (head && (!this.table || isSucceeded(head, rank))) return false;
    const { action } = decideDdl(this.context.settings.ddl, { table: this.source, target: this.route?.target, ...ddl });
    return snapshot || (action !== "report" && action !== "ignore");
  }

  private async apply(change: DdlChange, wasFilled: boolean): Promise<void> {
    if (this.redefinesEmptyTable(change)) return;
    const { keyed } = MODES[this.after.mode];
    const keptFrom = this.after.shards && this.route && (await firstKeptBatch(this.context.stage, this.route.target));
    const application = new DdlApplication(change, this.builder, this.reader, {
      wasFilled,
      canBeCompared: canBeCompared(this.after, this.route?.rule, this.context.settings),
      keptFrom,
    });
    application.run();
    if (change.ddl.createsEmpty && (change.ddl.recreates || !this.table)) this.after.isEmpty = true;
    if (change.ddl.createsEmpty && this.after.keys.length === 0) this.after.wasCreated = true;
    if (!this.table || !this.route || !keyed) return;
    // The table has all that precedes the DDL, and as a rule no NULL: people replace those before such a statement.
    const rows = new LiveRows(
      this.context,
      this.route.target,
      this.before,
      undefined,
      this.after.shards?.[shardOf(change.rank)],
    );
    for (const { id, source } of application.withoutNulls) {
      const stored = storedColumns(this.before).find((column) => column.id === id);
      if (stored && (await rows.hasNull(stored)))
        application.doubt(
          `it makes ${source} NOT NULL, and the source sent no rows for the NULLs that it replaced`,
          "resend",
        );
    }
  }

  /** No statement can harm the rows of an empty table, such as a shadow copy that is altered before it is filled. */
  private redefinesEmptyTable(change: DdlChange): boolean {
    const definition = this.after.isEmpty && definitionAfter(definitionOf(this.after), change);
    if (!definition || this.canFollow(change)) return false;
    this.redefine(definition, change);
    this.after.emptyBefore = change.rank;
    return true;
  }

  /** Tries a DDL on a copy of the schema. */
  private canFollow(change: DdlChange): boolean {
    const builder = new SchemaBuilder(this.after, [], this.foreign);
    try {
      new DdlApplication(change, builder, this.reader, { wasFilled: false, canBeCompared: false }).run();
      if (!this.declaredKeys && hasKey(this.after.mode)) chooseKeys(builder, undefined, [change]);
      return true;
    } catch (error) {
      if (error instanceof Hold) return false;
      throw error;
    }
  }

  private redefine(definition: Definition, change: DdlChange): void {
    const { builder } = this;
    const ddl = { ...change.ddl, ...creating(definition), unsupported: undefined, describes: false, recreates: false };
    const create = { ...withRank(change, change), shape: undefined, ddl };
    builder.forget(definition.columns.map(({ name }) => name));
    new DdlApplication(create, builder, this.reader, { wasFilled: false, canBeCompared: false }).run();
    recordStatedTypes(this.before, builder, create, true);
    if (hasKey(this.after.mode)) chooseKeys(builder, undefined, [create]);
  }

  private stagedName(name: string): string {
    return this.route?.columns.nameOf(name) ?? name;
  }
}
