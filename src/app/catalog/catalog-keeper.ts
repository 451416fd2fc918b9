import { messageOf, StagemergeError } from "../../model/errors.js";
import type { StageContext } from "../open-stage.js";
import { Catalog } from "./catalog.js";

const LONGEST_PAUSE_MS = 3_600_000;

/** Updates the catalog at the end of a command. */
export async function updateCatalog(context: StageContext): Promise<void> {
  await CatalogKeeper.of(context)?.update();
}

/** Updates the catalog beside the merges, which never wait for it. No method fails: an error becomes a notice. */
export class CatalogKeeper {
  private readonly catalog: Catalog;
  private running: Promise<void> | undefined;
  private isDue = true;
  private outage: { pauseMs: number; until: number } | undefined;

  private constructor(private readonly context: StageContext) {
    this.catalog = new Catalog(context);
  }

  /** Undefined without a cluster. */
  static of(context: StageContext): CatalogKeeper | undefined {
    return context.settings.engine?.url ? new CatalogKeeper(context) : undefined;
  }

  /** Says that there may be a new table. */
  expectNews(): void {
    this.isDue = true;
  }

  /** After an outage it does nothing for a pause that doubles each time. */
  update(): Promise<void> {
    if (this.isDue && performance.now() >= (this.outage?.until ?? 0)) {
      this.running ??= this.attempt().finally(() => {
        this.running = undefined;
      });
    }
    return this.running ?? Promise.resolve();
  }

  /** Ends an update that still waits for the cluster. */
  close(): Promise<void> {
    return this.catalog.close().catch(() => {});
  }

  private async attempt(): Promise<void> {
    try {
      while (this.isDue) {
        this.isDue = false;
        for (const error of (await this.catalog.update()).errors) this.report("", error);
      }
      this.outage = undefined;
    } catch (error) {
      if (!this.outage) this.report("The catalog is not up to date, and is tried again later: ", error);
      const pauseMs = Math.min(
        this.outage ? 2 * this.outage.pauseMs : this.context.settings.monitor.refresh,
        LONGEST_PAUSE_MS,
      );
      [this.isDue, this.outage] = [true, { pauseMs, until: performance.now() + pauseMs }];
    } finally {
      await this.close();
    }
  }

  private report(start: string, error: unknown): void {
    const fix = error instanceof StagemergeError && error.fix ? `\n${error.fix}` : "";
    this.context.listen({ type: "notice", message: start + messageOf(error) + fix });
  }
}
