import { StagemergeError } from "../../model/errors.js";
import type { Progress, Source } from "../../model/source.js";
import { formatTimestamp, parseTimestamp } from "../../model/values/time.js";
import type { SourceContext } from "../source-context.js";
import { inspectStream, NO_LIMITS, type SizeLimits } from "./check-stream.js";
import { beginOf, type Checkpoint, EARLIEST, FIRST_RUN, startingPoint } from "./checkpoint.js";
import { Connection } from "./connection.js";
import { type Endpoint, endpointOf, Refusal, streamSettingsOf } from "./endpoint.js";
import { StreamReader, type StreamRecord } from "./stream-reader.js";

/** The notices that each run has reported, so that a reconnection does not repeat them. */
const reported = new WeakMap<SourceContext["stage"], Set<string>>();

/** Reads a GoldenGate Data Stream. A lost connection throws `transient`; the next read resumes at the checkpoint. */
export async function openDataStreamSource(context: SourceContext): Promise<Source> {
  return new DataStreamSource(context, await endpointOf(context.settings));
}

class DataStreamSource implements Source<StreamRecord> {
  readonly name = "dataStream";
  private taken: Checkpoint | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly endpoint: Endpoint,
  ) {}

  async *read(saved: unknown, signal: AbortSignal): AsyncIterable<StreamRecord[]> {
    const start = await this.startOf(saved as Checkpoint | undefined);
    try {
      const limits = await this.checkSettings(signal);
      if (!start.last) await this.checkTrailReaches(start.begin, signal);
      yield* this.follow(start, limits, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  take({ checkpoint }: StreamRecord): void {
    this.taken = checkpoint;
  }

  progress(): Progress | undefined {
    const checkpoint = this.taken;
    this.taken = undefined;
    return checkpoint && { checkpoint };
  }

  private async startOf(saved: Checkpoint | undefined): Promise<Checkpoint> {
    const { settings, stage } = this.context;
    const { replayFrom } = streamSettingsOf(settings);
    const begin = replayFrom && beginOf(replayFrom, settings.timeZone);
    const start = startingPoint(saved, begin, (await stage.newest()).number);
    const from = start.begin === EARLIEST ? "the oldest record in its trail" : start.begin;
    if (start !== saved) this.notify(`Reading ${this.endpoint.shown} from ${from}`);
    return start;
  }

  /** Refuses stream settings that damage data, and returns the sizes at which a LOB or a record is truncated. */
  private async checkSettings(signal: AbortSignal): Promise<SizeLimits> {
    const { acceptCutLobs } = streamSettingsOf(this.context.settings);
    const { findings, limits } = await inspectStream(this.endpoint, acceptCutLobs, signal);
    const failed = findings.filter(({ status }) => status === "failed");
    if (failed.length > 0) {
      throw new StagemergeError("config", failed.map(({ message }) => message).join("\n"), {
        fix: failed.map(({ fix }) => fix).join(" "),
      });
    }
    for (const { status, message, fix } of findings) if (status === "warning") this.notify(`${message}. ${fix}`);
    return acceptCutLobs ? NO_LIMITS : limits;
  }

  /** Asked for a time that its trail no longer has, a server may start later without warning. */
  private async checkTrailReaches(begin: string, signal: AbortSignal): Promise<void> {
    const wanted = parseTimestamp(begin, "UTC");
    if (!wanted) return;
    for await (const records of this.follow(FIRST_RUN, NO_LIMITS, signal)) {
      if (records.length === 0) continue;
      const oldest = records[0]?.checkpoint.last?.time;
      if (oldest === undefined || oldest <= wanted.micros) return;
      return this.notify(
        `The trail's oldest change was committed at ${formatTimestamp(BigInt(oldest))}, after \`replayFrom\`. ` +
          "Changes between the two, if any, are missing: check each table with `stagemerge verify TABLE`.",
      );
    }
  }

  private async *follow(
    start: Checkpoint,
    limits: SizeLimits,
    signal: AbortSignal,
    begin = start.begin,
  ): AsyncIterable<StreamRecord[]> {
    const name = `stream ${this.endpoint.url.pathname.split("/").at(-1)}`;
    const reader = new StreamReader(this.context, name, start, limits);
    try {
      for await (const message of new Connection(this.endpoint, begin).messages(signal))
        yield await reader.recordsOf(message);
    } catch (error) {
      if (!(error instanceof Refusal) || reader.hasBegun || begin === EARLIEST) throw error;
      if (!start.last) throw refusedStart(error, begin);
      // A refusal may mean a purged position or a passing failure. The trail's oldest records show which.
      this.notify(`${error.message}. Looking for the saved position from the start of the trail.`);
      yield* this.follow(start, limits, signal, EARLIEST);
    }
  }

  private notify(message: string): void {
    const { stage, listen } = this.context;
    const messages = reported.get(stage) ?? new Set();
    if (!messages.has(message)) listen({ type: "notice", message });
    reported.set(stage, messages.add(message));
  }
}

function refusedStart({ kind, message, fix = "" }: Refusal, begin: string): StagemergeError {
  return new StagemergeError(kind, `${message}, when asked to begin at ${begin}`, {
    fix: `Check that \`replayFrom\` is a time or a position that the stream's trail still has. ${fix}`.trim(),
  });
}
