import type { Manifest } from "../../model/manifest.js";
import type { Boundary } from "../../model/source.js";
import type { SourceContext } from "../source-context.js";
import type { CaptureDatabase } from "./database.js";

/**
 * Finds out when the stream has passed the rows that loads and repairs have read. Until then such a table may be ahead of
 * the others, and is in no consistent point. No clock is compared: the WAL's end is asked for once the rows are staged.
 */
export class ReadWatch {
  private passed: number;
  private seen: Manifest | undefined;
  private awaited: (Required<Boundary> & { lsn: bigint }) | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly database: CaptureDatabase,
  ) {
    this.passed = context.settings.points === "off" ? Number.POSITIVE_INFINITY : 0;
  }

  get isWaiting(): boolean {
    return this.awaited !== undefined;
  }

  /** What the stream has newly passed, now that it stands at `lsn`. */
  async passedAt(lsn: bigint): Promise<Boundary | undefined> {
    const manifest = this.context.stage.known;
    if (!this.awaited && manifest !== this.seen) await this.lookAt(manifest);
    if (!this.awaited || lsn < this.awaited.lsn) return undefined;
    const { passed, time } = this.awaited;
    [this.passed, this.awaited] = [passed, undefined];
    return { passed, time };
  }

  private async lookAt(manifest: Manifest): Promise<void> {
    this.seen = manifest;
    const passed = Math.max(this.passed, manifest.stream?.passed ?? 0);
    const isNew = Object.values(manifest.heads).some(({ read }) => read && read.batch > passed && !read.goesOn);
    if (!isNew) return;
    const time = Number(await this.database.value("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000000)"));
    this.awaited = { passed: manifest.number, time, lsn: await this.database.markEnd() };
  }
}
