import { isKind } from "../src/model/errors.js";
import { AFTER_OUTAGE, nextWait, pause } from "../src/model/retry.js";
import type { Source } from "../src/model/source.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import { type IntakeContext, type IntakeOptions, type IntakeResult, runIntake } from "../src/pipeline/stage/intake.js";

/** Time for the active reader's commit itself, beyond the interval between its rolls. */
const TAKEOVER_MARGIN_MS = 2000;

/**
 * Stages one source until it ends, `signal` aborts or a record stops it. After an outage, and after losing the source
 * to another worker, it opens the source again, which then goes on from the checkpoint in the stage.
 */
export async function stageJob(
  context: MergeContext,
  open: () => Promise<Source>,
  options: IntakeOptions & { signal: AbortSignal },
): Promise<Pick<IntakeResult, "stopped">> {
  const { signal } = options;
  for (let wait = 0; !signal.aborted; ) {
    let source: Source | undefined;
    try {
      source = await open();
      const { failure, staged, stopped } = await runIntake(context, source, { ...options, announce: true });
      if (staged > 0) wait = 0;
      if (failure) throw failure;
      return { stopped };
    } catch (error) {
      if (source && isKind(error, "conflict")) await standBy(context, source.name, signal);
      else if (isKind(error, "transient")) {
        context.listen({ type: "retrying", error });
        wait = nextWait(wait, AFTER_OUTAGE);
        await pause(wait, signal);
        if (signal.aborted) throw error;
      } else throw error;
    }
  }
  return { stopped: false };
}

/** Waits until the other worker has missed two rolls. If that worker is only idle, reading beside it does no harm. */
async function standBy({ stage, settings, listen }: IntakeContext, source: string, signal: AbortSignal): Promise<void> {
  listen({ type: "notice", message: `Another worker is reading ${source}; standing by` });
  const quiet = 2 * settings.stage.rollInterval + TAKEOVER_MARGIN_MS;
  let last = { batch: 0, seenAt: performance.now() };
  while (performance.now() - last.seenAt < quiet) {
    await pause(quiet / 10, signal);
    if (signal.aborted) return;
    const batch = (await stage.newest()).sources[source]?.batch ?? 0;
    if (batch !== last.batch) last = { batch, seenAt: performance.now() };
  }
  listen({ type: "notice", message: `The other reader of ${source} has gone quiet; reading it here` });
}
