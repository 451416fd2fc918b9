import { LRUCache } from "lru-cache";
import pTimeout from "p-timeout";
import { messageOf } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { CheckLog, type CheckRecord } from "../../pipeline/commit/check-log.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { TableLog } from "../../pipeline/commit/table-log.js";

const PLANS_SHOWN = 20;

/** A page must come while the stage hangs, too. */
const WAIT_MS = 3000;

/** What a table's page shows beyond the table's status. */
export interface TableDetails {
  /** Newest first. */
  plans: Done[];
  checks: CheckRecord;
}

/** Reads a table's details when its page is asked for, and at most once for each reading of the stage. */
export class TableDetailsReader {
  private readonly readings = new LRUCache<TableName, { at: number; reading: Promise<TableDetails | string> }>({
    max: 32,
  });

  constructor(private readonly store: Store) {}

  /** `at` is when the stage was last read. Gives a text where the details cannot be read. */
  read(table: TableName, at: number): Promise<TableDetails | string> {
    const known = this.readings.get(table);
    const reading = known?.at === at ? known.reading : this.fetch(table).catch(messageOf);
    this.readings.set(table, { at, reading });
    return pTimeout(reading, { milliseconds: WAIT_MS, fallback: () => "The stage has not answered yet." });
  }

  private async fetch(table: TableName): Promise<TableDetails> {
    const { done } = new TableLog(this.store, table);
    const [newest, checks] = await Promise.all([done.newestNumber(), new CheckLog(this.store, table).read()]);
    const numbers = Array.from({ length: Math.min(newest, PLANS_SHOWN) }, (_, index) => newest - index);
    const plans = await Promise.all(numbers.map((number) => done.asWritten(number)));
    return { plans: plans.filter((plan) => plan !== undefined), checks };
  }
}
