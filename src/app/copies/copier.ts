import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { AFTER_HOLD, AFTER_OUTAGE, nextWait, pause } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { type CopiedTable, copiesOfTable } from "../../settings/copies/copied-tables.js";
import { CopyDatabases } from "./databases.js";
import { TableCopy } from "./table-copy.js";
import { announceUnmatched } from "./update-copies.js";

const POLL_MS = 1000;

/** How often a copy is looked at without a merge here: its table may be lost, or another process may have died. */
const IDLE_MS = 15_000;

/** With many tables each is looked at less often, since a look takes five requests to the stage. */
const IDLE_MS_PER_TABLE = 500;

/** A stopped copy spends at most this share of its time on tries that fail, such as refills of a large table. */
const STOPPED_SHARE = 0.1;
const LONGEST_REST_MS = 3_600_000;

interface Follower {
  copy: CopiedTable;
  /** When to try next, by `performance.now`. */
  dueAt: number;
  /** The present back-off; 0 unless the last try failed. */
  wait: number;
  running?: Promise<void>;
  /** The message of the last try's failure. */
  problem?: string;
}

/** The worker's part in the copies. It runs beside the merges, which never wait for it. */
export class Copier {
  private readonly databases: CopyDatabases;
  private readonly followers = new Map<TableName, Follower[]>();
  private readonly closing = new AbortController();
  private isStopped = false;

  /** `fail` receives any error that is not the user's to fix. */
  constructor(
    private readonly context: MergeContext,
    private readonly fail: (error: unknown) => void,
  ) {
    this.databases = new CopyDatabases(context.settings);
  }

  readonly listen: Listener = (event) => {
    if (event.type !== "merged") return;
    for (const follower of this.followersOf(event.table)) {
      if (follower.wait === 0) follower.dueAt = 0;
      this.startIfDue(follower);
    }
  };

  /** Follows all tables until `signal` aborts. Merges are followed until `stop`. */
  async run(signal: AbortSignal): Promise<void> {
    await announceUnmatched(this.context);
    // The dispatcher reads the newest manifest as often.
    for (await this.context.stage.newest(); !signal.aborted; await pause(POLL_MS, signal))
      for (const table of Object.keys(this.context.stage.known.heads) as TableName[])
        for (const follower of this.followersOf(table)) this.startIfDue(follower);
  }

  /** Lets the writes that are under way end, and begins no more. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([...this.followers.values()].flat().map(({ running }) => running));
  }

  /** Ends the writes that are under way. */
  close(): Promise<void> {
    this.isStopped = true;
    this.closing.abort();
    return this.databases.close();
  }

  private followersOf(table: TableName): Follower[] {
    const followers =
      this.followers.get(table) ??
      copiesOfTable(this.context.settings, table).map((copy) => ({ copy, dueAt: 0, wait: 0 }));
    this.followers.set(table, followers);
    return followers;
  }

  private startIfDue(follower: Follower): void {
    if (this.isStopped || follower.running || follower.dueAt > performance.now()) return;
    follower.running = this.follow(follower)
      .catch(this.fail)
      .finally(() => {
        follower.running = undefined;
        this.startIfDue(follower);
      });
  }

  private async follow(follower: Follower): Promise<void> {
    const { context } = this;
    const { copy } = follower;
    const { signal } = this.closing;
    let started = performance.now();
    follower.dueAt = Number.POSITIVE_INFINITY;
    try {
      const outcome = await this.databases.use(copy.settings, async (target) => {
        started = performance.now();
        return this.isStopped ? "busy" : new TableCopy(context, copy, target).catchUp({ signal });
      });
      const idle = Math.max(IDLE_MS, this.followers.size * IDLE_MS_PER_TABLE);
      follower.dueAt = Math.min(follower.dueAt, performance.now() + (outcome === "busy" ? POLL_MS / 2 : idle));
      follower.wait = 0;
      if (!follower.problem || outcome !== "current") return;
      follower.problem = undefined;
      context.listen({ type: "notice", message: `The copy of ${copy.table} to ${copy.place} has caught up` });
    } catch (error) {
      if (!(error instanceof StagemergeError)) throw error;
      const isOutage = error.kind === "transient";
      const now = performance.now();
      follower.wait = nextWait(follower.wait, isOutage ? AFTER_OUTAGE : AFTER_HOLD);
      const rest = isOutage ? 0 : Math.min((now - started) / STOPPED_SHARE, LONGEST_REST_MS);
      follower.dueAt = now + Math.max(follower.wait, rest);
      if (follower.problem === error.message || signal.aborted) return;
      follower.problem = error.message;
      context.listen({ type: "copy-failed", table: copy.table, place: copy.place, error });
    }
  }
}
