import { StagemergeError } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import { pause } from "../../model/retry.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { configuredStreams } from "../../pipeline/stage/load-state.js";
import { requireDatabase } from "../../sources/database/source-database.js";
import { awaitCapture } from "../capture/await-capture.js";

const LONGEST_POLL_MS = 2000;

/** A busy stream that comes no closer for this many times the wait for a quiet one is given up on. */
const PATIENCES_UNTIL_GIVING_UP = 6;

/**
 * Waits until the stream has staged every change that the source had committed at `readAt`, by the source's clock.
 * `since` is the newest batch from before that time.
 *
 * A batch whose changes are all later shows that. A quiet source sends no such batch, so it also counts if nothing older
 * has come for `streamLag`. With no stream in the settings, nothing will come by itself. Returns true only if a batch
 * has shown it, as a stream that has stopped is quiet too. Capture needs no such signs, as it can tell where its log ends.
 */
export async function awaitStream(
  { stage, settings, listen, withRetry }: MergeContext,
  since: number,
  readAt: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const streams = configuredStreams(settings);
  const database = requireDatabase(settings);
  if (database.capture && streams.length === 1) {
    const { CaptureDatabase } = await import("../../sources/capture/database.js");
    return withRetry(() => CaptureDatabase.use(database, (open) => awaitCapture({ stage }, open, signal)));
  }
  const { streamLag } = database.verify;
  const patience = settings.stage.rollInterval + streamLag;
  // One partition of a topic may be a little behind another.
  const passedAt = readAt + (streamLag / 10) * 1000;
  const startedAt = performance.now();
  let [next, quietSince, hasSaidSo] = [since + 1, startedAt, false];
  let closest = { lag: Number.POSITIVE_INFINITY, at: startedAt };
  while (streams.length > 0) {
    const now = performance.now();
    let reached: number | undefined;
    for (const { number } = await stage.newest(); next <= number; next++) {
      reached = earliestCommit(await stage.manifests.get(next), streams) ?? reached;
      if (reached !== undefined && reached > passedAt) return true;
    }
    if (reached === undefined && now - quietSince >= patience) return false;
    if (reached !== undefined) {
      quietSince = performance.now();
      // A backlog that is being worked off shrinks. Times that are read in the wrong zone stay as far behind.
      const lag = (readAt - reached) / 1000 + now - startedAt;
      if (lag < closest.lag - patience) closest = { lag, at: now };
      if (now - closest.at > PATIENCES_UNTIL_GIVING_UP * patience) throw staysBehind(lag);
      if (!hasSaidSo && now - startedAt > patience) {
        listen({ type: "notice", message: `A comparison waits for the stream, which is ${roughly(lag)} behind` });
        hasSaidSo = true;
      }
    }
    await pause(Math.min(patience / 20, LONGEST_POLL_MS), signal);
    signal?.throwIfAborted();
  }
  return false;
}

function staysBehind(lag: number): StagemergeError {
  return new StagemergeError("config", `The stream's commit times stay ${roughly(lag)} behind the source's clock`, {
    fix: "If the stream is not that late, set `timeZone` to the zone of its times. If it is, verify when it has caught up, or raise `source.database.verify.streamLag`.",
  });
}

function roughly(ms: number): string {
  const [unit, size] = ms >= 7_200_000 ? ["hours", 3_600_000] : ms >= 120_000 ? ["minutes", 60_000] : ["seconds", 1000];
  return `about ${Math.max(2, Math.round(ms / size))} ${unit}`;
}

/** Undefined for a batch that no stream has staged, or that has no time which can be true. */
function earliestCommit(manifest: Manifest | undefined, streams: string[]): number | undefined {
  if (!manifest || !streams.some((name) => manifest.sources[name]?.batch === manifest.number)) return undefined;
  const earliest = Math.min(...manifest.entries.map(({ times }) => times?.first ?? Number.POSITIVE_INFINITY));
  return earliest <= Date.parse(manifest.at) * 1000 + CLOCK_SLACK_MICROS ? earliest : undefined;
}
