import { setFlagsFromString } from "node:v8";

/** Suits V8's garbage collector to a loader. The flags concern the whole process, so the library leaves them to its host. */
export function tuneHeap(): void {
  // The first records outlive a collection, from which V8 would conclude that all records belong in the old generation.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // V8 lets garbage pile up to three times what is live, which takes a large load to a gigabyte.
  setFlagsFromString("--heap-growing-percent=100");
}
