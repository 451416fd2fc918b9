import { setFlagsFromString } from "node:v8";

/**
 * Makes V8 collect sooner. It lets garbage pile up to three times what is live, which takes a large load to a gigabyte.
 * The flag concerns the whole process, so the library leaves it to its host.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=100");
}
