import type { DdlColumn, DdlEffect } from "../../model/ddl/parse-ddl.js";
import { MODES } from "../../model/modes.js";
import { compareOrder, type Ordered } from "../../model/rank.js";
import { type Shard, shardOf, startOf } from "../../model/shards.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { DdlChange, Remedy } from "./ddl-hold.js";
import { type ColumnEvent, isDropped, type Occurrence, type SchemaColumn, type TableSchema } from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";
import { eventsOf, isAwaited, isUndone, occurrenceIn, wasThereAt } from "./shard-events.js";

type Effect<Kind extends DdlEffect["kind"]> = DdlEffect & { kind: Kind };

/** The parts of `DdlApplication` that are used here. */
interface Application {
  doubt(reason: string, remedy?: Remedy): void;
  setDefault(column: SchemaColumn, definition: DdlColumn, fill: Value, replaces: boolean): void;
}

/** Sets one shard's DDL against what the other shards of its table have had. See shard-events.ts. */
export class ShardDdl {
  private readonly schema: TableSchema;
  private readonly shard: number;

  /** The batches from `keptFrom` on have all rows of a shard that began in one of them. */
  constructor(
    private readonly change: DdlChange,
    private readonly builder: SchemaBuilder,
    private readonly application: Application,
    private readonly keptFrom: number,
  ) {
    this.schema = builder.schema;
    this.shard = shardOf(change.rank);
  }

  /** Records what concerns only this shard, and returns what is left to do to the table. */
  follow(effect: DdlEffect): DdlEffect | undefined {
    if (effect.kind === "add") return this.add(effect);
    if (effect.kind === "rename") return this.rename(effect);
    const event = effect.kind === "drop" && this.earlier("drop", effect.name)[0];
    return event ? this.join(event, false) : effect;
  }

  private add(effect: Effect<"add">): DdlEffect | undefined {
    const { schema, shard, builder, change } = this;
    const { name } = effect.column;
    const event = this.earlier("add", name).find((one) => wasThereAt(schema, one, shard) || !isUndone(schema, one));
    const column = builder.find(event ? (builder.nameToday(name, change) ?? name) : name);
    const hasValues =
      column &&
      (column.firstSeen !== undefined || column.isExported || column.origin === "table" || column.shardDefaults);
    if (!column || !(event || hasValues)) return effect;

    if (effect.risk) this.application.doubt(effect.risk, "resend");
    const fill = effect.fill ?? null;
    // An earlier version gave the first shard's default to all, and that may not be this one's.
    const hasOtherDefault = column.default !== undefined && column.default !== textOf(fill);
    const replaces = hasOtherDefault || isDropped(eventsOf(schema, change.rank), name);
    if (event) this.join(event, false);
    else {
      const rewrites = (fill !== null || replaces) && MODES[schema.mode].keyed;
      const added: ColumnEvent = { kind: "add", name: column.source as string, rewrites, ...this.occurrence(false) };
      schema.log = [...schema.log, added].sort(compareOrder);
    }
    this.application.setDefault(column, effect.column, fill, replaces);
    return { kind: "create", columns: [effect.column] };
  }

  private rename(effect: Effect<"rename">): DdlEffect | undefined {
    const { schema, change } = this;
    const event = this.earlier("rename", effect.from).find((one) => one.kind === "rename" && isSame(one.to, effect.to));
    if (!event) return effect;
    return this.join(
      event,
      !isAwaited(schema, event, this.shard) || isDropped(eventsOf(schema, change.rank), effect.to),
    );
  }

  /** The events of this kind and name that only other shards have had, oldest first. */
  private earlier(kind: ColumnEvent["kind"], name: string): ColumnEvent[] {
    return this.schema.log.filter(
      (event) => event.kind === kind && isSame(event.name, name) && !occurrenceIn(this.shard, event),
    );
  }

  private join(event: ColumnEvent, refills: boolean): undefined {
    event.others = { ...event.others, [this.shard]: this.occurrence(refills) };
  }

  private occurrence(refills: boolean): Occurrence {
    const { rank, batch, index, ddl } = this.change;
    const occurrence = { rank, batch, index, ddl: ddl.id };
    if (!refills || !MODES[this.schema.mode].keyed) return occurrence;
    const shard = this.schema.shards?.[this.shard] as Pick<Shard, "since">;
    if (shard.since >= this.keptFrom) return { ...occurrence, refillsFrom: startOf(shard) };
    this.application.doubt("it changes rows of its shard that the kept batches no longer have", "resend");
    return occurrence;
  }
}

/** The points from which all changes must be replayed, where a DDL is not the first of its kind in a combined table. */
export function refillsAfter({ log }: TableSchema, ddl: string): Ordered[] {
  return log.flatMap((event) =>
    [event, ...Object.values(event.others ?? {})].flatMap((one): Ordered[] => {
      if (one.ddl !== ddl) return [];
      if (one.refillsFrom !== undefined) return [{ rank: one.refillsFrom, batch: 0, index: 0 }];
      // Records that overtook the DDL were read as if they came before it.
      return one === event ? [] : [one];
    }),
  );
}

function textOf(fill: Value): string | undefined {
  return fill === null ? undefined : stringifyExact(fill);
}

function isSame(name: string, other: string): boolean {
  return name.toLowerCase() === other.toLowerCase();
}
