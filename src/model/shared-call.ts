/**
 * Wraps a read so that many callers cost few calls. Each gets the result of a call that began after it asked, and those
 * who ask while one is under way share the next.
 */
export function sharingCalls<Result>(read: () => Promise<Result>): () => Promise<Result> {
  let running: Promise<Result> | undefined;
  let next: Promise<Result> | undefined;
  const begin = (): Promise<Result> => {
    next = undefined;
    running = read().finally(() => {
      running = undefined;
    });
    return running;
  };
  return () => {
    next ??= running?.then(begin, begin);
    return next ?? begin();
  };
}
