import { allEnded } from "../../model/all-ended.js";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import type { Done } from "./plan.js";

/** For each store and folder, the newest number that this process has seen. */
const lastSeen = new WeakMap<Store, Map<string, number>>();

/**
 * A table's done records, which are its history.
 *
 * After a table or its stage was restored, some records name batches and versions that the table does not have. The
 * plan that follows them lists them as `voided`. Each then reads as a copy of that plan's record, which merged nothing,
 * so code that steps back through the history needs to know nothing of restores.
 */
export class DoneLog extends NumberedLog<Done> {
  private voided: [number, number][] | undefined;

  /** Mostly still the newest number, so that what depends on it can be fetched while a listing confirms it. */
  get likelyNewest(): number | undefined {
    return lastSeen.get(this.store)?.get(this.folder);
  }

  override put(number: number, record: Done): Promise<boolean> {
    return super.put(this.see(number), record);
  }

  override async newestNumber(): Promise<number> {
    return this.see(await super.newestNumber());
  }

  override async newest(): Promise<Done | undefined> {
    // The search for the newest record goes through `get`, which must not start another search.
    this.voided ??= [];
    const likely = this.likelyNewest;
    const [listed, fetched] = await allEnded([this.newestNumber(), likely ? this.asWritten(likely) : undefined]);
    const newest = (listed === likely && fetched) || (await super.newest(listed));
    this.voided = newest?.state.voided ?? [];
    return newest;
  }

  /** Reads a record, with those plans voided that the last call of `newest` found. */
  override async get(number: number): Promise<Done | undefined> {
    const record = await this.asWritten(number);
    if (!record) return undefined;
    if (!this.voided) await this.newest();
    const run = this.voided?.findLast(([first, last]) => first <= number && number <= last);
    const successor = run && (await this.asWritten(run[1] + 1));
    return run ? successor && { ...successor, number } : record;
  }

  async asWritten(number: number): Promise<Done | undefined> {
    const record = await super.get(number);
    if (record === undefined || record?.state?.schema) return record;
    throw new StagemergeError("damaged", `${this.store.locate(this.pathOf(number))} is damaged: it is no done record`, {
      fix: "Restore that file from a backup or an earlier object version.",
    });
  }

  private see(number: number): number {
    lastSeen.set(this.store, (lastSeen.get(this.store) ?? new Map()).set(this.folder, number));
    return number;
  }
}
