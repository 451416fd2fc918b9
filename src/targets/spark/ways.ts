import { isKind, type StagemergeError } from "../../model/errors.js";

/** What the engine can do in more than one way. */
export type Step =
  | "setting"
  | "reset"
  | "fence"
  | "staged rows"
  | "detail"
  | "history"
  | "time travel"
  | "table with vectors"
  | "merge with vectors"
  | "rewritten rows"
  | "overwrite"
  | "replacement"
  | "compaction"
  | "purge"
  | "vacuum";

/** A way that is in use because the cluster refused the usual one. */
export interface OtherWay {
  /** Fixed words of ours, such as "the table's path", so a report may have them. */
  way: string;
  refusal: StagemergeError;
}

/** The ways of one step by their names, the usual one first. The others are told why the first was refused. */
export type Attempts<Result> = Record<string, (refusal?: StagemergeError) => Promise<Result>>;

/** Clusters differ in what they take. This finds a way that works, and keeps it for `doctor` to tell. */
export class Ways {
  private readonly others = new Map<Step, OtherWay>();

  /** Undefined while the usual way is in use. */
  otherWay(step: Step): OtherWay | undefined {
    return this.others.get(step);
  }

  note(step: Step, way: string, refusal: StagemergeError): void {
    this.others.set(step, { way, refusal });
  }

  /**
   * Tries one way after another while they are refused, which changes nothing, and at last throws the first refusal.
   * `isFinal` picks out the errors that another way would not mend.
   */
  async first<Result>(
    step: Step,
    attempts: Attempts<Result>,
    isFinal: (error: StagemergeError) => boolean = () => false,
  ): Promise<Result> {
    let refusal: StagemergeError | undefined;
    for (const [way, attempt] of Object.entries(attempts)) {
      try {
        const result = await attempt(refusal);
        if (refusal) this.note(step, way, refusal);
        return result;
      } catch (error) {
        if (!isKind(error, "engine") || isFinal(error)) throw error;
        refusal ??= error;
      }
    }
    throw refusal;
  }
}
