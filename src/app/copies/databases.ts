import pLimit, { type LimitFunction } from "p-limit";
import type { CopyTarget } from "../../model/copy.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import type { CopySettings } from "../../settings/copies/copy-settings.js";
import type { Settings } from "../../settings/settings.js";
import { openCopy } from "../../targets/copies/open-copy.js";

/** Each merge holds one file of its plan in memory. */
const CALLS_AT_ONCE = 3;

/** A refill may take hours, and holds one of the engine's connections, which the merges need too. */
const REFILLS_AT_ONCE = 2;

/** The databases of the copies, each opened when it is first used. One that is slow takes no turn from another. */
export class CopyDatabases {
  private readonly opened = new Map<CopySettings, { target: Promise<CopyTarget>; limit: LimitFunction }>();
  private isClosed = false;

  constructor(private readonly settings: Settings) {}

  async use<Result>(copy: CopySettings, work: (target: CopyTarget) => Promise<Result>): Promise<Result> {
    this.refuseIfClosed();
    const database = this.opened.get(copy) ?? {
      target: openCopy(copy, this.settings).then((target) => this.takingTurns(target)),
      limit: pLimit(TABLES_AT_ONCE),
    };
    this.opened.set(copy, database);
    const target = await database.target;
    return database.limit(() => work(target));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const opened = [...this.opened.values()];
    this.opened.clear();
    await Promise.allSettled(opened.map(async ({ target }) => (await target).close()));
  }

  /** Limits the calls that run at once. If the database does not answer, those that wait fail without their own timeout. */
  private takingTurns(target: CopyTarget): CopyTarget {
    const [calls, refills] = [pLimit(CALLS_AT_ONCE), pLimit(REFILLS_AT_ONCE)];
    let outage: StagemergeError | undefined;
    const inTurn = <Result>(limit: LimitFunction, call: () => Promise<Result>): Promise<Result> => {
      const known = outage;
      return limit(() => {
        this.refuseIfClosed();
        return outage === known ? call() : Promise.reject(outage);
      });
    };
    const noteOutage = (error: unknown): never => {
      if (isKind(error, "transient")) outage = error;
      throw error;
    };
    return {
      inspect: (name, wanted) => inTurn(calls, () => target.inspect(name, wanted).catch(noteOutage)),
      write: (write) => inTurn(write.kind === "refill" ? refills : calls, () => target.write(write)),
      version: target.version?.bind(target),
      read: (table) => target.read(table),
      close: () => target.close(),
    };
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
