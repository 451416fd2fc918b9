import { setTimeout } from "node:timers/promises";
import pRetry, { AbortError, type Options } from "p-retry";
import { isKind } from "./errors.js";
import type { Listener } from "./events.js";

/** Runs work, and runs it again after the failures that the policy expects to be temporary. */
export type RetryPolicy = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** Waits that double from `shortest` to `longest`, in milliseconds. */
export interface BackOff {
  shortest: number;
  longest: number;
}

export const AFTER_OUTAGE: BackOff = { shortest: 500, longest: 30_000 };
export const AFTER_HOLD: BackOff = { shortest: 10_000, longest: 300_000 };
export const LONGEST_TIMER = 2 ** 31 - 1;

/** Retries the errors that `accepts` picks. Before each retry comes a wait that doubles from `waitMs`, with jitter. */
export function retryPolicy(retries: number, accepts: (error: Error) => Promise<boolean>, waitMs = 0): RetryPolicy {
  const options: Options = { retries, minTimeout: waitMs, randomize: true, shouldRetry: ({ error }) => accepts(error) };
  return (work) => pRetry(() => work().catch(keepAsThrown), options);
}

/** Lets through what is not an Error, such as a signal's reason. p-retry would replace it with a TypeError. */
function keepAsThrown(thrown: unknown): never {
  throw thrown instanceof Error ? thrown : Object.assign(new AbortError(""), { originalError: thrown });
}

/**
 * Retries `transient` errors, the first time at once. A command has a few `retries`, and a worker has Infinity.
 * `signal` ends only the waiting. It is kept from p-retry, which would skip the first try or throw away its result.
 */
export function retryTransient(retries: number, listen: Listener, signal?: AbortSignal): RetryPolicy {
  return (work) => {
    let wait = 0;
    return retryPolicy(retries, async (error) => {
      if (!isKind(error, "transient") || signal?.aborted) return false;
      listen({ type: "retrying", error });
      await pause(wait * (1 + Math.random() / 2), signal);
      wait = nextWait(wait, AFTER_OUTAGE);
      return !signal?.aborted;
    })(work);
  };
}

/** The wait that follows `previous`, which is 0 at first. */
export function nextWait(previous: number, { shortest, longest }: BackOff): number {
  return Math.min(Math.max(previous * 2, shortest), longest);
}

/** Waits, and returns early if `signal` aborts. */
export async function pause(millis: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(Math.min(millis, LONGEST_TIMER), undefined, { signal }).catch(() => {});
}
