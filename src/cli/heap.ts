import { setFlagsFromString } from "node:v8";

/**
 * V8 lets garbage pile up to three times what is live before it collects, which takes a large load to a gigabyte.
 * This concerns the whole process, so the library leaves it to its host.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=100");
}
