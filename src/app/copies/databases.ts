import pLimit, { type LimitFunction } from "p-limit";
import type { CopyTarget } from "../../model/copy.js";
import { StagemergeError } from "../../model/errors.js";
import type { CopySettings } from "../../settings/copies/copy-settings.js";
import type { Settings } from "../../settings/settings.js";
import { openCopy } from "../../targets/copies/open-copy.js";

/** How many tables of one entry of `copies` are written at a time. Each holds one file of a plan in memory. */
const TABLES_AT_A_TIME = 4;

/** The databases of the copies, each opened when it is first used. One that is slow takes no turn from another. */
export class CopyDatabases {
  private readonly opened = new Map<CopySettings, { target: Promise<CopyTarget>; limit: LimitFunction }>();
  private isClosed = false;

  constructor(private readonly settings: Settings) {}

  async use<Result>(copy: CopySettings, work: (target: CopyTarget) => Promise<Result>): Promise<Result> {
    this.refuseIfClosed();
    const database = this.opened.get(copy) ?? {
      target: openCopy(copy, this.settings),
      limit: pLimit(TABLES_AT_A_TIME),
    };
    this.opened.set(copy, database);
    const target = await database.target;
    return database.limit(() => {
      this.refuseIfClosed();
      return work(target);
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const opened = [...this.opened.values()];
    this.opened.clear();
    await Promise.allSettled(opened.map(async ({ target }) => (await target).close()));
  }

  private refuseIfClosed(): void {
    if (this.isClosed) throw new StagemergeError("transient", "The copies have been closed");
  }
}

/** `signal` ends the calls that are under way. */
export async function withCopyDatabases<Result>(
  settings: Settings,
  signal: AbortSignal | undefined,
  work: (databases: CopyDatabases) => Promise<Result>,
): Promise<Result> {
  const databases = new CopyDatabases(settings);
  const close = (): Promise<void> => databases.close();
  signal?.addEventListener("abort", close);
  try {
    return await work(databases);
  } finally {
    signal?.removeEventListener("abort", close);
    await close();
  }
}
