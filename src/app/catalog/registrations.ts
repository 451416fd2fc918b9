import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";

/** What the stage knows of one name in a cluster's catalog. */
export interface Registration {
  /** The cluster's identity. */
  cluster: string;
  /** Where the table of ours is, or was, that the name is for. */
  place: string;
  /**
   * - `registered`: the name leads to `place`.
   * - `taken`: another table has the name.
   * - `stale`: the name may still lead to `place`, but the table was dropped or has left.
   */
  state: "registered" | "taken" | "stale";
}

/** The stage's record of the catalog, by which a merge or a restart need not ask the cluster. */
export class Registrations {
  private readonly log: NumberedLog<Record<TableName, Registration>>;

  constructor(store: Store) {
    this.log = new NumberedLog(store, "catalog");
  }

  async all(): Promise<Record<TableName, Registration>> {
    return (await this.log.newest()) ?? {};
  }

  async set(table: TableName, registration: Registration | undefined): Promise<void> {
    for (;;) {
      const number = await this.log.newestNumber();
      const known = number === 0 ? {} : await this.log.get(number);
      if (!known) continue;
      const { [table]: _, ...others } = known as Record<TableName, Registration>;
      if (await this.log.replaceNumber(number, registration ? { ...others, [table]: registration } : others)) return;
    }
  }
}
