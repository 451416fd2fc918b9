import { StagemergeError } from "../../model/errors.js";
import type { PipelineEvent } from "../../model/events.js";
import type { Manifest } from "../../model/manifest.js";
import { pause } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import { PointLog } from "../../pipeline/commit/point-log.js";
import type { StageContext } from "../open-stage.js";
import { publishPoints } from "./publish.js";
import { Standing } from "./standing.js";

const TICK_MS = 100;
/** Another worker's merges, and what a comparison has found, bring no event here. */
const [LOOK_AGAIN_MS, REVIEW_MS] = [5000, 600_000];
/** Publishing reads a few records of every table, so a stage with many tables does it less often. */
const REST_MS_PER_TABLE = 25;

/** Publishes points beside the merges. It asks the store nothing while no milestone is open and nothing has happened. */
export class PointKeeper {
  private readonly ending = new AbortController();
  private readonly running: Promise<void>;
  private readonly log: PointLog;
  /** For each table, a batch up to which it is known not to hold back a point. */
  private readonly cleared = new Map<TableName, number>();
  private lookAt = 0;
  private reviewAt: number;
  private reviewedRead = 0;

  /** `fail` receives what is no `StagemergeError`. Those are reported by the merges, which meet them too. */
  constructor(
    private readonly context: StageContext,
    fail: (error: unknown) => void,
    { reviewsFirst }: { reviewsFirst: boolean },
  ) {
    this.log = PointLog.of(context.stage);
    this.reviewAt = reviewsFirst ? 0 : performance.now() + REVIEW_MS;
    this.running = this.run().catch(fail);
  }

  listen({ type }: PipelineEvent): void {
    if (type === "merged" || type === "staged") this.lookAt = 0;
    // A table that was found restored is announced by a notice.
    else if (type === "held" || type === "notice") this.reviewAt = 0;
  }

  async stop(): Promise<void> {
    this.ending.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.ending;
    for (await pause(TICK_MS, signal); !signal.aborted; await pause(TICK_MS, signal)) {
      try {
        const manifest = this.context.stage.seen;
        if (!manifest?.stream?.milestones.length || !(await this.isDue(manifest))) continue;
        [this.reviewAt, this.reviewedRead] = [performance.now() + REVIEW_MS, lastRead(manifest)];
        const before = this.log.known.through;
        // A table that was not waited for may have been resumed since.
        if ((await publishPoints(this.context)).through === before) this.cleared.clear();
        await pause(Object.keys(manifest.heads).length * REST_MS_PER_TABLE, signal);
      } catch (error) {
        if (!(error instanceof StagemergeError)) throw error;
        this.reviewAt = 0;
        await pause(LOOK_AGAIN_MS, signal);
      }
    }
  }

  private async isDue(manifest: Manifest): Promise<boolean> {
    const { points, through } = this.log.known;
    if (performance.now() >= this.reviewAt) return true;
    const read = lastRead(manifest);
    if (read > this.reviewedRead && points.some(({ tables }) => hasReadOf(manifest, tables, this.reviewedRead)))
      return true;
    const milestone = manifest.stream?.milestones.find(({ batch }) => batch > through);
    if (!milestone || performance.now() < this.lookAt) return false;
    this.lookAt = performance.now() + LOOK_AGAIN_MS;
    for (const [table, head] of Object.entries(manifest.heads) as [TableName, Manifest["heads"][TableName]][]) {
      if ((this.cleared.get(table) ?? 0) >= Math.min(head.batch, milestone.batch)) continue;
      const standing = await Standing.read(this.context, manifest, table);
      if (standing.holdsBack(milestone)) return false;
      this.cleared.set(table, Math.max(milestone.batch, standing.done?.state.through ?? 0));
    }
    this.lookAt = 0;
    return true;
  }
}

function lastRead({ heads }: Manifest): number {
  return Object.values(heads).reduce((last, { read }) => Math.max(last, read?.batch ?? 0), 0);
}

function hasReadOf({ heads }: Manifest, tables: Record<TableName, unknown>, after: number): boolean {
  return (Object.keys(tables) as TableName[]).some((table) => (heads[table]?.read?.batch ?? 0) > after);
}
