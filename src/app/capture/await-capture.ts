import { captureCheckpoint } from "../../model/capture.js";
import { pause } from "../../model/retry.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import type { CaptureDatabase } from "../../sources/capture/database.js";
import { slotNameOf } from "../../sources/capture/slot.js";

const POLL_MS = { shortest: 20, longest: 500 };

/** A slot without a reader for this long has no worker. A run that catches up leaves it alone for shorter times. */
const UNREAD_MS = 5000;

/** Waits until all that the source has committed so far is staged. Returns false if no worker is going to do that. */
export async function awaitCapture(
  { stage }: Pick<IntakeContext, "stage">,
  database: CaptureDatabase,
  signal?: AbortSignal,
): Promise<boolean> {
  const name = await slotNameOf(stage.store);
  const staged = async (): Promise<bigint | undefined> => {
    const checkpoint = captureCheckpoint(await stage.newest());
    return checkpoint?.lsn === undefined || checkpoint.lost ? undefined : BigInt(checkpoint.lsn);
  };
  let lsn = await staged();
  if (!name || lsn === undefined) return false;
  if (lsn >= ((await database.flushedEnd()) ?? Number.POSITIVE_INFINITY)) return true;
  const mark = await database.mark(name);
  let readAt = performance.now();
  for (let wait = POLL_MS.shortest; lsn < mark; wait = Math.min(2 * wait, POLL_MS.longest)) {
    await pause(wait, signal);
    signal?.throwIfAborted();
    const isRead = (await database.server()).slots.some((slot) => slot.name === name && slot.isActive);
    const next = await staged();
    if (isRead || next !== lsn) readAt = performance.now();
    if (next === undefined || performance.now() - readAt > UNREAD_MS) return false;
    lsn = next;
  }
  return true;
}
