import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { type BindingRecord, beingMoved, engineAt, homeIn } from "../../pipeline/stage/binding.js";
import { type Seal, Seals, sealedError } from "../../pipeline/stage/seal.js";
import { placeOf } from "../../storage/delta/paths.js";
import { openLake } from "../../storage/lake/open-lake.js";
import { deleteAll, listed } from "../../storage/stores/bulk.js";
import { copyObjects } from "../../storage/stores/copy.js";
import { openStore } from "../../storage/stores/open-store.js";
import { retryingStore } from "../../storage/stores/retrying-store.js";
import { targetOf } from "../../targets/target.js";
import { Catalog } from "../catalog/catalog.js";
import { updateCatalog } from "../catalog/catalog-keeper.js";
import { publishFreshness } from "../health/freshness/freshness.js";
import { openStage, type StageContext } from "../open-stage.js";
import { copyTable, refuseOtherContent } from "./copy-table.js";
import type { MoveResult } from "./move-table.js";
import { stopMerges } from "./stop-merges.js";

/** New values for `stage.url` and `lake`. A relative path starts from the settings file, as it does there. */
export interface Places {
  stage?: string;
  lake?: string;
}

/** The new stage gets its own binding and workers, and the freshness table is written anew. */
const NOT_COPIED = /^(binding|freshness|workers)\//;

/** Copies the stage, the lake or both, and closes the old places to the settings that name them. It deletes no original. */
export async function movePipeline(old: StageContext, places: Places): Promise<MoveResult> {
  const { settings, listen, withRetry } = old;
  const { stage = settings.stage.url, lake = settings.lake } = places;
  const next = await openStage({ ...settings, lake, stage: { ...settings.stage, url: stage } }, listen, withRetry);
  const [oldLake, newLake] = [await openStore(settings.lake, settings), await openStore(lake, settings)];
  const moves = { stage: isElsewhere(old.stage.store, next.stage.store), lake: isElsewhere(oldLake, newLake) };
  if (!moves.stage && !moves.lake) {
    throw new StagemergeError("config", "The settings already name these places", {
      fix: "Run the move with the settings as they were, and change them afterwards.",
    });
  }
  const tables = await new PipelineMove(old, next, moves).run();
  await publishFreshness(next);
  await updateCatalog(next);
  const changes = [moves.stage && `Set \`stage.url\` to ${stage}`, moves.lake && `Set \`lake\` to ${lake}`];
  return { tables, changes: changes.filter((change) => change !== false) };
}

function isElsewhere(from: Store, to: Store): boolean {
  const [a, b] = [from, to].map((store) => store.locate("").replace(/\/*$/, "/")) as [string, string];
  if (a === b || !b.startsWith(a)) return a !== b;
  throw new StagemergeError("config", `${placeOf(to, "")} lies inside ${placeOf(from, "")}`, {
    fix: "Choose a place outside the one that is moved.",
  });
}

/**
 * Stops the merges, seals the stage, copies, and then opens the new place with one write to its binding. An error before
 * that write opens the old place again. After a crash both stay closed until the move is repeated.
 */
class PipelineMove {
  private readonly seals: Seals;

  constructor(
    private readonly old: StageContext,
    private readonly next: StageContext,
    private readonly moves: { stage: boolean; lake: boolean },
  ) {
    this.seals = new Seals(old.stage.store);
  }

  async run(): Promise<TableName[]> {
    const { old, next, moves } = this;
    let seal = await this.seals.find();
    if (seal && JSON.stringify(seal.movedTo) !== JSON.stringify(this.movedTo)) throw sealedError(seal);
    const record = await old.binding.current();
    if (!record) {
      throw new StagemergeError("config", `Nothing has been merged from ${placeOf(old.stage.store, "")}`, {
        fix: "Run the move with the settings as they were, and change them afterwards.",
      });
    }
    if (Array.isArray(record.moving)) throw beingMoved(record.moving);
    const tablesNow = async (): Promise<TableName[]> => Object.keys((await old.stage.newest()).heads) as TableName[];
    const tables = (seal?.tables as TableName[] | undefined) ?? (await tablesNow());
    if (await this.hasArrived(record, seal, tables)) return tables;
    if (!seal) await this.checkAll(record, tables);
    // A name can follow its table only if the stage has recorded where it leads now.
    if (!record.moving) await updateCatalog(old);

    const moved = this.withNewLake({ ...record, moving: undefined });
    try {
      if (moves.stage) await next.binding.update(() => ({ ...moved, moving: "all" }));
      const marked = await old.binding.update((known) => ({ ...known, moving: "all" }));
      if (!seal) await stopMerges(old, marked, await tablesNow());
      const all = seal ? tables : await tablesNow();
      while (moves.stage && !seal)
        seal = await this.seals.put({
          number: (await old.stage.newest()).number + 1,
          movedTo: this.movedTo,
          tables: all,
        });
      // A table that is ahead of its stage is taken over as it is, so the stage goes first.
      if (seal) await this.copyStage(seal);
      for (const [table, from, to] of await this.foldersOf(marked, all)) await copyTable(table, from, to);
    } catch (error) {
      if (seal) await this.seals.remove(seal);
      await old.binding.update((known) => ({ ...known, moving: undefined }));
      throw error;
    }
    const final = await old.binding.current();
    await next.binding.update(() => this.withNewLake({ ...(final ?? record), moving: undefined }));
    return tables;
  }

  private get movedTo(): Seal["movedTo"] {
    const { stage, lake } = this.next.settings;
    return { stage: stage.url, lake: this.moves.lake ? lake : undefined };
  }

  /** Whether an earlier run has finished this move. It fails if the new stage holds anything but such a run's work. */
  private async hasArrived(record: BindingRecord, seal: Seal | undefined, tables: TableName[]): Promise<boolean> {
    const { next, moves } = this;
    const lake = targetOf(next.settings, "embedded").identity;
    if (!moves.stage) return !record.moving && tables.some((table) => homeIn(record, table) === lake);
    const there = await next.binding.current();
    // The new stage may have gone on, and be in the middle of a later move.
    if (there?.id === record.id && seal && (await next.stage.manifests.newestNumber()) >= seal.number) return true;
    if (there?.id === record.id && there.moving === "all" && !(await new Seals(next.stage.store).find())) return false;
    if (there?.id === record.id && seal) return true;
    for await (const _ of next.stage.store.list("")) {
      throw new StagemergeError("config", `${placeOf(next.stage.store, "")} is not empty`, {
        fix: "Give the stage a folder or a prefix that holds nothing.",
      });
    }
    return false;
  }

  private async checkAll(record: BindingRecord, tables: TableName[]): Promise<void> {
    const { old, next, moves } = this;
    await old.binding.read();
    await old.binding.checkHomes(record);
    for (const table of tables.filter((name) => engineAt(homeIn(record, name)) === "spark")) {
      if (moves.lake && (await new Catalog(old).leadsToLake(table))) {
        throw new StagemergeError("config", `Spark merges into ${table} where it lies in the lake`, {
          fix: `Run \`stagemerge move ${table} --to embedded\` first. It can go back to Spark afterwards, and neither copies a file.`,
        });
      }
      if (moves.stage && (await new TableLog(old.stage.store, table).done.newest())?.state.schema.landing) {
        throw new StagemergeError("config", `Spark reads the landing table ${table} where it lies in the stage`, {
          fix: `Move only the lake, or begin a new stage at ${next.settings.stage.url} with another \`target\` for that table.`,
        });
      }
    }
    for (const [table, from, to] of await this.foldersOf(record, tables)) await refuseOtherContent(table, from, to);
  }

  private async foldersOf(record: BindingRecord, tables: TableName[]): Promise<[TableName, Store, Store][]> {
    const { old, next, moves } = this;
    if (!moves.lake) return [];
    const [from, to] = [await openLake(old.settings), await openLake(next.settings)];
    const patient = (store: Store): Store => retryingStore(store, old.withRetry);
    return tables
      .filter((table) => engineAt(homeIn(record, table)) === "embedded")
      .map((table) => [table, patient(from.filesOf(table).store), patient(to.filesOf(table).store)]);
  }

  /** It goes over the stage until that stands still, since a worker that is stopping may still write or remove files. */
  private async copyStage(seal: Seal): Promise<void> {
    const [from, to] = [this.old.stage.store, this.next.stage.store];
    const isCopied = (path: string): boolean => !NOT_COPIED.test(path) && path !== this.seals.pathOf(seal);
    const copied = new Set<string>();
    for (;;) {
      const objects = (await listed(from.listObjects(""))).filter(({ path }) => isCopied(path));
      const fresh = objects.filter(({ path }) => !copied.has(path));
      await copyObjects(from, to, fresh);
      for (const { path } of fresh) copied.add(path);
      if (fresh.length > 0) continue;
      // An earlier attempt may have copied what is gone by now, such as the mark of a pause.
      const paths = new Set(objects.map(({ path }) => path));
      const roots = new Set(objects.map(({ path }) => path.split("/")[0]));
      const isStale = (path: string): boolean => roots.has(path.split("/")[0]) && !paths.has(path);
      return deleteAll(to, (await listed(to.list(""))).filter(isStale));
    }
  }

  /** A local lake is named from its stage, so its name changes with either. */
  private withNewLake({ target, tables = {}, ...rest }: BindingRecord): BindingRecord {
    const lake = targetOf(this.next.settings, "embedded").identity;
    const renamed = (home: string): string => (engineAt(home) === "embedded" ? lake : home);
    const homes = Object.entries(tables).map(([table, home]) => [table, renamed(home)]);
    return { ...rest, target: renamed(target), tables: Object.fromEntries(homes) };
  }
}
