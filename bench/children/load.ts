import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { tuneHeap } from "../../src/cli/heap.js";
import { type SnapshotOptions, Stagemerge } from "../../src/index.js";
import { type Timing, timingOf } from "../contenders/contender.js";

export interface LoadRequest {
  files?: string[];
  /** Runs an initial load instead. */
  snapshot?: SnapshotOptions;
  /** Runs a worker until it has caught up instead. */
  catchUp?: boolean;
  /** A table whose changes are to be staged only. */
  paused?: string;
}

export interface LoadReply extends Timing {
  peakBytes: number;
  /** The part of the time in which copies were written, with the reading of their rows. */
  copySeconds: number;
  stagedChanges: number;
}

/** Linux's `maxRSS` starts from the size of the parent process. */
function peakBytes(): number {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+) kB/.exec(readFileSync("/proc/self/status", "utf8"))?.[1]) * 1024;
}

// As the command line does.
tuneHeap();
let copySeconds = 0;
let stagedChanges = 0;
const stagemerge = await Stagemerge.open({
  ...JSON.parse(process.argv[2] as string),
  listen(event) {
    if (event.type === "copied") copySeconds += event.millis / 1000;
    if (event.type === "staged") stagedChanges += event.changes;
  },
});
for await (const line of createInterface(process.stdin)) {
  const { files = [], snapshot, catchUp, paused }: LoadRequest = JSON.parse(line);
  if (paused) await stagemerge.pause(paused);
  copySeconds = 0;
  stagedChanges = 0;
  const timing = await timingOf(async () => {
    const { errors } = await (catchUp
      ? stagemerge.run({ untilCaughtUp: true })
      : snapshot
        ? stagemerge.snapshot(snapshot)
        : stagemerge.load(files));
    for (const error of errors) if (!paused || error.kind !== "held") throw error;
  });
  if (paused) await stagemerge.resume(paused);
  console.log(JSON.stringify({ ...timing, peakBytes: peakBytes(), copySeconds, stagedChanges } satisfies LoadReply));
}
await stagemerge.close();
