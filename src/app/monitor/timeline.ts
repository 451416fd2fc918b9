import type { PipelineEvent } from "../../model/events.js";
import type { StageSummary } from "./stage-reader.js";

export const MINUTES_KEPT = 60;
const MINUTE_MS = 60_000;
const MESSAGES_KEPT = 10;

export interface Minute {
  staged: number;
  merged: number;
  /** The longest lag of any table. Undefined if the stage was not read in that minute. */
  lagSeconds?: number;
}

export interface Message {
  at: number;
  kind: "notice" | "retrying";
  text: string;
}

/** What this worker has seen lately, for the status page. */
export class Timeline {
  /** Newest first. */
  messages: Message[] = [];
  private readonly byNumber = new Map<number, Minute>();

  listen(event: PipelineEvent): void {
    if (event.type === "staged") this.current().staged += event.changes;
    else if (event.type === "merged") {
      const { counts } = event;
      this.current().merged += counts.insert + counts.update + counts.delete + counts.truncate + counts.repeats;
    } else if (event.type === "notice") this.remember("notice", event.message);
    else if (event.type === "retrying") this.remember("retrying", event.error.message);
  }

  record({ tables }: StageSummary): void {
    const minute = this.current();
    minute.lagSeconds = tables.reduce((worst, { lagSeconds }) => Math.max(worst, lagSeconds), minute.lagSeconds ?? 0);
  }

  /** The minutes of the last hour, oldest first, including the current minute. */
  minutes(): Minute[] {
    const first = minuteNumber() - MINUTES_KEPT + 1;
    return Array.from({ length: MINUTES_KEPT }, (_, i) => this.byNumber.get(first + i) ?? { staged: 0, merged: 0 });
  }

  private current(): Minute {
    const number = minuteNumber();
    const minute = this.byNumber.get(number) ?? { staged: 0, merged: 0 };
    this.byNumber.set(number, minute);
    for (const old of this.byNumber.keys()) if (old <= number - MINUTES_KEPT) this.byNumber.delete(old);
    return minute;
  }

  private remember(kind: Message["kind"], text: string): void {
    const others = this.messages.filter((message) => message.text !== text);
    this.messages = [{ at: Date.now(), kind, text }, ...others].slice(0, MESSAGES_KEPT);
  }
}

function minuteNumber(): number {
  return Math.floor(Date.now() / MINUTE_MS);
}
