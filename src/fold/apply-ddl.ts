import { parseExact, stringifyExact } from "../core/exact-json.js";
import { compareOrder, compareRanks, LOWEST_RANK, type Ordered, type Rank } from "../core/rank.js";
import type { Value } from "../core/value.js";
import type { DdlColumn, DdlEffect } from "../ddl/parse-ddl.js";
import { type StagedChange, type StagedDdl, whereIs } from "../stage/staged-change.js";
import { Misfit } from "../types/to-cell.js";
import type { CellReader } from "./cell-reader.js";
import { Hold } from "./hold.js";
import type { Layout } from "./layout.js";
import { type ColumnEvent, type EventDetail, isDropped, namesIn, type SchemaColumn } from "./schema.js";
import { followModify, offerType, redeclare } from "./source-types.js";

export type DdlChange = StagedChange & { ddl: StagedDdl };

/** Applies one DDL to a layout, or holds the table. */
export class DdlApplication {
  constructor(
    private readonly change: DdlChange,
    private readonly layout: Layout,
    private readonly cells: CellReader,
    /** Whether the table had rows when it was taken over. */
    private readonly wasFilled: boolean,
  ) {}

  run(): void {
    const { unsupported, effects } = this.change.ddl;
    if (unsupported !== undefined) throw this.hold(unsupported);
    for (const effect of parseExact(effects) as unknown as DdlEffect[]) this.apply(effect);
  }

  private apply(effect: DdlEffect): void {
    if (effect.kind === "create") for (const column of effect.columns) this.ensure(column);
    else if (effect.kind === "add") this.add(effect.column, effect.fill ?? null, effect.risk);
    else if (effect.kind === "modify") this.modify(effect.column, effect.risk);
    else if (effect.kind === "rename") this.rename(effect.from, effect.to);
    else if (effect.kind === "drop") this.drop(effect.name);
  }

  private ensure(definition: DdlColumn): void {
    const today = this.layout.nameToday(definition.name, this.change);
    if (today === undefined) return;
    this.settle(this.layout.find(today) ?? this.layout.add(today), definition);
  }

  private settle(column: SchemaColumn, { type, declaredAs }: DdlColumn): void {
    redeclare(column, declaredAs, this.change.rank);
    if (!type) return;
    // Debezium's records say how they encode a value, or else are read as they come.
    if (!this.change.ddl.fromDebezium) offerType(column, type);
    else if (column.origin === "unknown" && type !== "number") column.type = type;
  }

  private add(definition: DdlColumn, fill: Value, risk: string | undefined): void {
    if (risk) throw this.hold(risk, this.resendFix());
    const found = this.layout.find(definition.name);
    const wasDropped = isDropped(this.layout.schema.log, definition.name);
    // In another letter case it is another column, unless it has gone or came only after this DDL.
    const isTwin =
      found?.source !== definition.name &&
      !wasDropped &&
      compareRanks(found?.firstSeen ?? this.change.rank, this.change.rank) < 0;
    const existing = isTwin ? undefined : found;
    const name = existing?.source ?? definition.name;
    const rewrites = (fill !== null && this.layout.schema.mode !== "append") || wasDropped;
    this.record({ kind: "add", name, rewrites });
    if (existing && rewrites) this.discard(existing);
    const column = existing && !rewrites ? existing : this.layout.add(name);
    this.settle(column, definition);
    if (fill === null) return;

    if (definition.type) offerType(column, definition.type);
    column.default = stringifyExact(fill);
    const misfit = convertDefault(column, this.layout, this.cells);
    if (misfit) throw this.hold(misfit);
  }

  private modify(definition: DdlColumn, risk: string | undefined): void {
    const { type } = definition;
    const column = this.layout.find(this.layout.nameToday(definition.name, this.change) ?? definition.name);
    const relation = column && redeclare(column, definition.declaredAs, this.change.rank);
    if (risk && !relation) throw this.hold(risk, this.resendFix());
    if (!column || column.origin === "unknown") {
      this.ensure(definition);
      return;
    }
    if (relation === "restated") return;
    const { fromDebezium, dialect } = this.change.ddl;
    // Without schemas, Debezium's dates and times are numbers, whatever the statement calls them.
    const isEncoded =
      fromDebezium && column.origin === "inferred" && (type === "date" || type === "timestamp" || type === "boolean");
    // Oracle takes digits off an empty column only.
    if (!type || isEncoded || followModify(column, type, dialect !== "oracle") || relation) return;
    throw this.hold(`it changes ${column.source} from ${column.type} to ${type}, which may be no widening`);
  }

  private rename(from: string, to: string): void {
    const column = this.layout.find(from);
    const holder = this.layout.sourceColumns().find((other) => other.source === to && other !== column);
    const wasDropped = isDropped(this.layout.schema.log, to);
    const loadedAt = holder && column && !column.lost && !wasDropped ? this.loadedBefore(holder, column) : undefined;
    this.record({ kind: "rename", name: column?.source ?? from, to, loadedAt });
    if (!column || column.lost) {
      // Its records are still to come, or the table was created or mended after the rename.
      if (holder && wasDropped) this.discard(holder);
      return;
    }
    // Records that overtook this DDL made a column of the new name. They are replayed into the renamed one.
    if (holder) this.discard(holder, column);
    this.layout.rename(column, to);
  }

  /** A stream may begin before the load that it goes on from. `holder` then has values that no later record brings. */
  private loadedBefore(holder: SchemaColumn, renamed: SchemaColumn): Rank | undefined {
    if (this.wasFilled && holder.id < renamed.id && holder.origin === "table" && renamed.origin !== "table") {
      const fix = "Pass over this DDL, and then mend the table with `stagemerge snapshot --replace`.";
      throw this.hold(`the table had ${holder.name} already when it was taken over. ${fix}`);
    }
    const rank = holder.isExported ? LOWEST_RANK : holder.firstSeen;
    return rank !== undefined && compareRanks(rank, this.change.rank) < 0 ? rank : undefined;
  }

  private drop(name: string): void {
    const column = this.layout.find(name);
    if (column && this.layout.schema.keys.includes(column.id)) throw this.hold(`it drops the key column ${name}`);
    this.record({ kind: "drop", name: column?.source ?? name });
  }

  private discard(column: SchemaColumn, successor?: SchemaColumn): void {
    const { schema } = this.layout;
    if (!successor && schema.keys.includes(column.id)) throw this.hold(`it adds the key column ${column.source} again`);
    schema.keys = schema.keys.map((id) => (id === column.id && successor ? successor.id : id));
    this.layout.remove(column);
  }

  private record(detail: EventDetail): void {
    const { rank, batch, index, ddl } = this.change;
    const event: ColumnEvent = { ...detail, rank, batch, index, ddl: ddl.id };
    const later = this.layout.eventsAfter(event).flatMap(namesIn);
    const shared = namesIn(event).find((name) => later.includes(name));
    if (shared) throw this.hold(`it arrived after a later DDL on ${shared}`);
    this.layout.schema.log = [...this.layout.schema.log, event].sort(compareOrder);
  }

  /** For values that only the source knows. */
  private resendFix(): string {
    return `Run \`stagemerge ddl skip ${this.change.ddl.id}\`, and then load the table's rows again: with an incremental snapshot of Debezium, or with \`stagemerge snapshot --replace\`.`;
  }

  private hold(reason: string, fix?: string): Hold {
    const { id, statement } = this.change.ddl;
    return new Hold(
      `the DDL at ${whereIs(this.change)} cannot be applied: ${reason}\n  ${statement}`,
      fix ??
        `Make the same change in the target by hand and run \`stagemerge ddl skip ${id}\`, or let such DDL pass with a \`ddl\` rule whose action is report. docs/ddl.md has the steps for a renamed table.`,
      [this.change],
    );
  }
}

/** Gives a column its `fill`, in the type that it has now. Returns why that cannot be done, if so. */
export function convertDefault(column: SchemaColumn, { schema }: Layout, cells: CellReader): string | undefined {
  if (column.default === undefined) return undefined;
  // Each row of an append table shows a change as it was sent.
  const cell = schema.mode === "append" ? undefined : cells.read(column, parseExact(column.default));
  if (cell instanceof Misfit)
    return `column ${column.source} is ${column.type}, and its default ${column.default} ${cell.reason}`;
  column.fill = cell;
  return undefined;
}

/** If a DDL changed every row, all changes from here up must be folded again. */
export function foldsAgainFrom(log: ColumnEvent[], ddl: string): Ordered[] {
  return log.flatMap((event) => {
    if (event.ddl !== ddl || event.kind === "drop" || (event.kind === "add" && !event.rewrites)) return [];
    return event.kind === "rename" && event.loadedAt ? { rank: event.loadedAt, batch: 0, index: 0 } : event;
  });
}
