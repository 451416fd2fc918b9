import type { TableInfo } from "../../model/engine.js";
import type { EngineName } from "../../model/engines.js";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { logAction } from "../../pipeline/commit/audit-log.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { type BindingRecord, beingMoved, homeIn, withHome } from "../../pipeline/stage/binding.js";
import { withSettingsAdvice } from "../../settings/settings-advice.js";
import { assertReadable, assertWritable } from "../../storage/delta/features.js";
import { DeltaLog } from "../../storage/delta/log.js";
import type { LogState } from "../../storage/delta/log-state.js";
import { placeOf } from "../../storage/delta/paths.js";
import { openStore } from "../../storage/stores/open-store.js";
import { retryingStore } from "../../storage/stores/retrying-store.js";
import { placeAt } from "../../targets/spark/register.js";
import { targetOf } from "../../targets/target.js";
import { Catalog } from "../catalog/catalog.js";
import type { StageContext } from "../open-stage.js";
import { copyTable, whyNotCopy } from "./copy-table.js";
import { stopMerges } from "./stop-merges.js";

export interface MoveResult {
  /** The tables that are now in the new place. */
  tables: TableName[];
  /** What must change in the settings before the merges go on. */
  changes: string[];
}

/**
 * Moves a table to the other engine, with the tables that keep its replaced rows. Without a table, it moves all that the
 * settings give to that engine.
 */
export async function moveTables(context: StageContext, to: EngineName, table?: TableName): Promise<MoveResult> {
  const { settings, stage, binding } = context;
  const catalog = new Catalog(context);
  await binding.read();
  const { heads } = await stage.newest();
  const record = await binding.current();
  const isAway = (name: TableName): boolean =>
    record !== undefined &&
    (homeIn(record, name) !== targetOf(settings, to).identity || !!record.moving?.includes(name));
  const tables = (Object.keys(heads) as TableName[]).filter((name) =>
    table ? name === table || name.startsWith(`${table}__replaced_`) : binding.engineOf(name) === to && isAway(name),
  );
  try {
    for (const name of tables) await new TableMove(context, catalog, name, to).run();
  } finally {
    await catalog.close();
  }
  const source = table && heads[table]?.source;
  if (!source || binding.engineOf(table) === to) return { tables, changes: [] };
  return { tables, changes: [withSettingsAdvice(`Set \`engine: ${to}\` for ${table}.`, settings, source)] };
}

/** One write to the binding decides the move. All before it can be repeated, and so can all after it. */
class TableMove {
  constructor(
    private readonly context: StageContext,
    private readonly catalog: Catalog,
    private readonly table: TableName,
    private readonly to: EngineName,
  ) {}

  async run(): Promise<void> {
    const { context, catalog, table, to } = this;
    const { settings, stage, binding } = context;
    const destination = targetOf(settings, to).identity;
    const record = await binding.update((known) => withMark(known, table, homeIn(known, table) !== destination));
    if (homeIn(record, table) !== destination) {
      try {
        await this.transfer(record);
      } catch (error) {
        await binding.update((known) => withMark(known, table, false));
        throw error;
      }
      await binding.update((known) => withHome(withMark(known, table, false), table, destination));
      await logAction(stage.store, table, "move", `To ${destination}`);
    }
    if (to === "spark") return;
    await catalog.register(table, await catalog.inLake(table)).catch((error: unknown) => {
      const message = `${table} is moved, but its name on Spark does not lead to it yet: ${messageOf(error)}`;
      context.listen({ type: "notice", message: `${message}\n\`stagemerge register\` tries again.` });
    });
  }

  private async transfer(record: BindingRecord): Promise<void> {
    const { context, table, to } = this;
    const log = new TableLog(context.stage.store, table);
    if (!(await log.hasBegun())) return;
    const [home, origin] = [homeIn(record, table), targetOf(context.settings, to === "spark" ? "embedded" : "spark")];
    if (home !== origin.identity) {
      throw new StagemergeError("config", `${table} is in ${home}, but the settings name ${origin.identity}`, {
        fix: "Correct `engine.url` or `lake`. If the same tables are now reached this way, run `stagemerge rebind`.",
      });
    }
    if ((await log.done.newest())?.state.schema.landing) {
      throw new StagemergeError("config", `${table} is a landing table, whose files are part of the stage`, {
        fix: "Leave it on its engine, or give its source another `target` together with the other `engine`.",
      });
    }
    await stopMerges(context, record, [table]);
    await context.withRetry(() => (to === "spark" ? this.handToSpark() : this.takeFromSpark()));
  }

  /** Spark merges into the files where they are, as an external table. */
  private async handToSpark(): Promise<void> {
    const { catalog, table } = this;
    const folder = await catalog.inLake(table);
    const spark = await catalog.spark();
    if (!(await catalog.register(table, folder))) {
      await catalog.unregister(table);
      if (await spark.entryOf(table)) throw this.refusal("another table has that name on Spark", "Drop or rename it.");
      return;
    }
    const seen = await spark.engine.describe(table);
    const problem = seen ? await whyNotCopy(folder, seen) : "is not in the catalog";
    if (problem) throw this.refusal(`the table that Spark reads ${problem}`, "Run the command again.");
  }

  private async takeFromSpark(): Promise<void> {
    const { catalog, table } = this;
    const [spark, folder] = [await catalog.spark(), await catalog.inLake(table)];
    const [entry, info] = [await spark.entryOf(table), await spark.engine.describe(table)];
    if (!info || entry?.place === undefined) {
      if (!(await new DeltaLog(folder).latest())) return;
      throw this.refusal(`Spark has no such table, and ${placeOf(folder, "")} holds one`, "Move that folder away.");
    }
    const isInLake = entry.place === placeAt(folder.locate(""));
    if (isInLake && !entry.isExternal) {
      const fix = "Choose a `lake` outside Spark's warehouse.";
      throw this.refusal("Spark manages its folder in the lake, and a DROP TABLE would delete it", fix);
    }
    const original = isInLake ? undefined : await this.openOriginal(entry.place, info);
    if (original) {
      this.refuseUnwritable(original.state);
      await copyTable(table, original.store, folder);
    }
    // Spark is asked again, since a table that cannot be reached from here may have been copied by hand.
    const problem = await whyNotCopy(folder, (await spark.engine.describe(table)) ?? info);
    if (problem) {
      throw this.refusal(
        `${original ? "" : `its files in ${entry.place} cannot be read from here, and `}what is in ${placeOf(folder, "")} ${problem}`,
        `Stop the workers. Copy all of ${entry.place}, with its _delta_log, to that folder, and run the command again.`,
      );
    }
    this.refuseUnwritable((await new DeltaLog(folder).latest()) as LogState);
    if (!isInLake) await catalog.markStale(table, entry.place);
  }

  /** Undefined if this machine cannot read that place, or finds another table there. */
  private async openOriginal(place: string, { id }: TableInfo): Promise<{ store: Store; state: LogState } | undefined> {
    const { settings, withRetry, listen } = this.context;
    try {
      const store = await openStore(place, settings);
      const state = await new DeltaLog(store).latest();
      return state?.metadata.id === id ? { store: retryingStore(store, withRetry), state } : undefined;
    } catch (error) {
      if (!(error instanceof StagemergeError)) throw error;
      listen({ type: "notice", message: error.message });
      return undefined;
    }
  }

  private refuseUnwritable(state: LogState): void {
    try {
      assertReadable(state);
      assertWritable(state);
    } catch (error) {
      throw this.refusal(messageOf(error), "Leave it on Spark, with `engine: spark` in its `map` entry.");
    }
  }

  private refusal(cause: string, fix: string): StagemergeError {
    return new StagemergeError("config", `${this.table} is not moved: ${cause}`, { fix });
  }
}

function withMark(record: BindingRecord, table: TableName, isMoving: boolean): BindingRecord {
  if (record.moving === "all") throw beingMoved(record.moving);
  const moving = [...(record.moving ?? []).filter((other) => other !== table), ...(isMoving ? [table] : [])];
  return { ...record, moving: moving.length > 0 ? moving : undefined };
}
