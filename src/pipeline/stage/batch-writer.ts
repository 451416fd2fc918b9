import { isKind, StagemergeError } from "../../model/errors.js";
import { filesOf, type Manifest } from "../../model/manifest.js";
import type { Progress, SidecarFile, Source } from "../../model/source.js";
import { withLoadedRows } from "./loaded-batch.js";
import { type BatchContext, OpenBatch } from "./open-batch.js";
import type { Stage } from "./stage.js";
import type { StageSearch } from "./stage-search.js";

type Reader = Pick<Source, "name" | "shared">;

/** Commits one source's batches into the sequence that all sources share. */
export class BatchWriter {
  batch: OpenBatch;
  private readonly stage: Stage;
  private readonly search: StageSearch;

  private constructor(
    private readonly context: BatchContext,
    private readonly source: Reader,
    base: Manifest,
  ) {
    this.stage = context.stage;
    this.search = this.stage.search();
    this.batch = new OpenBatch(base, context, this.search);
  }

  static async open(context: BatchContext, source: Reader): Promise<BatchWriter> {
    const base = await context.stage.newest();
    await context.stage.publishSidecars(base);
    return new BatchWriter(context, source, base);
  }

  get checkpoint(): unknown {
    return this.batch.base.sources[this.source.name]?.checkpoint;
  }

  /** Tries until it wins a batch number. `beforeWrite` runs in each attempt, once the batch has its final ranks. */
  async commit(progress: Progress, sidecars: SidecarFile[], beforeWrite?: () => void): Promise<Manifest> {
    const rows = await progress.loadedRows?.();
    for (;;) {
      await this.catchUp();
      beforeWrite?.();
      const manifest = await this.batch
        .write(this.stage, this.source.name, progress, sidecars)
        .then((written) => (rows ? withLoadedRows(this.stage, written, rows) : written))
        .catch(writeAgain);
      if (await this.stage.commit(manifest, this.batch.base)) {
        this.batch = new OpenBatch(manifest, this.context, this.search);
        return manifest;
      }
      for (const { path } of manifest.entries.flatMap(filesOf)) await this.stage.store.delete(path);
    }
  }

  private async catchUp(): Promise<void> {
    const { base } = this.batch;
    const newest = await this.stage.newest();
    if (newest.id === base.id) return;
    const { name, shared } = this.source;
    if (!shared && newest.sources[name]?.batch !== base.sources[name]?.batch) {
      throw new StagemergeError("conflict", `Another process is staging from ${name} too, and has committed first`, {
        fix: "Nothing is lost or doubled. Run again when it has finished.",
      });
    }
    this.batch = await this.batch.rebase(newest);
  }
}

/** A file that is found damaged before its manifest is written is only a leftover, as the next attempt has new names. */
function writeAgain(error: unknown): never {
  if (!isKind(error, "damaged")) throw error;
  throw new StagemergeError("transient", error.message, { fix: "Nothing is lost. Run again.", cause: error });
}
