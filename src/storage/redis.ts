import { Redis } from "ioredis";
import pTimeout from "p-timeout";
import { messageOf, StagemergeError } from "../model/errors.js";

const REPLY_TIMEOUT_MS = 2000;

/** Redis's own error codes for a login that it refuses. */
const REFUSED_LOGIN = /^(WRONGPASS|NOAUTH|NOPERM)\b/;

/** A connection that reconnects for ever, and keeps its commands until then, as BullMQ requires. */
export function connectRedis(url: string, onError: (error: StagemergeError) => void): Redis {
  const retryStrategy = (attempt: number): number => Math.min(attempt * 200, 5000);
  const redis = new Redis(url, { maxRetriesPerRequest: null, retryStrategy });
  return redis.on("error", (error) => onError(redisError(url, error)));
}

/** Waits until Redis is ready. Unlike `once` of node:events, it goes on waiting after an error. */
export function whenReady(redis: Redis): Promise<void> {
  return new Promise((resolve) => (redis.status === "ready" ? resolve() : redis.once("ready", resolve)));
}

/** Waits for `call`, but not for a Redis that is down. The call itself goes on. */
export async function briefly(call: Promise<unknown>): Promise<"done" | "failed" | "slow"> {
  const outcome = call.then(
    () => "done" as const,
    () => "failed" as const,
  );
  return pTimeout(outcome, { milliseconds: REPLY_TIMEOUT_MS, fallback: () => "slow" as const });
}

/** Wraps an error of Redis. The `cause` is dropped, as ioredis puts the failed command there, password included. */
export function redisError(url: string, error: unknown): StagemergeError {
  const reason = messageOf(error) || String((error as NodeJS.ErrnoException).code);
  const message = `Redis at ${new URL(url).host}: ${reason}`;
  return REFUSED_LOGIN.test(reason)
    ? new StagemergeError("config", message, { fix: "Check the user and password in its URL, and that user's rights." })
    : new StagemergeError("transient", message, { fix: "Check that Redis is running and can be reached." });
}

/** Fails unless Redis answers on a new connection. */
export async function pingRedis(url: string, signal: AbortSignal): Promise<void> {
  // A call fails with "Connection is closed"; the cause comes as an event.
  let cause: unknown;
  const redis = new Redis(url, { retryStrategy: () => null, enableReadyCheck: false, disconnectTimeout: 0 });
  redis.on("error", (error) => (cause ??= error));
  signal.addEventListener("abort", () => redis.disconnect());
  try {
    await redis.ping();
  } catch (error) {
    // A user who may not ping has had an answer all the same.
    if (!messageOf(error).startsWith("NOPERM")) throw redisError(url, cause ?? error);
  } finally {
    redis.disconnect();
  }
}
