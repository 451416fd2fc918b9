import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";

/**
 * The last record among the manifests of a stage that has been moved. It takes the number of the next batch, so no
 * worker can stage another, and none acknowledges its source for records that the new stage lacks.
 */
export interface Seal {
  /** One that no version reads, so that those which know no seal stop too. */
  format: number;
  number: number;
  /** The settings that the move has changed, as the user wrote them. */
  movedTo: { stage: string; lake?: string };
  /** The tables that the stage had. */
  tables: string[];
}

const SEALED_FORMAT = 1_000_000;

export class Seals {
  private readonly log: NumberedLog<Seal>;

  constructor(store: Store) {
    this.log = new NumberedLog(store, "manifests");
  }

  async find(): Promise<Seal | undefined> {
    const newest = await this.log.newest();
    return newest && isSeal(newest) ? newest : undefined;
  }

  /** Undefined if a batch has taken that number. */
  async put(content: Omit<Seal, "format">): Promise<Seal | undefined> {
    const seal = { format: SEALED_FORMAT, ...content };
    return (await this.log.put(seal.number, seal)) ? seal : undefined;
  }

  remove({ number }: Seal): Promise<void> {
    return this.log.delete(number);
  }

  pathOf({ number }: Seal): string {
    return this.log.pathOf(number);
  }
}

export function isSeal(record: { format: number }): record is Seal {
  return record.format === SEALED_FORMAT;
}

export function sealedError({ movedTo: { stage, lake } }: Seal): StagemergeError {
  return new StagemergeError("config", `This stage has been moved to ${stage}`, {
    fix: `Set \`stage.url\` to ${stage}${lake ? ` and \`lake\` to ${lake}` : ""}. If \`stagemerge move\` was interrupted, first run it again as it was.`,
  });
}
