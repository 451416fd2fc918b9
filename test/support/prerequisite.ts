/** Whether a suite can run. A missing prerequisite is said and skipped, except in CI, where it is a failure. */
export function prerequisite(what: string, present: boolean): boolean {
  if (present) return true;
  if (process.env.CI === "true") throw new Error(`${what} is missing, and CI skips nothing`);
  console.warn(`Skipped: ${what} is missing`);
  return false;
}
