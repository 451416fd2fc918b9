import { setTimeout } from "node:timers/promises";
import { AFTER_OUTAGE, nextWait } from "./back-off.js";
import { isKind } from "./errors.js";
import type { Listener } from "./events.js";

export const LONGEST_TIMER = 2 ** 31 - 1;

/** Runs work again after `transient` faults. */
export type Patience = <Result>(work: () => Promise<Result>) => Promise<Result>;

/**
 * A command gives up after a few `retries`. A worker has Infinity, and waits until `signal` tells it to stop.
 * The signal ends only the waiting: work is always tried once, and its result is never thrown away.
 */
export function patience(retries: number, listen: Listener, signal?: AbortSignal): Patience {
  return async (work) => {
    for (let left = retries, wait = 0; ; left--, wait = nextWait(wait, AFTER_OUTAGE)) {
      try {
        return await work();
      } catch (error) {
        if (!isKind(error, "transient") || left === 0 || signal?.aborted) throw error;
        listen({ type: "retrying", error });
        await pause(wait * (1 + Math.random() / 2), signal);
        if (signal?.aborted) throw error;
      }
    }
  };
}

/** Waits, and returns early if `signal` aborts. */
export async function pause(millis: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(Math.min(millis, LONGEST_TIMER), undefined, { signal }).catch(() => {});
}
