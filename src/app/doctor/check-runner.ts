import ms from "ms";
import pTimeout from "p-timeout";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { Report } from "./report.js";

/** `cause` is the error behind a finding, whose codes go into the report. */
export type Verdict = Omit<Finding, "check"> & { cause?: unknown };

/** A string is the message of a check that passed. */
export type Outcome = string | Verdict | Finding[];

/** Runs the doctor's checks one by one. No check can hang or throw, and each failure has a fix. */
export class CheckRunner {
  readonly findings: Finding[] = [];
  /** What the last check threw, if anything. */
  lastError: unknown;

  constructor(
    private readonly timeoutMs: number,
    private readonly onFinding: (finding: Finding) => void,
    readonly report: Report = new Report(),
    /** Once it is aborted, no further statement is tried on a cluster, and what was made there is removed. */
    readonly signal?: AbortSignal,
  ) {}

  /** Runs one check and returns false if it failed. `fix` is for errors that have no fix of their own. */
  async check(check: string, fix: string, work: () => Promise<Outcome> | Outcome): Promise<boolean> {
    const began = Date.now();
    this.lastError = undefined;
    const outcome = await this.withTimeout(work).catch((cause: unknown): Outcome => {
      this.lastError = cause;
      const ownFix = cause instanceof StagemergeError ? cause.fix : undefined;
      return { status: "failed", message: messageOf(cause), fix: ownFix ?? fix, cause };
    });
    const verdict = typeof outcome === "string" ? { status: "ok" as const, message: outcome } : outcome;
    const verdicts: (Finding & Verdict)[] = Array.isArray(verdict) ? verdict : [{ check, ...verdict }];
    for (const { cause, ...finding } of verdicts) this.add(finding, cause, Date.now() - began);
    return verdicts.every(({ status }) => status !== "failed");
  }

  /** Says that these checks are not tried, since they need the check `needed`. */
  skip(checks: string[], needed: string): void {
    for (const check of checks) this.add({ check, status: "skipped", message: `Not tried: it needs \`${needed}\`` });
  }

  async withTimeout<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const message = `No answer within ${ms(this.timeoutMs)} (--timeout allows more)`;
    return pTimeout(Promise.resolve(work()), { milliseconds: this.timeoutMs, message });
  }

  private add(finding: Finding, cause?: unknown, millis?: number): void {
    this.findings.push(finding);
    this.report.addResult(finding, cause, millis);
    this.onFinding(finding);
  }
}
