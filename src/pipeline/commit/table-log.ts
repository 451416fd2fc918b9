import { allEnded } from "../../model/all-ended.js";
import { sha256 } from "../../model/digest.js";
import type { ChangeId } from "../../model/rank.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { listJson, putJson, sortable } from "../../storage/stores/json.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import { DoneLog } from "./done-log.js";
import { type Done, nextPlanNumber, type Plan } from "./plan.js";
import type { ClockReading } from "./retention/clock.js";

/** Why a table did not go on from plan `after`. It lapses as soon as a later plan is done, or the table is found right. */
interface HoldRecord {
  after: number;
  at: string;
  message: string;
  fix: string | undefined;
  /** See `LostTable`. */
  isLost?: boolean;
}

export function isFoldedFile(path: string): boolean {
  return /^tables\/[^/]+\/folded\//.test(path);
}

/** Whether a hold still stands while `last` is the newest done record. */
export function standingHold(hold: HoldRecord | undefined, last: Done | undefined): HoldRecord | undefined {
  return hold?.after === (last?.number ?? 0) ? hold : undefined;
}

/** Everything that the stage keeps about one table's merges. */
export class TableLog {
  readonly plans: NumberedLog<Plan>;
  readonly done: DoneLog;
  readonly holds: NumberedLog<HoldRecord>;
  /** The newest plan whose batches retention has removed, or is removing. */
  readonly retentionBoundaries: NumberedLog<{ plan: number }>;
  readonly clock: NumberedLog<ClockReading>;
  private readonly root: string;

  constructor(
    private readonly store: Store,
    readonly table: TableName,
  ) {
    this.root = `tables/${table}`;
    this.plans = new NumberedLog(store, `${this.root}/plans`);
    this.done = new DoneLog(store, `${this.root}/done`);
    this.holds = new NumberedLog(store, `${this.root}/hold`);
    this.retentionBoundaries = new NumberedLog(store, `${this.root}/horizon`);
    this.clock = new NumberedLog(store, `${this.root}/clock`);
  }

  get foldedRoot(): string {
    return `${this.root}/folded`;
  }

  get releasedRoot(): string {
    return `${this.root}/released`;
  }

  get digestRoot(): string {
    return `${this.root}/digests`;
  }

  get displacedRoot(): string {
    return `${this.root}/displaced`;
  }

  displacedFile(plan: number, id: string, part: number): string {
    return `${this.displacedRoot}/${sortable(plan)}-${id}-${part}.json`;
  }

  foldedFolder(plan: number, id: string): string {
    return `${this.foldedRoot}/${sortable(plan)}-${id}`;
  }

  /** Whether a plan has made or taken over the table, or is about to. */
  async hasBegun(): Promise<boolean> {
    const last = await this.done.newest();
    return last?.table !== undefined || (await this.plans.newestNumber()) > (last?.number ?? 0);
  }

  async isPaused(): Promise<boolean> {
    return (await this.store.get(`${this.root}/paused.json`)) !== undefined;
  }

  async setPaused(paused: boolean): Promise<void> {
    const path = `${this.root}/paused.json`;
    await (paused ? putJson(this.store, path, {}) : this.store.delete(path));
  }

  /** The hold that stands while `last` is the newest done record. */
  async holdAfter(last: Done | undefined): Promise<HoldRecord | undefined> {
    return standingHold(await this.holds.newest(), last);
  }

  /** The newest done record, and the plan after it if one has been written. */
  async progress(): Promise<{ last: Done | undefined; open: Plan | undefined }> {
    const likely = this.done.likelyNewest ?? (await this.done.newestNumber());
    const [last, next] = await allEnded([this.done.newest(), this.plans.get(likely + 1)]);
    const number = nextPlanNumber(last);
    return { last, open: number === likely + 1 ? next : await this.plans.get(number) };
  }

  async retentionBoundary(): Promise<number> {
    return (await this.retentionBoundaries.newest())?.plan ?? 0;
  }

  /** Writes a plan. False if another worker has its number, or has had it: retention may have freed it again. */
  async propose(plan: Plan): Promise<boolean> {
    return (await this.plans.put(plan.number, plan)) && (await this.plans.newestNumber()) === plan.number;
  }

  /** Records that these changes are set aside, and are not to be folded. */
  async release(changes: ChangeId[]): Promise<void> {
    const newestBatch = changes.reduce((newest, { batch }) => Math.max(newest, batch), 0);
    const digest = sha256(JSON.stringify(changes)).slice(0, 12);
    await putJson(this.store, `${this.releasedRoot}/${sortable(newestBatch)}-${digest}.json`, changes);
  }

  /** The indexes of the released changes, by batch. */
  async released(): Promise<Map<number, Set<number>>> {
    const released = new Map<number, Set<number>>();
    for await (const { value } of listJson<ChangeId[]>(this.store, this.releasedRoot)) {
      for (const { batch, index } of value) released.set(batch, (released.get(batch) ?? new Set()).add(index));
    }
    return released;
  }
}
