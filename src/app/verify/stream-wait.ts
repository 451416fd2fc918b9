import type { Manifest } from "../../model/manifest.js";
import { pause } from "../../model/retry.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { configuredStreams } from "../../pipeline/stage/load-state.js";
import { requireDatabase } from "../../sources/database/source-database.js";

const LONGEST_POLL_MS = 2000;

/**
 * Waits until the stream has staged every change that the source had committed at `readAt`, by the source's clock.
 * `since` is the newest batch from before that time.
 *
 * A batch whose changes are all later shows that. A quiet source sends no such batch, so it also counts if nothing older
 * has come for `streamLag`. With no stream in the settings, nothing will come by itself.
 */
export async function awaitStream(
  { stage, settings }: MergeContext,
  since: number,
  readAt: number,
  signal?: AbortSignal,
): Promise<void> {
  const streams = configuredStreams(settings);
  const { streamLag } = requireDatabase(settings).verify;
  const patience = settings.stage.rollInterval + streamLag;
  // One partition of a topic may be a little behind another.
  const passedAt = readAt + (streamLag / 10) * 1000;
  let [next, quietSince] = [since + 1, performance.now()];
  while (streams.length > 0) {
    const isQuiet = performance.now() - quietSince >= patience;
    let isBehind = false;
    for (const { number } = await stage.newest(); next <= number; next++) {
      const earliest = earliestCommit(await stage.manifests.get(next), streams);
      if (earliest !== undefined && earliest > passedAt) return;
      isBehind ||= earliest !== undefined;
    }
    if (isBehind) quietSince = performance.now();
    else if (isQuiet) return;
    await pause(Math.min(patience / 20, LONGEST_POLL_MS), signal);
    signal?.throwIfAborted();
  }
}

/** Undefined for a batch that no stream has staged, or that has no time which can be true. */
function earliestCommit(manifest: Manifest | undefined, streams: string[]): number | undefined {
  if (!manifest || !streams.some((name) => manifest.sources[name]?.batch === manifest.number)) return undefined;
  const earliest = Math.min(...manifest.entries.map(({ times }) => times?.first ?? Number.POSITIVE_INFINITY));
  return earliest <= Date.parse(manifest.at) * 1000 + CLOCK_SLACK_MICROS ? earliest : undefined;
}
