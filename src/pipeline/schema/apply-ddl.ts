import type { DdlColumn, DdlEffect } from "../../model/ddl/parse-ddl.js";
import { KEY_IS_GONE } from "../../model/ddl/parsed-ddl.js";
import { effectsOf } from "../../model/ddl/staged-effects.js";
import { hasKey, MODES } from "../../model/modes.js";
import { compareOrder, compareRanks, LOWEST_RANK, type Ordered, type Rank } from "../../model/rank.js";
import { shardOf } from "../../model/shards.js";
import { whereIs } from "../../model/staged-change.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { CellReader } from "./cell-reader.js";
import { type DdlChange, ddlHold, type Remedy } from "./ddl-hold.js";
import { convertDefaults } from "./defaults.js";
import { effectsOfDescription } from "./description.js";
import { Hold } from "./hold.js";
import {
  type ColumnEvent,
  type EventDetail,
  isDropped,
  namesIn,
  type SchemaColumn,
  type TableSchema,
} from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";
import { ShardDdl } from "./shard-ddl.js";
import { occurrenceIn } from "./shard-events.js";
import { followModify, isSameKind, offerType, redeclare } from "./source-types.js";

/** How people and databases name a primary key's constraint. */
const KEY_NAME = /^PRIMARY$|^PK_|_PK$|_PKEY$/i;

/**
 * Applies one DDL to a schema, or holds the table. `wasFilled` says that the table had rows when it was taken over.
 * One that `canBeCompared` with its source is not held where only the values of its rows are in doubt.
 */
export class DdlApplication {
  constructor(
    private readonly change: DdlChange,
    private readonly builder: SchemaBuilder,
    private readonly cells: CellReader,
    private readonly table: { wasFilled: boolean; canBeCompared: boolean; keptFrom?: number },
  ) {}

  /** The columns in which the source has put a value for each NULL. */
  readonly withoutNulls: SchemaColumn[] = [];

  run(): void {
    const { unsupported, describes, endsTable } = this.change.ddl;
    if (unsupported !== undefined && (endsTable || unsupported === KEY_IS_GONE)) throw this.hold(unsupported);
    if (unsupported !== undefined) this.doubt(unsupported);
    const staged = effectsOf(this.change.ddl);
    const { builder, change } = this;
    const shard = builder.schema.shards && new ShardDdl(change, builder, this, this.table.keptFrom ?? 0);
    for (const effect of describes ? effectsOfDescription(staged, builder, change.rank) : staged) {
      const left = shard ? shard.follow(effect) : effect;
      if (left) this.apply(left);
    }
  }

  private apply(effect: DdlEffect): void {
    if (effect.kind === "create") this.create(effect);
    else if (effect.kind === "constraint") this.alterConstraint(effect);
    else if (effect.kind === "add") this.add(effect.column, effect.fill ?? null, effect.risk);
    else if (effect.kind === "modify") this.modify(effect.column, effect.risk);
    else if (effect.kind === "rename") this.rename(effect.from, effect.to);
    else if (effect.kind === "drop") this.drop(effect.name);
    const required = effect.kind === "modify" && effect.replacesNulls && this.builder.find(effect.column.name);
    if (required) this.withoutNulls.push(required);
  }

  private create({ columns, keys, keyName }: DdlEffect & { kind: "create" }): void {
    const { builder, change } = this;
    for (const column of columns) {
      if (change.ddl.recreates && this.hadOtherType(column)) {
        this.drop(column.name);
        this.add(column, null, undefined);
      } else this.ensure(column);
    }
    if (!keys) return;
    Object.assign(builder.schema, { keyName, hasPrimaryKey: true });
    if (change.ddl.dialect === "mysql" && columns.length === 0)
      this.withoutNulls.push(...keys.flatMap((name) => builder.find(name) ?? []));
  }

  private hadOtherType({ name, declaredAs }: DdlColumn): boolean {
    const old = this.builder.find(name);
    const isKey = old !== undefined && this.builder.schema.keys.includes(old.id);
    return !isKey && old?.declaredAs !== undefined && !isSameKind(old.declaredAs, declaredAs);
  }

  private alterConstraint({ name, to, leavesNoKey }: DdlEffect & { kind: "constraint" }): void {
    const { schema } = this.builder;
    const isKey = schema.keyName ? schema.keyName.toLowerCase() === name.toLowerCase() : KEY_NAME.test(name);
    const hadKey = schema.keysFrom !== undefined && ("named" in schema.keysFrom || Boolean(schema.recordKeys?.length));
    if (to !== undefined && isKey) schema.keyName = to;
    else if (to === undefined && (isKey || (leavesNoKey && hadKey)) && hasKey(schema.mode))
      throw this.hold(KEY_IS_GONE);
  }

  private ensure(definition: DdlColumn): void {
    const today = this.builder.nameToday(definition.name, this.change);
    if (today === undefined) return;
    this.settle(this.builder.find(today) ?? this.builder.add(today), definition);
  }

  private settle(column: SchemaColumn, { type, declaredAs }: DdlColumn): void {
    redeclare(column, declaredAs, this.change.rank);
    if (!type) return;
    // Debezium's records say how they encode a value, or else the stated type does, once one has a value.
    if (!this.change.ddl.fromDebezium) offerType(column, type);
    else if (column.origin === "unknown" && type !== "number") column.type = type;
  }

  private add(definition: DdlColumn, fill: Value, risk: string | undefined): void {
    if (risk) this.doubt(risk, "resend");
    const found = this.builder.find(definition.name);
    const wasDropped = isDropped(this.builder.schema.log, definition.name);
    // A name in another letter case is another column, unless that column was dropped or came only after this DDL.
    const isTwin =
      found?.source !== definition.name &&
      !wasDropped &&
      compareRanks(found?.firstSeen ?? this.change.rank, this.change.rank) < 0;
    const existing = isTwin ? undefined : found;
    const name = existing?.source ?? definition.name;
    const rewrites = (fill !== null && MODES[this.builder.schema.mode].keyed) || wasDropped;
    this.record({ kind: "add", name, rewrites });
    if (existing && rewrites) this.discard(existing);
    const column = existing && !rewrites ? existing : this.builder.add(name);
    this.settle(column, definition);
    this.setDefault(column, definition, fill);
  }

  /** `replaces` says that the DDL's shard has values of a dropped column in this one. */
  setDefault(column: SchemaColumn, definition: DdlColumn, fill: Value, replaces = false): void {
    if (fill === null && !replaces) return;
    const { schema } = this.builder;
    const text = fill === null ? undefined : stringifyExact(fill);
    if (fill !== null && definition.type) offerType(column, definition.type);
    if (schema.shards && MODES[schema.mode].keyed) {
      const own = { ddl: this.change.ddl.id, default: text, replaces };
      column.shardDefaults = { ...column.shardDefaults, [shardOf(this.change.rank)]: own };
    } else column.default = text;
    const error = convertDefaults(column, schema, this.cells);
    if (error) throw new Hold(this.hold(error.reason).message, error.fix, [this.change]);
  }

  private modify(definition: DdlColumn, risk: string | undefined): void {
    const { type } = definition;
    const column = this.builder.find(this.builder.nameToday(definition.name, this.change) ?? definition.name);
    const relation = column && redeclare(column, definition.declaredAs, this.change.rank);
    if (risk && !relation) this.doubt(risk, "resend");
    if (!column || column.origin === "unknown") {
      this.ensure(definition);
      return;
    }
    if (relation === "restated") return;
    const { fromDebezium, dialect } = this.change.ddl;
    // A column that takes Debezium's values as they are sent has numbers, whatever the statement calls them.
    const isEncoded =
      fromDebezium && column.origin === "inferred" && (type === "date" || type === "timestamp" || type === "boolean");
    // Oracle takes digits off an empty column only.
    if (!type || isEncoded || followModify(column, type, dialect !== "oracle") || relation) return;
    this.doubt(`it changes ${column.source} from ${column.type} to ${type}, which may be no widening`);
  }

  private rename(from: string, to: string): void {
    const column = this.builder.find(from);
    const namesake = this.builder.sourceColumns().find((other) => other.source === to && other !== column);
    const wasDropped = isDropped(this.builder.schema.log, to);
    const loadedAt =
      namesake && column && !column.lost && !wasDropped ? this.loadedBefore(namesake, column) : undefined;
    this.record({ kind: "rename", name: column?.source ?? from, to, loadedAt });
    if (!column || column.lost) {
      // The column's records are still to come, or the table was created or altered by hand after the rename.
      if (namesake && wasDropped) this.discard(namesake);
      return;
    }
    // Records that overtook this DDL made a column of the new name. They are replayed into the renamed one.
    if (namesake) this.discard(namesake, column);
    this.builder.rename(column, to);
  }

  /** Finds the rank of an initial load that has the new name already, as when the stream begins before it. Only it has those values. */
  private loadedBefore(namesake: SchemaColumn, renamed: SchemaColumn): Rank | undefined {
    if (this.table.wasFilled && namesake.id < renamed.id && namesake.origin === "table" && renamed.origin !== "table") {
      this.doubt(`the table had ${namesake.name} already when it was taken over`, "resend");
    }
    const rank = namesake.isExported ? LOWEST_RANK : namesake.firstSeen;
    return rank !== undefined && compareRanks(rank, this.change.rank) < 0 ? rank : undefined;
  }

  private drop(name: string): void {
    const column = this.builder.find(name);
    if (column && this.builder.schema.keys.includes(column.id)) throw this.hold(`it drops the key column ${name}`);
    this.record({ kind: "drop", name: column?.source ?? name });
  }

  private discard(column: SchemaColumn, successor?: SchemaColumn): void {
    const { schema } = this.builder;
    if (!successor && schema.keys.includes(column.id)) throw this.hold(`it adds the key column ${column.source} again`);
    schema.keys = schema.keys.map((id) => (id === column.id && successor ? successor.id : id));
    this.builder.remove(column);
  }

  private record(detail: EventDetail): void {
    const { rank, batch, index, ddl } = this.change;
    const event: ColumnEvent = { ...detail, rank, batch, index, ddl: ddl.id };
    const later = this.builder
      .eventsAfter(event)
      .filter((other) => occurrenceIn(shardOf(rank), other))
      .flatMap(namesIn);
    const shared = namesIn(event).find((name) => later.includes(name));
    if (shared) throw this.hold(`it arrived after a later DDL on ${shared}`);
    this.builder.schema.log = [...this.builder.schema.log, event].sort(compareOrder);
  }

  /** Says that only the source knows what the rows are after this DDL. */
  doubt(reason: string, remedy?: Remedy): void {
    if (!this.table.canBeCompared) throw this.hold(reason, remedy);
    const { id, unsupported } = this.change.ddl;
    const cause = `the stream cannot tell the result of the DDL at ${whereIs(this.change)}: ${reason}`;
    this.builder.schema.unknownResult = { ddl: id, cause, mayRemoveRows: unsupported !== undefined };
  }

  private hold(reason: string, remedy?: Remedy): Hold {
    return ddlHold(this.change, reason, remedy);
  }
}

/** Gives the points from which all changes must be replayed, if a DDL changed every row. */
export function foldsAgainFrom({ log, mode }: TableSchema, ddl: string): Ordered[] {
  return log.flatMap((event) => {
    // Without a key, a dropped column changes what each row is known by.
    const rewrites = event.kind === "drop" ? MODES[mode].hasCopies : event.kind === "rename" || event.rewrites;
    if (event.ddl !== ddl || !rewrites) return [];
    return event.kind === "rename" && event.loadedAt ? { rank: event.loadedAt, batch: 0, index: 0 } : event;
  });
}
