import { sha256 } from "../../model/digest.js";
import type { BatchEntry } from "../../model/manifest.js";
import type { Store } from "../../model/store.js";
import { sortable } from "../../storage/stores/json.js";
import type { DigestCache } from "../fold/repeats/long-position.js";

const CHECKSUM_LENGTH = 64;

/**
 * Keeps the digests of a table's batches in the stage, each file after its own checksum. They can always be made again
 * from the batch, so a file that is missing or damaged costs only time.
 */
export class StoredDigests implements DigestCache {
  constructor(
    private readonly store: Store,
    private readonly folder: string,
  ) {}

  async get(batch: BatchEntry, kind: string): Promise<Float64Array | undefined> {
    const file = await this.store.get(this.pathOf(batch, kind));
    if (!file) return undefined;
    const bytes = new Uint8Array(file.subarray(CHECKSUM_LENGTH));
    return file.toString("latin1", 0, CHECKSUM_LENGTH) === sha256(bytes) ? new Float64Array(bytes.buffer) : undefined;
  }

  async set(batch: BatchEntry, kind: string, digests: Float64Array): Promise<void> {
    const bytes = new Uint8Array(digests.buffer);
    await this.store.putIfAbsent(this.pathOf(batch, kind), Buffer.concat([Buffer.from(sha256(bytes)), bytes]));
  }

  /** The batch's checksum tells it from another that had its number before the stage was restored. */
  private pathOf({ batch, file }: BatchEntry, kind: string): string {
    return `${this.folder}/${sortable(batch)}-${sha256(file.sha256 + kind).slice(0, 16)}`;
  }
}
