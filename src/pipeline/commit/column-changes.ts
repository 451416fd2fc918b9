import { bareColumn } from "../../model/column.js";
import type { PartFill, RewrittenColumn, TableInfo } from "../../model/engine.js";
import { MODES } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import { convertsExactly } from "../../model/types/widening.js";
import { defaultsSince } from "../schema/defaults.js";
import { type SchemaColumn, storedColumns, type TableSchema } from "../schema/schema.js";
import { shardColumn } from "../schema/shard-column.js";
import { hasUnit, isTime } from "../schema/stated-types.js";
import { keepingFeed, vacatedIn } from "./keep-feed.js";
import type { Reshape } from "./plan.js";

/** The columns whose new type the engine cannot reach from their stored values. They are filled from the batches. */
export function columnsToRefill(
  before: TableSchema,
  after: TableSchema,
): { old: SchemaColumn; column: SchemaColumn }[] {
  return storedColumns(after).flatMap((column) => {
    const old = storedColumns(before).find(({ id }) => id === column.id);
    if (!old || old.origin === "unknown" || convertsExactly(old.type, column.type, old.digits)) return [];
    // An engine gives a date its midnight in UTC.
    return old.type === "date" && column.type === "timestamp" && after.timeZone === "UTC" ? [] : [{ old, column }];
  });
}

/** The columns whose stored values the records would no longer give: `1.5` for the text `1.50`, or a time in another zone or unit. */
export function staleColumns(before: TableSchema, after: TableSchema): SchemaColumn[] {
  const zoneMoved = before.timeZone !== undefined && before.timeZone !== after.timeZone;
  return storedColumns(after).filter((column) => {
    const { id, type, source, stated, reading } = column;
    const old = source === undefined ? undefined : before.columns.find((other) => other.id === id);
    if (!old) return false;
    const isCounted = old.origin !== "unknown" && stated?.some((one) => isTime(one) && one.scale);
    if (isCounted && (hasUnit(column) ? old.reading !== reading : before.timeDigits !== after.timeDigits)) return true;
    return type === "timestamp" ? zoneMoved : type === "string" && old.type !== type && old.isRespelled === true;
  });
}

/** The action that takes a table from the schema `before` to `after`; undefined if none is needed. */
export function reshapeFor(table: TableInfo | undefined, before: TableSchema, after: TableSchema): Reshape | undefined {
  const oldColumns = new Map(storedColumns(before).map((column) => [column.id, column]));
  const isOwn = (column: SchemaColumn): number => Number(column.source === undefined);
  const added = storedColumns(after)
    .filter(({ id }) => !table || !oldColumns.has(id))
    .sort((a, b) => isOwn(a) - isOwn(b));
  if (!table) return { kind: "create", columns: added.map(bareColumn) };

  const refilled = columnsToRefill(before, after).map(({ column }) => column);
  const vacated = vacatedIn(table, before);
  const inUse = table.columns.filter(({ name }) => !vacated.includes(name));
  const withDefaults = shardDefaultsIn(before, after);
  const filled = (column: SchemaColumn): RewrittenColumn =>
    withDefaults({ ...bareColumn(column), fill: column.fill ?? null }, undefined, column);
  const kept = inUse.flatMap(({ name, type }): RewrittenColumn[] => {
    const old = [...oldColumns.values()].find((column) => column.name === name);
    if (!old) return [{ name, type, from: name }];
    const column = after.columns.find(({ id }) => id === old.id);
    if (!column) return [];
    const emptied = refilled.includes(column) || (old.origin === "unknown" && old.type !== column.type);
    return [emptied ? filled(column) : withDefaults({ ...bareColumn(column), from: name }, old, column)];
  });

  const unchanged = inUse.every(({ name, type }, index) => kept[index]?.name === name && kept[index].type === type);
  const columns = [...kept, ...added.map(filled)];
  const fillsAdded = added.some(({ name, fill }) => fill !== undefined || findByName(vacated, name, String));
  if (!unchanged || fillsAdded || columns.some(({ partFills }) => partFills)) {
    if (after.beganAt === before.beganAt)
      return { kind: "rewrite", columns: (table.hasChangeFeed && keepingFeed(table, columns, vacated)) || columns };
    // A table that begins afresh has stagemerge's own columns last, like a new one.
    const isOwnName = ({ name }: RewrittenColumn): number => Number(name in MODES[after.mode].ownColumns);
    return { kind: "rewrite", columns: columns.sort((a, b) => isOwnName(a) - isOwnName(b)) };
  }
  return added.length > 0 ? { kind: "add-columns", columns: added.map(bareColumn) } : undefined;
}

/** Makes a function that adds to a rewritten column the defaults which shards have given it since it was as in `old`. */
function shardDefaultsIn(
  before: TableSchema,
  after: TableSchema,
): (rewritten: RewrittenColumn, old: SchemaColumn | undefined, column: SchemaColumn) => RewrittenColumn {
  const by = shardColumn(before);
  return (rewritten, old, column) => {
    const fills = [...defaultsSince(old, column)].flatMap(([shard, { fill = null, replaces }]): PartFill[] => {
      if (by && !by.lost)
        return [{ fill, replaces, where: { column: by.name, is: after.shards?.[shard]?.name as string } }];
      // The table is only now being combined, so all its rows are of the first shard.
      return shard === 0 ? [{ fill, replaces }] : [];
    });
    return fills.length > 0 ? { ...rewritten, partFills: fills } : rewritten;
  };
}
