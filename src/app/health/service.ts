import { isKind, messageOf, StagemergeError } from "../../model/errors.js";
import { pause } from "../../model/retry.js";
import type { PartHealth, PastOutage } from "./health.js";

export interface Fault {
  message: string;
  fix?: string | undefined;
  /** Set for a source that answers but sends nothing, with the time from which that has been too long. */
  state?: "silent";
  since?: string;
}

/** Something that a worker depends on. */
export interface ServiceDefinition extends Pick<PartHealth, "kind" | "name" | "title"> {
  /** Changes get through without it, so its outage is only a warning. */
  isOptional?: boolean;
  /** The pause between two probes while all is well. */
  everyMs: number;
  /** Asks it something cheap, and fails if it does. `signal` aborts if the answer is no longer awaited. */
  probe(signal: AbortSignal): Promise<unknown>;
  /** What to do if a probe gets no answer. */
  fix: string;
  /** A fault that the worker knows of in another way. It counts only while the probes and the calls work. */
  otherFault?(): Fault | undefined;
  close?(): Promise<void>;
}

export interface ServiceListener {
  onChange(part: PartHealth): void;
  /** A probe has had no answer. The worker's own calls may hang in the same way, and so report nothing. */
  onSilence(part: PartHealth): void;
}

const SILENCE_SECONDS = 10;

/** The pause between two probes after a failure. */
const HURRIED_MS = 1000;

/** Fewer failed calls than this, or failures for less time, are mishaps. */
const OUTAGE = { calls: 3, millis: 3000 };

/** A call that has failed is tried again within this time. */
const LONGEST_RETRY_MS = 50_000;

/**
 * Judges one service. It is down if two probes in a row fail or one hangs, which shows an outage even while the worker
 * is idle. It is also down while the worker's own calls keep failing, which shows what a probe is too shallow for.
 */
export class Service {
  private probeFault: Fault | undefined;
  private failedProbes = 0;
  private failedCalls: { count: number; first: number; last: number; fault: Fault } | undefined;
  private fault: Fault | undefined;
  private isProbed = false;
  private since = new Date().toISOString();
  private lastOutage: PastOutage | undefined;
  private waking = new AbortController();

  constructor(
    readonly definition: ServiceDefinition,
    private readonly listener: ServiceListener,
  ) {}

  get hasFailingCalls(): boolean {
    return this.failedCalls !== undefined;
  }

  health(): PartHealth {
    this.judge();
    const { fault, since, lastOutage } = this;
    const { kind, name, title, isOptional } = this.definition;
    const part = { kind, name, title, since, cause: fault?.message ?? null, fix: fault?.fix ?? null, lastOutage };
    if (fault) return { ...part, state: stateOf(fault), level: isOptional ? "warning" : "down" };
    return this.isProbed ? { ...part, state: "up", level: "ok" } : { ...part, state: "being checked", level: "busy" };
  }

  callFailed(fault: Fault): void {
    this.judge();
    const now = performance.now();
    const { count = 0, first = now } = this.failedCalls ?? {};
    this.failedCalls = { count: count + 1, first, last: now, fault };
    if (count === 0) this.hurry();
    this.judge();
  }

  callWorked(): void {
    this.failedCalls = undefined;
    this.judge();
  }

  hurry(): void {
    this.waking.abort();
  }

  /** Probes until `signal` aborts. */
  async watch(signal: AbortSignal): Promise<void> {
    const stop = (): void => this.hurry();
    signal.addEventListener("abort", stop);
    while (!signal.aborted) {
      this.waking = new AbortController();
      const isSuspect = await this.probe(signal);
      await pause(isSuspect ? HURRIED_MS : this.definition.everyMs, isSuspect ? signal : this.waking.signal);
    }
    await this.definition.close?.();
  }

  /** Returns whether the next probe is to come soon. */
  private async probe(signal: AbortSignal): Promise<boolean> {
    const [givingUp, answered] = [new AbortController(), new AbortController()];
    const asking = this.definition.probe(givingUp.signal).then(
      () => "answer" as const,
      (error: unknown) => ({ error }),
    );
    const outcome = await Promise.race([asking, silence(answered.signal, signal)]);
    answered.abort();
    if (outcome === "silence") givingUp.abort();
    if (signal.aborted) return false;
    if (outcome === "answer") {
      // The outage explains the calls that have failed during it.
      if (this.probeFault) this.failedCalls = undefined;
      [this.probeFault, this.failedProbes] = [undefined, 0];
    } else if (outcome === "silence") {
      this.probeFault = { message: `It has not answered for ${SILENCE_SECONDS} seconds`, fix: this.definition.fix };
    } else if (++this.failedProbes >= 2 || this.probeFault) this.probeFault = this.faultOf(outcome.error);
    if (!this.isProbed && outcome === "answer") {
      this.isProbed = true;
      this.listener.onChange(this.health());
    }
    if (outcome === "silence") this.listener.onSilence(this.health());
    else this.judge();
    // A refusal, as of a password, does not end by itself.
    const isRefused = typeof outcome === "object" && this.probeFault && isKind(outcome.error, "config");
    return outcome !== "answer" && !isRefused;
  }

  private faultOf(error: unknown): Fault {
    return { message: messageOf(error), fix: (error instanceof StagemergeError && error.fix) || this.definition.fix };
  }

  private judge(): void {
    const [before, now] = [this.fault, new Date().toISOString()];
    this.fault = this.probeFault ?? this.faultOfCalls() ?? this.definition.otherFault?.();
    if (stateOf(before) === stateOf(this.fault)) return;
    if (before) this.lastOutage = { from: this.since, to: now, cause: before.message };
    this.since = this.fault?.since ?? now;
    this.listener.onChange(this.health());
  }

  private faultOfCalls(): Fault | undefined {
    if (!this.failedCalls) return undefined;
    const { count, first, last, fault } = this.failedCalls;
    // An idle call that works says nothing. But the waits double, so the next failure of an outage would be due by now.
    if (performance.now() - last > Math.min(1.5 * (last - first) + SILENCE_SECONDS * 1000, LONGEST_RETRY_MS))
      this.failedCalls = undefined;
    return this.failedCalls && count >= OUTAGE.calls && last - first >= OUTAGE.millis ? fault : undefined;
  }
}

function stateOf(fault: Fault | undefined): string {
  return fault ? (fault.state ?? "down") : "up";
}

/** It counts short pauses, so that a fold which blocks this process is not held against the service. */
async function silence(answered: AbortSignal, stopped: AbortSignal): Promise<"silence"> {
  for (let ticks = 0; ticks < SILENCE_SECONDS * 4 && !answered.aborted && !stopped.aborted; ticks++)
    await pause(250, answered);
  return "silence";
}
