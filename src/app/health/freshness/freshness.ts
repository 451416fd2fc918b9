import { allEnded } from "../../../model/all-ended.js";
import type { Engines } from "../../../model/engines.js";
import { messageOf } from "../../../model/errors.js";
import type { TableName } from "../../../model/table-name.js";
import { freshnessName } from "../../../settings/own-tables.js";
import { SmallTable } from "../../../storage/delta/small-table.js";
import { updateCatalog } from "../../catalog/catalog-keeper.js";
import type { StageContext } from "../../open-stage.js";
import type { TableStatus } from "../../operations/status.js";
import { tryToPublishPoints } from "../../points/publish.js";
import type { Health } from "../health.js";
import { readReportedHealth } from "../read-health.js";
import { openFreshness, stageMark } from "./place.js";
import { COLUMNS, type FreshnessRow, rowsOf, withRows } from "./rows.js";

/** A process that runs many commands on one stage reads the table's log only once. */
const openTables = new WeakMap<StageContext["stage"], SmallTable<FreshnessRow>>();

/** Updates the freshness table and the points at the end of a command. One that uses the engines updates the catalog too. */
export async function publishFreshness(
  context: StageContext & { engine?: Engines },
  known?: Promise<TableStatus[]>,
): Promise<void> {
  const freshness = Freshness.of(context)?.publish(() => readReportedHealth(context, known), Date.now());
  await allEnded([freshness, tryToPublishPoints(context)]);
  if (context.engine) await updateCatalog(context);
}

/** The table that tells analysts how fresh the others are. Writing it takes no engine, so a heartbeat wakes no cluster. */
export class Freshness {
  private isFailing = false;

  private constructor(
    private readonly context: StageContext,
    private readonly name: TableName,
  ) {}

  /** Undefined if the settings turn the freshness table off. */
  static of(context: StageContext): Freshness | undefined {
    const name = freshnessName(context.settings);
    return name && new Freshness(context, name);
  }

  /** Writes the tables' rows. An error becomes a notice, once. */
  async publish(read: () => Promise<Health> | Health, checkedAt: number): Promise<void> {
    try {
      await this.context.binding.check();
      const rows = rowsOf(await read(), checkedAt, stageMark(this.context));
      if (rows.length === 0) return;
      const { stage } = this.context;
      const table = openTables.get(stage) ?? new SmallTable(await openFreshness(this.context, this.name), COLUMNS);
      openTables.set(stage, table);
      await table.update((stored) => withRows(stored, rows));
      this.isFailing = false;
    } catch (error) {
      if (this.isFailing) return;
      this.isFailing = true;
      const message = `The freshness table ${this.name} is not written: ${messageOf(error)}`;
      this.context.listen({ type: "notice", message: `${message}\n\`monitor.freshness\` takes another name, or off.` });
    }
  }
}
