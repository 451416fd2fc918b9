import type { SourceType } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import type { TableInfo } from "../../model/engine.js";
import { hasKey } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import type { Shard } from "../../model/shards.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { LiveRows } from "../../pipeline/commit/live-rows.js";
import { contextOf, type MergeContext } from "../../pipeline/commit/merge-context.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { FROM_THE_START } from "../../pipeline/commit/remerge-scope.js";
import { SchemaDraft } from "../../pipeline/commit/schema-draft.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { cellsById, isOpen, type SpansOfRow, spansOfRows } from "../../pipeline/erase/erased-rows.js";
import {
  type Cells,
  isDropped,
  type SchemaColumn,
  storedColumns,
  type TableSchema,
} from "../../pipeline/schema/schema.js";
import { SchemaBuilder } from "../../pipeline/schema/schema-builder.js";
import { shardColumn } from "../../pipeline/schema/shard-column.js";
import { shardFor } from "../../pipeline/stage/checks/claim-shard.js";
import type { Route } from "../../settings/map/table-map.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";

/** A Delta table as it is now, seen from its source table. Columns are named as at the source. */
export class TargetTable {
  readonly name: TableName;
  readonly liveRows: LiveRows;
  readonly isDropped: (source: string) => boolean;
  /** Whether DDL has added a column to the source table. */
  readonly wasAdded: (source: string) => boolean;
  readonly schema: TableSchema;
  /** In a combined table, only the rows of this shard are seen. */
  readonly shard: Pick<Shard, "name" | "since"> | undefined;
  private readonly layout: SchemaBuilder;

  private constructor(
    context: MergeContext,
    readonly route: Route,
    readonly source: SourceTable,
    readonly info: TableInfo | undefined,
    readonly done: Done | undefined,
    private readonly spansOf: SpansOfRow | undefined,
  ) {
    this.name = route.target;
    this.shard = route.rule.combine ? shardFor(context.stage.knownHead(this.name), source, this.name) : undefined;
    const known = done?.table && done.state.schema;
    // A table that the source has described without a key stays a plain mirror until its first row.
    const options = { restoresColumns: false, isKeyless: known?.isDescribedKeyless };
    const draft = new SchemaDraft(context, source, known, info, options);
    // Without the log of renames, a name means what it means today.
    this.schema = { ...draft.before, log: [] };
    this.liveRows = new LiveRows(context, this.name, this.schema, undefined, this.shard);
    this.isDropped = (name) => isDropped(draft.before.log, name);
    this.wasAdded = (name) =>
      draft.before.log.some((event) => event.kind === "add" && event.name === this.stagedName(name));
    const declared = route.columns.declaredTypes();
    this.layout = new SchemaBuilder(this.schema, declared, draft.foreign);
  }

  static async open(context: MergeContext, source: SourceTable, route: Route): Promise<TargetTable> {
    const done = await new TableLog(context.stage.store, route.target).done.newest();
    const info = await context.withRetry(() => context.engine.describe(route.target));
    return new TargetTable(
      contextOf(context, route.target),
      route,
      source,
      info,
      done,
      await spansOfRows(context, route.target),
    );
  }

  /** Whether an erasure keeps a row of the source out. Its cells are those of the `stored` columns. */
  isErased(stored: (SchemaColumn | undefined)[], row: Cell[]): boolean {
    return this.spansOf?.(cellsById(stored, row), this.shard?.name).some(isOpen) ?? false;
  }

  /** Whether a row of the table, or a change, is of this source. */
  owns(cells: Cells): boolean {
    const column = shardColumn(this.schema);
    return !this.shard || (column ? cells[column.id] === this.shard.name : this.shard.since === 0);
  }

  /** The source's columns that the table has. */
  known(): (SchemaColumn & { source: string })[] {
    return storedColumns(this.schema).flatMap((column) =>
      column.source === undefined ? [] : [{ ...column, source: this.sourceName(column.source) }],
    );
  }

  /** The table's column for a source column. Undefined if the table lacks it. */
  stored(name: string): SchemaColumn | undefined {
    const { id, reading } = this.planned(name);
    const column = storedColumns(this.schema).find((other) => other.id === id);
    return column && { ...column, reading };
  }

  /** The columns that the table would have once these source columns were merged into it. */
  plannedFor(columns: SourceColumn[]): SchemaColumn[] {
    const taken = columns.map(({ name }) => this.planned(name));
    const types = columns.flatMap(({ name, type }): [string, SourceType][] =>
      type ? [[this.stagedName(name), type]] : [],
    );
    this.layout.readShape({ types }, FROM_THE_START);
    return [...new Set([...taken, ...storedColumns(this.layout.schema)])];
  }

  /** The declared key, else the key that the table is merged by, else the source's. It may name a column that is absent. */
  keysFor({ columns, primaryKey }: TableDescription): string[] {
    if (!hasKey(this.schema.mode)) return [];
    const merged = this.schema.keys.flatMap((id) => this.known().filter((column) => column.id === id));
    const keys = this.route.rule.keys ?? (merged.length > 0 ? merged.map(({ source }) => source) : primaryKey);
    return keys.map((key) => findByName(columns, this.sourceName(key), ({ name }) => name)?.name ?? key);
  }

  stagedName(name: string): string {
    return this.route.columns.nameOf(name) ?? name;
  }

  /** The column that a merge would use for a source column, whether or not the table has it yet. */
  planned(name: string): SchemaColumn {
    return this.layout.columnFor(this.stagedName(name), FROM_THE_START) as SchemaColumn;
  }

  private sourceName(staged: string): string {
    return Object.entries(this.route.rule.renameColumns).find(([, renamed]) => renamed === staged)?.[0] ?? staged;
  }
}
