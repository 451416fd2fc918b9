import { allEnded } from "../../model/all-ended.js";
import type { StagemergeError } from "../../model/errors.js";
import { pause, retryTransient } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import type { LoadRun } from "../initial-load/table-load.js";
import { configuredSources } from "./sources.js";

/** While the database is read, the streams are read again at least this often. */
const LONGEST_PAUSE_MS = 10_000;
/** With capture, loads and comparisons wait for the next reading. */
const CAPTURE_PAUSE_MS = 500;

/** Reads the streams and the database for a run that is to catch up. */
export class CatchUpReader {
  /** `readStreams` stages each stream up to where it ends at that moment. */
  constructor(
    private readonly run: LoadRun,
    private readonly readStreams: () => Promise<void>,
  ) {}

  /** Stages what the streams have now, and does the initial loads. Returns why tables could not be loaded. */
  async read(): Promise<StagemergeError[]> {
    // Capture has to follow a table before it is loaded.
    if (this.run.context.settings.source.database?.capture) await this.readStreams();
    const first = await this.besideStreams(this.load(), this.readStreams());
    if (!first.hadLoads || configuredSources(this.run.context).length === 0) return first.errors;
    // A row whose key changed during a load may have escaped it. Only the changes of that time bring it back.
    await this.readStreams();
    return (await this.besideStreams(this.load())).errors;
  }

  /** Compares the tables that their merges have left in doubt, and returns whether there was any. */
  async compareDoubted(tables: TableName[]): Promise<boolean> {
    const { context, signal } = this.run;
    if (!context.settings.source.database || signal.aborted) return false;
    const { compareAfterDdl } = await import("../verify/verify-database.js");
    return this.besideStreams(compareAfterDdl(context, tables, { signal }));
  }

  private async load(): Promise<{ hadLoads: boolean; errors: StagemergeError[] }> {
    const { context, signal } = this.run;
    if (!context.settings.source.database?.initialLoad || signal.aborted) return { hadLoads: false, errors: [] };
    const { advanceLoads } = await import("../initial-load/worker-load.js");
    return retryTransient(Number.POSITIVE_INFINITY, context.listen, signal)(() => advanceLoads(this.run));
  }

  /**
   * Keeps reading the streams until `work` is done. A comparison with the database takes a stream that brings nothing for
   * a quiet one, and would repair rows whose changes are only unread.
   */
  private async besideStreams<Result>(work: Promise<Result>, underWay?: Promise<void>): Promise<Result> {
    const done = new AbortController();
    const over = AbortSignal.any([done.signal, this.run.signal]);
    const { stage, source } = this.run.context.settings;
    const interval = Math.min(stage.rollInterval, source.database?.capture ? CAPTURE_PAUSE_MS : LONGEST_PAUSE_MS);
    const keepReading = async (): Promise<void> => {
      await underWay;
      for (await pause(interval, over); !over.aborted; await pause(interval, over)) await this.readStreams();
    };
    const [result] = await allEnded([work.finally(() => done.abort()), keepReading()]);
    return result;
  }
}
