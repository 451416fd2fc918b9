import type { SourceType } from "../../model/change.js";
import type { ColumnType } from "../../model/column.js";
import { isKind } from "../../model/errors.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { capacityOf, convertsExactly } from "../../model/types/widening.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import { ImageShaper } from "../../pipeline/stage/shaping/image-shaper.js";
import type { Route } from "../../settings/map/table-map.js";
import { describeColumns } from "../../targets/target.js";
import { obstaclesTo } from "../initial-load/obstacles.js";
import { shapedColumns } from "../initial-load/shaped-rows.js";
import { TargetTable } from "../verify/target-table.js";
import type { SeenColumn, SeenTable } from "./sample.js";

export interface TargetPreview {
  table: TableName;
  /** What would hold the table, rewrite it or make it wrong. */
  conflicts: string[];
  /** The statement that would create or alter the table; undefined if the table needs no change. */
  ddl: string | undefined;
}

/** What the first merge would do to each target. It changes nothing. */
export async function previewTargets(context: MergeContext, tables: SeenTable[]): Promise<TargetPreview[]> {
  // Routing depends on the targets in the newest manifest, so that is read first.
  await context.stage.newest();
  const mapped = tables.flatMap((source) => context.map.routes(source.table).map((route) => ({ source, route })));
  const previews: TargetPreview[] = [];
  for (const { source, route } of mapped) {
    const rivals = mapped
      .filter((other) => other.route.target === route.target && !(route.rule.combine && other.route.rule.combine))
      .map((other) => other.source.table);
    const preview = await previewOf(context, source, route, rivals).catch((error: unknown) => {
      if (!isKind(error, "held")) throw error;
      return { table: route.target, conflicts: [`${error.message}. ${error.fix}`], ddl: undefined };
    });
    previews.push(preview);
  }
  return previews;
}

async function previewOf(
  context: MergeContext,
  whole: SeenTable,
  route: Route,
  rivals: SourceTable[],
): Promise<TargetPreview> {
  const source = { ...whole, columns: stagedColumns(context, whole, route) };
  const target = await TargetTable.open(context, source.table, route);
  const conflicts = obstaclesTo(source, target, rivals, context.settings.format).map(
    ({ message, fix }) => `${message}. ${fix}`,
  );
  const planned = target.plannedFor(source.columns.map(({ name, type, seen }) => ({ name, type: type ?? seen?.type })));
  const { info } = target;
  if (!info)
    return {
      table: target.name,
      conflicts,
      ddl: describeColumns(context.settings, target.name, planned, false, context.binding.engineOf(target.name)),
    };

  conflicts.push(
    ...source.columns.flatMap((column) => typeConflict(column, target) ?? []),
    ...(await keyConflicts(source, target)),
  );
  const added = planned.filter(({ name }) => !info.columns.some((column) => column.name === name));
  const ddl = added.length > 0 ? describeColumns(context.settings, target.name, added, true) : undefined;
  return { table: target.name, conflicts, ddl };
}

/** Without the excluded columns, with the computed ones, and with the masked ones as text. */
function stagedColumns({ settings }: MergeContext, { columns }: SeenTable, route: Route): SeenColumn[] {
  const types = columns.flatMap(({ name, type, seen }): [string, SourceType][] => {
    const known = type ?? seen?.type;
    return known ? [[name, known]] : [];
  });
  // No value is masked here, so no key is needed or made.
  const shaper = new ImageShaper(route, settings, Buffer.alloc(0), () => undefined);
  return shapedColumns(shaper, columns, { types });
}

function typeConflict({ name, type, seen }: SeenColumn, target: TargetTable): string | undefined {
  const stored = target.stored(name);
  if (!stored || stored.origin === "unknown") return undefined;
  const planned = target.planned(name);
  if (planned.type !== stored.type) {
    const effect = convertsExactly(stored.type, planned.type) ? "would rewrite the table" : "would hold the table";
    return `${stored.name} is ${stored.type}, and declaring it ${planned.type} ${effect}. Take it out of \`types\` to keep it as it is.`;
  }
  const sent = type ?? (seen && likelyType(seen));
  if (!sent || planned.origin === "declared" || stored.origin === "inferred" || holdsAll(stored.type, sent))
    return undefined;
  return `${stored.name} is ${stored.type}, and ${sent} at the source. A value that does not fit would hold the table; widen the column, or declare its type to accept that.`;
}

function likelyType({ type, onlyTimes }: NonNullable<SeenColumn["seen"]>): SourceType | undefined {
  if (capacityOf(type)) return "number";
  // In a record, text may be a date, a binary value or a number too.
  return onlyTimes || type === "string" ? undefined : type;
}

function holdsAll(stored: ColumnType, sent: SourceType): boolean {
  if (stored === "string" || ["float double", "date timestamp"].includes(`${sent} ${stored}`)) return true;
  return sent === "number" ? capacityOf(stored) !== undefined : convertsExactly(sent, stored);
}

async function keyConflicts(source: SeenTable, target: TargetTable): Promise<string[]> {
  const keys = target.keysFor(source);
  const missing = keys.filter((key) => !target.stored(key));
  if (missing.length > 0)
    return [
      `It lacks the key column ${missing.join(", ")}, so no change would find its row. Use \`renameColumns\` or other \`keys\`.`,
    ];
  const conflicts: string[] = [];
  if (keys.length === 0) return conflicts;
  const columns = keys.map((name) => target.stored(name) as SchemaColumn);
  for await (const [count, ...key] of target.liveRows.duplicateKeys(columns)) {
    const shown = keys.map((name, index) => `${name} = ${key[index] ?? "NULL"}`).join(", ");
    conflicts.push(`${count} rows have the key ${shown}. Remove the duplicates, or choose other \`keys\`.`);
  }
  return conflicts;
}
