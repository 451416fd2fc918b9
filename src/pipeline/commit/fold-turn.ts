import type { LimitFunction } from "p-limit";

/** A plan that reads no more estimated bytes than this folds beside the others. */
const SMALL_PLAN_BYTES = 1 << 20;

/** To be awaited before a batch of so many estimated bytes is read. */
export type BeforeReading = (bytes: number) => Promise<void> | undefined;

/**
 * Runs the planning of one table, which waits for its `turn` once it has much to read. A large fold takes the memory and
 * the one thread, while a small one mostly waits for the store. Only its reads show how large a replay is.
 */
export async function withFoldTurn<Result>(
  turn: LimitFunction,
  work: (beforeReading: BeforeReading) => Promise<Result>,
): Promise<Result> {
  let total = 0;
  let taking: Promise<void> | undefined;
  let giveBack = (): void => {};
  const ended = new Promise<void>((resolve) => {
    giveBack = resolve;
  });
  try {
    return await work((bytes) => {
      total += bytes;
      if (total > SMALL_PLAN_BYTES)
        taking ??= new Promise((begin) => {
          void turn(() => {
            begin();
            return ended;
          });
        });
      return taking;
    });
  } finally {
    giveBack();
  }
}
