import { TimeoutError } from "p-timeout";
import { isKind, messageOf } from "../../../model/errors.js";
import { FIX_WHAT_SPARK_NAMES, StatementError } from "../../../targets/spark/statement-error.js";
import type { Step, Ways } from "../../../targets/spark/ways.js";
import type { CheckRunner, Verdict } from "../check-runner.js";

/** Something that stagemerge takes for granted of a cluster, and one line of `doctor`. */
export interface Assumption<Subject> {
  check: string;
  /** The earlier checks that must have held. */
  needs?: string | string[];
  /** The steps of the engine whose other ways this line tells of. */
  steps?: Step[];
  /** For an error that has no fix of its own. */
  fix: string;
  /** Set if tables merge without it: what then does not work. A refusal is only a warning. */
  without?: string;
  /** Tries it and checks the outcome. Returns what was found, or throws. */
  attempt(subject: Subject): Promise<string | Verdict>;
}

/** The cluster took a statement, and did something else than it should. */
export class WrongOutcome extends Error {}

/** `what` names the thing compared. Both values are the doctor's own. */
export function expectEqual(what: string, found: unknown, expected: unknown): void {
  const [is, wanted] = [JSON.stringify(found), JSON.stringify(expected)];
  if (is !== wanted) throw new WrongOutcome(`${what} should be ${wanted}, but the cluster gives ${is ?? "nothing"}`);
}

/** The assumptions with these names, and those that they need. */
export function withNeeds<Subject>(all: Assumption<Subject>[], checks: string[]): Assumption<Subject>[] {
  const wanted = new Set(checks);
  for (const { check, needs = [] } of all.toReversed())
    if (wanted.has(check)) for (const need of [needs].flat()) wanted.add(need);
  return all.filter(({ check }) => wanted.has(check));
}

/** Tries assumptions in their order, and skips those that need one which did not hold. */
export class Trial {
  /** For each check that did not hold, the first failure behind that. */
  private readonly blockers = new Map<string, string>();
  /** The check during which the cluster stopped answering. Its statement may still be running. */
  private outage: string | undefined;

  constructor(private readonly runner: CheckRunner) {}

  /** Counts a check from elsewhere as failed. */
  block(check: string): void {
    this.blockers.set(check, check);
  }

  /** `ways` gives those of the subject's engine. */
  async run<Subject>(assumptions: Assumption<Subject>[], subject: Subject, ways: () => Ways): Promise<void> {
    for (const assumption of assumptions) {
      if (this.runner.signal?.aborted) return;
      const { check, needs = [], fix } = assumption;
      const blocker =
        [needs]
          .flat()
          .map((need) => this.blockers.get(need))
          .find(Boolean) ?? this.outage;
      this.blockers.set(check, blocker ?? check);
      if (blocker) this.runner.skip([check], blocker);
      else await this.runner.check(check, fix, () => this.judge(assumption, subject, ways));
      if (!blocker && isOutage(this.runner.lastError)) this.outage = check;
    }
  }

  private async judge<Subject>(assumption: Assumption<Subject>, subject: Subject, ways: () => Ways): Promise<Verdict> {
    const { check, steps = [], without, fix } = assumption;
    try {
      const outcome = await assumption.attempt(subject);
      this.blockers.delete(check);
      const others = steps.flatMap((step) => ways().otherWay(step) ?? []);
      return withOtherWays(typeof outcome === "string" ? { status: "ok", message: outcome } : outcome, others);
    } catch (cause) {
      if (!isKind(cause, "engine")) throw cause;
      // Spark's own refusals have only a general fix.
      const advice = cause.fix && cause.fix !== FIX_WHAT_SPARK_NAMES ? cause.fix : fix;
      const message = messageOf(cause);
      if (without) return { status: "warning", message, fix: `${without} ${advice}`, cause };
      return { status: "failed", message, fix: advice, cause };
    }
  }
}

/** A statement that Spark ran and failed is none, whatever its kind. */
function isOutage(error: unknown): boolean {
  if (!isKind(error, "transient")) return error instanceof TimeoutError;
  return !(error instanceof StatementError || error.cause instanceof StatementError);
}

export function withOtherWays(verdict: Verdict, others: { way: string; refusal: unknown }[]): Verdict {
  const [first] = others;
  if (!first) return verdict;
  const way = [...new Set(others.map((other) => other.way))].join(", and ");
  const message = `${verdict.message}\nAnother way is in use: ${way}. The usual one failed: ${messageOf(first.refusal)}`;
  return { ...verdict, message, way, cause: first.refusal };
}
