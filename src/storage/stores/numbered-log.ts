import type { Store } from "../../model/store.js";
import { getJson, putJson, sortable } from "./json.js";

const HIGHEST = 999_999_999_999;

/**
 * JSON records numbered from 1, each written once. Paths count down, in folders of a thousand, so that the newest
 * record is the first of a listing however many there are: number 42 is `999999999/957-42.json`.
 */
export class NumberedLog<T> {
  constructor(
    protected readonly store: Store,
    protected readonly folder: string,
  ) {}

  get(number: number): Promise<T | undefined> {
    return getJson<T>(this.store, this.pathOf(number));
  }

  /** Writes a record, or returns false if another has this number. */
  put(number: number, record: T): Promise<boolean> {
    return putJson(this.store, this.pathOf(number), record);
  }

  delete(number: number): Promise<void> {
    return this.store.delete(this.pathOf(number));
  }

  /** Returns 0 if the log is empty. */
  async newestNumber(): Promise<number> {
    for await (const path of this.store.list(this.folder)) {
      const number = Number(/-(\d+)\.json$/.exec(path)?.[1]);
      if (path === this.pathOf(number)) return number;
    }
    return 0;
  }

  /** `listed` spares a listing, for a caller that has just asked for `newestNumber`. */
  async newest(listed?: number): Promise<T | undefined> {
    for (let number = listed ?? (await this.newestNumber()); number > 0; number = await this.newestNumber()) {
      // The record is gone only if a newer one has replaced it since the listing.
      const record = await this.get(number);
      if (record !== undefined) return record;
    }
    return undefined;
  }

  /** Adds a record and deletes the previous one, where only the newest matters. Of racing writers, one wins. */
  async replace(record: T): Promise<void> {
    await this.replaceNumber(await this.newestNumber(), record);
  }

  /** Replaces the record `previous`, which is 0 in an empty log. False if another writer has replaced it first. */
  async replaceNumber(previous: number, record: T): Promise<boolean> {
    const isWritten = await this.put(previous + 1, record);
    if (previous > 0) await this.delete(previous);
    return isWritten;
  }

  pathOf(number: number): string {
    const countdown = sortable(HIGHEST - number);
    return `${this.folder}/${countdown.slice(0, -3)}/${countdown.slice(-3)}-${number}.json`;
  }
}
