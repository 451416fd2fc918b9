import { attemptId } from "../../model/digest.js";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";

interface BindingRecord {
  id: string;
  target: string;
}

/** Ties a stage to the engine that it first merged into, so that a forgotten `engine.url` cannot send batches elsewhere. */
export class Binding {
  private readonly log: NumberedLog<BindingRecord>;
  private id: string | undefined;

  /** `target` names the engine, and holds no secret. */
  constructor(
    store: Store,
    private readonly target: string,
  ) {
    this.log = new NumberedLog(store, "binding");
  }

  async check(): Promise<void> {
    const record = this.id === undefined ? await this.log.newest() : undefined;
    if (record && record.target !== this.target) {
      const message = `This stage merges into ${record.target}, but the settings name ${this.target}`;
      throw new StagemergeError("config", message, {
        fix: "Correct `engine.url` or `lake`, or use another `stage.url`. If the same tables are now reached this way, run `stagemerge rebind`.",
      });
    }
    this.id ??= record?.id;
  }

  /** The stage's own id, made on first use. It is part of every Delta `txnAppId`. */
  async stageId(): Promise<string> {
    for (await this.check(); this.id === undefined; await this.check()) {
      await this.log.put(1, { id: attemptId(), target: this.target });
    }
    return this.id;
  }

  async rebind(): Promise<void> {
    const record = await this.log.newest();
    if (record && record.target !== this.target)
      await this.log.put((await this.log.newestNumber()) + 1, { ...record, target: this.target });
  }
}
