import { onTestFinished } from "vitest";
import { type OciStore, openOciStore } from "../../../src/storage/stores/oci-store.js";
import { ObjectStorageServer } from "../../support/object-storage.js";
import { scratchFolder } from "../../support/scratch.js";

export const HASTY = { silenceMs: 30_000, firstPauseMs: 1 };

export async function bucketStore(prefix = "cdc"): Promise<{ server: ObjectStorageServer; store: OciStore }> {
  const server = await ObjectStorageServer.start(scratchFolder());
  onTestFinished(() => server.stop());
  return { server, store: await openOciStore(`${server.url}/${prefix}`, server.settings, HASTY) };
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}
