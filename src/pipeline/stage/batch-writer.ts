import { isKind, StagemergeError } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import type { Progress, SidecarFile, Source } from "../../model/source.js";
import type { Settings } from "../../settings/settings.js";
import { OpenBatch } from "./open-batch.js";
import type { Stage } from "./stage.js";
import { StageSearch } from "./stage-search.js";

type Reader = Pick<Source, "name" | "shared">;

/** Commits one source's batches into the sequence that all sources share. */
export class BatchWriter {
  batch: OpenBatch;
  private readonly history: StageSearch;

  private constructor(
    private readonly stage: Stage,
    private readonly source: Reader,
    private readonly settings: Settings,
    base: Manifest,
  ) {
    this.history = new StageSearch(stage);
    this.batch = new OpenBatch(base, settings, this.history);
  }

  static async open(stage: Stage, source: Reader, settings: Settings): Promise<BatchWriter> {
    const base = await stage.newest();
    await stage.publishNotes(base);
    return new BatchWriter(stage, source, settings, base);
  }

  get checkpoint(): unknown {
    return this.batch.base.sources[this.source.name]?.checkpoint;
  }

  async commit(progress: Progress, notes: SidecarFile[]): Promise<Manifest> {
    for (;;) {
      await this.catchUp();
      const manifest = await this.batch.write(this.stage, this.source.name, progress, notes).catch(writeAgain);
      if (await this.stage.commit(manifest, this.batch.base)) {
        this.batch = new OpenBatch(manifest, this.settings, this.history);
        return manifest;
      }
      for (const { file } of manifest.entries) await this.stage.store.delete(file.path);
    }
  }

  private async catchUp(): Promise<void> {
    const { base } = this.batch;
    const newest = await this.stage.newest();
    if (newest.id === base.id) return;
    if (!this.source.shared && newest.sources[this.source.name]?.batch !== base.sources[this.source.name]?.batch) {
      throw new StagemergeError(
        "conflict",
        `Another process is staging from ${this.source.name} too, and has committed first`,
        {
          fix: "Nothing is lost or doubled. Run again when it has finished.",
        },
      );
    }
    this.batch = await this.batch.rebase(newest);
  }
}

/** A file that is found damaged before its manifest is written is only a leftover: the next attempt has new names. */
function writeAgain(error: unknown): never {
  if (!isKind(error, "damaged")) throw error;
  throw new StagemergeError("transient", error.message, { fix: "Nothing is lost. Run again.", cause: error });
}
