import { usesEngine } from "./engine-choice.js";
import { lakeFolder } from "./local-path.js";
import type { Settings } from "./settings.js";

/** How many tables merge at once. A merge into a bucket mostly waits for it, so more of those fit side by side. */
export function mergeConcurrency(settings: Settings): number {
  return settings.merge.concurrency ?? (!usesEngine(settings, "spark") && lakeFolder(settings) === undefined ? 16 : 4);
}
