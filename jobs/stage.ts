import { isKind, StagemergeError } from "../src/model/errors.js";
import { AFTER_OUTAGE, nextWait, pause } from "../src/model/retry.js";
import type { Source } from "../src/model/source.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import { type IntakeContext, type IntakeOptions, type IntakeResult, runIntake } from "../src/pipeline/stage/intake.js";

/** Time for the active reader's commit itself, beyond the interval between its rolls. */
const TAKEOVER_MARGIN_MS = 2000;

/**
 * Stages one source until it ends, `signal` aborts or a record stops it. After an outage, and after losing the source
 * to another worker, it opens the source again, which then goes on from the checkpoint in the stage.
 * With `untilCaughtUp`, the source ends where it did when it first answered.
 */
export async function stageJob(
  context: MergeContext,
  open: () => Promise<Source>,
  options: IntakeOptions & { signal: AbortSignal; untilCaughtUp?: boolean },
): Promise<Pick<IntakeResult, "stopped">> {
  const { signal, untilCaughtUp } = options;
  let end: unknown;
  for (let wait = 0; !signal.aborted; ) {
    let source: Source | undefined;
    try {
      source = await open();
      if (untilCaughtUp) end ??= await endOf(source, signal);
      const { failure, staged, stopped } = await runIntake(context, source, { ...options, end, announce: true });
      if (staged > 0) wait = 0;
      if (failure) throw failure;
      return { stopped };
    } catch (error) {
      if (source && isKind(error, "conflict")) {
        // A busy worker never goes quiet, but each of its commits brings the checkpoint nearer to the end.
        await (untilCaughtUp ? pause(AFTER_OUTAGE.shortest, signal) : standBy(context, source.name, signal));
      } else if (isKind(error, "transient")) {
        context.listen({ type: "retrying", error });
        wait = nextWait(wait, AFTER_OUTAGE);
        await pause(wait, signal);
        if (signal.aborted) throw error;
      } else throw error;
    }
  }
  return { stopped: false };
}

async function endOf(source: Source, signal: AbortSignal): Promise<unknown> {
  try {
    if (source.findEnd) return await source.findEnd(signal);
    throw new StagemergeError("config", `The source ${source.name} cannot tell where it ends`, {
      fix: "Run without --until-caught-up.",
    });
  } catch (error) {
    await source.close?.();
    throw error;
  }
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
