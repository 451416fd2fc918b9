import type { MergeContext } from "../../pipeline/commit/context.js";
import { LocalQueue } from "./local-queue.js";
import type { JobHandler, Queue } from "./queue.js";

export async function openQueue(context: MergeContext, handle: JobHandler): Promise<Queue> {
  const { queue, merge } = context.settings;
  if (!queue) return new LocalQueue(handle, merge.concurrency);
  const { RedisQueue } = await import("./redis-queue.js");
  return new RedisQueue(context, queue, handle);
}
