import { messageOf, StagemergeError, withFix } from "../model/errors.js";
import type { PipelineEvent } from "../model/events.js";
import { printable } from "./output.js";

const CLEAR_LINE = "\r\x1b[K";

/** Writes to standard error: notices, errors and, on a terminal, one line of progress. */
class Terminal {
  private staged = 0;
  private merged = 0;
  private showsProgress = false;

  listen(event: PipelineEvent): void {
    if (event.type === "notice") this.say(event.message);
    else if (event.type === "retrying") this.showProgress(`Trying again: ${printable(event.error.message)}`);
    else if (event.type === "staged" || event.type === "merged") {
      if (event.type === "staged") this.staged += event.changes;
      else this.merged += event.counts.insert + event.counts.update + event.counts.delete + event.counts.repeats;
      this.showProgress(
        `${this.staged.toLocaleString("en")} changes staged, ${this.merged.toLocaleString("en")} merged`,
      );
    }
  }

  say(message: string): void {
    this.clear();
    process.stderr.write(`${printable(message, "\n\t")}\n`);
  }

  /** Prints cause and fix, and makes the command fail. */
  fail(error: unknown): void {
    process.exitCode = 1;
    if (error instanceof StagemergeError) this.say(`Error: ${withFix(error)}`);
    else
      this.say(
        `Unexpected error: ${messageOf(error)}\nNothing staged is lost. Set STAGEMERGE_DEBUG=1 to see where it arose.`,
      );
    if (process.env.STAGEMERGE_DEBUG) console.error(error);
  }

  clear(): void {
    if (this.showsProgress) process.stderr.write(CLEAR_LINE);
    this.showsProgress = false;
  }

  private showProgress(line: string): void {
    if (!process.stderr.isTTY) return;
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1));
    this.showsProgress = true;
  }
}

export const terminal = new Terminal();

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("h") ? "es" : "s"}`;
}
