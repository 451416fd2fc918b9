import { StagemergeError } from "../../model/errors.js";
import type { ChangeId } from "../../model/rank.js";

/** Stands for every change of a batch. */
export const WHOLE_BATCH = -1;

/** The error that stops one table while the others go on. Its changes stay staged. */
export class Hold extends StagemergeError {
  /** The changes that `stagemerge release` would set aside. */
  readonly blocking: ChangeId[];

  constructor(message: string, fix: string, blocking: ChangeId[] = []) {
    super("held", message, { fix });
    this.blocking = blocking.map(({ batch, index }) => ({ batch, index }));
  }
}

/** The hold of a table that has been dropped, replaced or restored, so that its recorded versions mean nothing. */
export class LostTable extends Hold {}
