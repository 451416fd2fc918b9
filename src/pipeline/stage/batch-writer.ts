import { allEnded } from "../../model/all-ended.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { EncodedRows } from "../../model/loaded-rows.js";
import { filesOf, type Manifest } from "../../model/manifest.js";
import type { Progress, SidecarFile, Source } from "../../model/source.js";
import { storeLoadedRows } from "./loaded-batch.js";
import { type BatchContext, OpenBatch } from "./open-batch.js";
import type { Stage } from "./stage.js";
import type { StageSearch } from "./stage-search.js";

type Reader = Pick<Source, "name" | "shared">;

/** A stream gives the state that the manifest is to have. */
type BeforeWrite = () => Manifest["stream"];

/** Batches that follow each other this quickly are a backlog, in which a round trip to the store counts. */
const BUSY_MS = 2000;

/** Commits one source's batches into the sequence that all sources share. */
export class BatchWriter {
  batch: OpenBatch;
  private readonly stage: Stage;
  private readonly search: StageSearch;
  /** No other writer has committed since this one was opened. */
  private isAlone = true;
  private openedAt = performance.now();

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
  async commit(progress: Progress, sidecars: SidecarFile[], beforeWrite?: BeforeWrite): Promise<Manifest> {
    const rows = await progress.loadedRows?.();
    const attempt = async (): Promise<Manifest | undefined> => {
      const looking = this.stage.newest();
      // A busy writer that has had the stage to itself writes its files while it looks for others.
      if (!this.isAlone || performance.now() - this.openedAt > BUSY_MS) await this.catchUp(await looking);
      const { base } = this.batch;
      const [newest, manifest] = await allEnded([looking, this.writeFiles(progress, sidecars, rows, beforeWrite)]);
      if (newest.id === base.id && (await this.stage.commit(manifest, base))) {
        this.batch = new OpenBatch(manifest, this.context, this.search);
        this.openedAt = performance.now();
        return manifest;
      }
      this.isAlone = false;
      for (const { path } of manifest.entries.flatMap(filesOf)) await this.stage.store.delete(path);
      return undefined;
    };
    // A writer that has lost goes first. Otherwise a load's large batch would lose to a stream's small ones for ever.
    await this.stage.inTurn(() => {});
    let manifest = await attempt();
    // A turn's first attempt may still lose to a writer that began before it.
    while (!manifest) manifest = await this.stage.inTurn(async () => (await attempt()) ?? attempt());
    return manifest;
  }

  private async writeFiles(
    progress: Progress,
    sidecars: SidecarFile[],
    rows: EncodedRows | undefined,
    beforeWrite?: BeforeWrite,
  ): Promise<Manifest> {
    const stream = beforeWrite?.();
    return this.batch
      .write(this.stage, this.source.name, progress, sidecars)
      .then((written) => (stream ? { ...written, stream } : written))
      .then((written) => (rows ? storeLoadedRows(this.context, written, rows) : written))
      .catch(writeAgain);
  }

  private async catchUp(newest: Manifest): Promise<void> {
    const { base } = this.batch;
    if (newest.id === base.id) return;
    const { name, shared } = this.source;
    if (!shared && newest.sources[name]?.batch !== base.sources[name]?.batch) {
      throw new StagemergeError("conflict", `Another process is staging from ${name} too, and has committed first`, {
        fix: "Nothing is lost or doubled. Run again when it has finished.",
      });
    }
    this.isAlone = false;
    this.batch = await this.batch.rebase(newest);
  }
}

/** A file that is found damaged before its manifest is written is only a leftover, as the next attempt has new names. */
function writeAgain(error: unknown): never {
  if (!isKind(error, "damaged")) throw error;
  throw new StagemergeError("transient", error.message, { fix: "Nothing is lost. Run again.", cause: error });
}
