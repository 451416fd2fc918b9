import { attemptId } from "../../model/digest.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { freshnessName, pointsName } from "../../settings/own-tables.js";
import { DeltaLog } from "../../storage/delta/log.js";
import type { Lake } from "../../storage/lake/lake.js";
import { openLake } from "../../storage/lake/open-lake.js";
import { placeAt, SparkCatalog } from "../../targets/spark/register.js";
import { targetOf } from "../../targets/target.js";
import { freshnessInStage, openFreshness } from "../health/freshness/place.js";
import type { StageContext } from "../open-stage.js";
import { openPoints } from "../points/points-table.js";
import { Registrations } from "./registrations.js";

export interface RegisterResult {
  /** The tables that the cluster was asked about, and that now have their names. */
  registered: TableName[];
  /** Why the others have not. */
  errors: StagemergeError[];
}

/**
 * Gives the tables that are written without Spark their names in Spark's catalog. An entry holds only a location, and
 * Spark reads all else from the Delta log. So the cluster is asked only when a table is new, dropped or moved.
 */
export class Catalog {
  private readonly registrations: Registrations;
  private readonly cluster: string;
  /** A refusal would come again, so it wakes the cluster once in a process. */
  private readonly refused = new Set<TableName>();
  private opened: Promise<SparkCatalog> | undefined;
  private lake: Promise<Lake> | undefined;

  /** The settings must have `engine.url`. */
  constructor(private readonly context: StageContext) {
    this.registrations = new Registrations(context.stage.store);
    this.cluster = targetOf(context.settings, "spark").identity;
  }

  /** Tells the cluster what it does not know yet, or with `again` checks every name. It throws if the cluster is down. */
  async update({ again = false } = {}): Promise<RegisterResult> {
    await this.context.binding.check();
    const [folders, known] = await Promise.all([this.folders(), this.registrations.all()]);
    const result: RegisterResult = { registered: [], errors: [] };
    for (const table of new Set([...folders.keys(), ...(Object.keys(known) as TableName[])])) {
      const [folder, last] = [folders.get(table), known[table]];
      const isKnown = folder && last?.cluster === this.cluster && last.place === placeAt(folder.locate(""));
      if (this.refused.has(table) || (isKnown && last.state !== "stale" && !again)) continue;
      try {
        if (folder && (await this.register(table, folder))) result.registered.push(table);
        else if (last?.state === "stale") await this.unregister(table);
      } catch (error) {
        if (!isKind(error, "engine", "config")) throw error;
        this.refused.add(table);
        result.errors.push(error);
      }
    }
    return result;
  }

  /** Makes the name lead to the Delta table in `folder`, unless another table has it. False if the folder has none. */
  async register(table: TableName, folder: Store): Promise<boolean> {
    const id = (await new DeltaLog(folder).latest())?.metadata.id;
    if (id === undefined) return false;
    const { cluster, context } = this;
    const location = folder.locate("");
    const place = placeAt(location);
    if (location.startsWith("file:") && targetOf(context.settings, "spark").needsBucket) {
      throw new StagemergeError("config", `An AIDP cluster cannot read ${table} on this machine's disk`, {
        fix: "Take the lake to a bucket with `stagemerge move --lake URL`.",
      });
    }
    const spark = await this.spark();
    const entry = await spark.entryOf(table);
    if (entry && entry.place !== place) {
      const former = await this.formerPlaceOf(table);
      // Spark puts every managed table of one name in the same place.
      const isOurs =
        former !== undefined &&
        entry.place === former &&
        (entry.isExternal || (await spark.engine.describe(table))?.id === id);
      if (!isOurs) {
        await this.registrations.set(table, { cluster, place, state: "taken" });
        throw new StagemergeError("config", `${table} is not in the catalog: another table has that name`, {
          fix: "Drop or rename that table on Spark, and run `stagemerge register`.",
        });
      }
      await (entry.isExternal ? spark.remove(table) : this.setAside(table));
    }
    if (entry?.place !== place) await spark.add(table, { id, location });
    await this.registrations.set(table, { cluster, place, state: "registered" });
    return true;
  }

  /** Frees a name that leads to the table's folder in the lake, if that has no table. Any other name is left alone. */
  async unregister(table: TableName): Promise<void> {
    const folder = await this.inLake(table);
    if (!(await this.leadsToLake(table)) || (await new DeltaLog(folder).latest())) return;
    const spark = await this.spark();
    const entry = await spark.entryOf(table);
    if (entry?.isExternal && entry.place === placeAt(folder.locate(""))) await spark.remove(table);
    await this.registrations.set(table, undefined);
  }

  /** Follows an engine's drop, which leaves either the name or, on Spark, the files in the lake. `update` frees the name. */
  async afterDrop(table: TableName): Promise<void> {
    if (!(await this.leadsToLake(table))) return;
    await this.markStale(table, placeAt((await this.inLake(table)).locate("")));
    await (await this.lake)?.remove(table);
  }

  /** Records that the name may still lead to `place`, which the table is about to leave. */
  markStale(table: TableName, place: string): Promise<void> {
    return this.registrations.set(table, { cluster: this.cluster, place, state: "stale" });
  }

  /** Whether the name has been given to the table's folder in the lake. */
  async leadsToLake(table: TableName): Promise<boolean> {
    const last = (await this.registrations.all())[table];
    return (
      last !== undefined && last.state !== "taken" && last.place === placeAt((await this.inLake(table)).locate(""))
    );
  }

  async inLake(table: TableName): Promise<Store> {
    this.lake ??= openLake(this.context.settings);
    return (await this.lake).filesOf(table).store;
  }

  spark(): Promise<SparkCatalog> {
    const { settings, stage } = this.context;
    this.opened ??= targetOf(settings, "spark")
      .open(stage.store)
      .then((engine) => new SparkCatalog(engine, settings.engine?.s3Scheme));
    return this.opened;
  }

  /** Ends its sessions. A later call opens new ones. */
  async close(): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    await (await opened?.catch(() => undefined))?.engine.close();
  }

  /** The folder of each table that needs a name. */
  private async folders(): Promise<Map<TableName, Store>> {
    const { settings, stage, binding } = this.context;
    const folders = new Map<TableName, Store>();
    for (const table of Object.keys((await stage.newest()).heads) as TableName[])
      if (binding.engineOf(table) === "embedded") folders.set(table, await this.inLake(table));
    const freshness = freshnessName(settings);
    if (freshness) folders.set(freshness, await openFreshness(this.context, freshness));
    const points = stage.known.stream?.milestones.length ? pointsName(settings) : undefined;
    if (points) folders.set(points, await openPoints(this.context, points));
    return folders;
  }

  /** Earlier versions kept the freshness table in the stage, and recorded no place for it. */
  private async formerPlaceOf(table: TableName): Promise<string | undefined> {
    const { settings, stage } = this.context;
    const last = (await this.registrations.all())[table];
    if (last) return last.place;
    return table === freshnessName(settings) ? placeAt(freshnessInStage(stage.store).locate("")) : undefined;
  }

  /** Dropping a managed table would delete its files, which are the originals of a move. */
  private async setAside(table: TableName): Promise<void> {
    const name: TableName = `${table}__moved_${attemptId().slice(0, 6)}`;
    await (await this.spark()).rename(table, name);
    const message = `Spark's original of ${table} is kept as ${name}. DROP TABLE deletes it, once you no longer need it`;
    this.context.listen({ type: "notice", message });
  }
}
