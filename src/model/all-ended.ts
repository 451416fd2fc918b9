/** Like `Promise.all`, but fails only after every task has ended, so that the caller can clean up. */
export async function allEnded<T extends unknown[] | []>(tasks: T): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
