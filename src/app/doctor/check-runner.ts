import ms from "ms";
import pTimeout from "p-timeout";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";

/** A string is the message of a check that passed. */
export type Outcome = string | Omit<Finding, "check"> | Finding[];

/** Runs the doctor's checks one by one. No check can hang or throw, and each failure has a fix. */
export class CheckRunner {
  readonly findings: Finding[] = [];

  constructor(
    private readonly timeoutMs: number,
    private readonly onFinding: (finding: Finding) => void,
  ) {}

  /** Runs one check and returns false if it failed. `fix` is for errors that have no fix of their own. */
  async check(check: string, fix: string, work: () => Promise<Outcome> | Outcome): Promise<boolean> {
    const outcome = await this.withTimeout(work).catch((error: unknown): Outcome => {
      const ownFix = error instanceof StagemergeError ? error.fix : undefined;
      return { status: "failed", message: messageOf(error), fix: ownFix ?? fix };
    });
    const verdict = typeof outcome === "string" ? { status: "ok" as const, message: outcome } : outcome;
    const findings = Array.isArray(verdict) ? verdict : [{ check, ...verdict }];
    for (const finding of findings) {
      this.findings.push(finding);
      this.onFinding(finding);
    }
    return findings.every(({ status }) => status !== "failed");
  }

  async withTimeout<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const message = `No answer within ${ms(this.timeoutMs)} (--timeout allows more)`;
    return pTimeout(Promise.resolve(work()), { milliseconds: this.timeoutMs, message });
  }
}
