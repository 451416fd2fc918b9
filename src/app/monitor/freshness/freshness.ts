import { sha256 } from "../../../model/digest.js";
import type { Engine } from "../../../model/engine.js";
import { messageOf, StagemergeError } from "../../../model/errors.js";
import type { Store } from "../../../model/store.js";
import type { TableName } from "../../../model/table-name.js";
import { putJson } from "../../../storage/stores/json.js";
import { within } from "../../../storage/stores/within.js";
import { targetOf } from "../../../targets/target.js";
import type { StageContext } from "../../open-stage.js";
import { status, type TableStatus } from "../../operations/status.js";
import { OWN_SCHEMA, targetCatalogs } from "./catalogs.js";
import { COLUMNS, type FreshnessRow, rowOf, withRows } from "./rows.js";
import { SmallTable } from "./small-table.js";

/** Updates the freshness table at the end of a command. Given an engine, it also adds the table to the catalog. */
export async function publishFreshness(
  context: StageContext & { engine?: Engine },
  known?: TableStatus[],
): Promise<void> {
  const freshness = Freshness.of(context);
  await freshness?.publish(() => known ?? status(context), Date.now());
  if (context.engine) await freshness?.register(context.engine);
}

/**
 * The table that tells analysts how fresh the others are: in the lake where the worker writes that itself, else in the stage.
 * Writing it takes no engine, so a heartbeat wakes no cluster. No method fails: an error becomes a notice, once.
 */
export class Freshness {
  private table: SmallTable<FreshnessRow> | undefined;
  private id: string | undefined;
  private isRegistered = false;
  private readonly reported = new Set<string>();

  private constructor(
    private readonly context: StageContext,
    private readonly name: TableName,
  ) {}

  /** Undefined if the settings turn the freshness table off. */
  static of(context: StageContext): Freshness | undefined {
    const { settings } = context;
    const name = settings.monitor.freshness ?? (`${targetCatalogs(settings)[0]}.${OWN_SCHEMA}.freshness` as const);
    return name === "off" ? undefined : new Freshness(context, name);
  }

  /** Writes the tables' rows. A worker promises to publish again before `workerUntil`. */
  publish(read: () => Promise<TableStatus[]> | TableStatus[], checkedAt: number, workerUntil?: number): Promise<void> {
    return this.reportingErrors("written", async () => {
      await this.context.binding.check();
      const rows = (await read()).map((table) => rowOf(table, checkedAt, workerUntil));
      if (rows.length === 0) return;
      this.table ??= new SmallTable(await this.openFolder(), COLUMNS);
      this.id = await this.table.update((stored) => withRows(stored, rows));
    });
  }

  /** Adds the table to the engine's catalog, once in a stage's life. It does nothing until `publish` has written rows. */
  register(engine: Engine): Promise<void> {
    return this.reportingErrors("in the catalog", async () => {
      const { id, name, context, table } = this;
      const { identity, register } = targetOf(context.settings);
      if (!register || !table || id === undefined || this.isRegistered) return;
      const record = `freshness/registered/${sha256(`${identity} ${name}`).slice(0, 16)}.json`;
      let isOurs = true;
      if (!(await context.stage.store.get(record))) {
        isOurs = await register(engine, name, { id, location: table.location });
        await putJson(context.stage.store, record, { name });
      }
      this.isRegistered = true;
      if (!isOurs) throw new StagemergeError("config", "another table has that name, perhaps another stage's");
    });
  }

  private async openFolder(): Promise<Store> {
    const { settings, stage } = this.context;
    const lake = await targetOf(settings).openLake?.();
    return lake ? lake.filesOf(this.name).store : within(stage.store, "freshness/table");
  }

  private async reportingErrors(outcome: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.reported.delete(outcome);
    } catch (error) {
      if (this.reported.has(outcome)) return;
      this.reported.add(outcome);
      const message = `The freshness table ${this.name} is not ${outcome}: ${messageOf(error)}`;
      this.context.listen({ type: "notice", message: `${message}\n\`monitor.freshness\` takes another name, or off.` });
    }
  }
}
