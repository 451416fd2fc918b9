import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { allEnded } from "../../model/all-ended.js";
import { StagemergeError } from "../../model/errors.js";
import type { Store, StoredObject } from "../../model/store.js";

/** Together these bound the memory that a copy takes. */
const PIECE_BYTES = 8 << 20;
const OBJECTS_AT_ONCE = 8;

/** Copies objects, and reads each copy back to compare it. One that is already there and equal is not written again. */
export async function copyObjects(from: Store, to: Store, objects: StoredObject[]): Promise<void> {
  const limit = pLimit(OBJECTS_AT_ONCE);
  let hasFailed = false;
  const copy = async (object: StoredObject): Promise<void> => {
    if (hasFailed) return;
    await copyObject(from, to, object).catch((error: unknown) => {
      hasFailed = true;
      throw error;
    });
  };
  await allEnded(objects.map((object) => limit(copy, object)));
}

/** Undefined if there is no such object. */
export async function digestOf(store: Store, path: string): Promise<string | undefined> {
  const hash = createHash("sha256");
  let isThere = false;
  for await (const piece of piecesOf(store, path)) {
    hash.update(piece);
    isThere = true;
  }
  return isThere ? hash.digest("hex") : undefined;
}

async function copyObject(from: Store, to: Store, { path, size }: StoredObject): Promise<void> {
  const present = await digestOf(to, path);
  if (present !== undefined && present === (await digestOf(from, path))) return;
  const written = await (size < PIECE_BYTES ? copySmall(from, to, path) : copyLarge(from, to, path));
  // Retention may remove what was listed. The caller finds out whether that matters.
  if (written === undefined || written === (await digestOf(to, path))) return;
  throw new StagemergeError("store", `${to.locate(path)} differs from ${from.locate(path)} after it was copied`, {
    fix: "See that nothing else writes there, and run the command again.",
  });
}

async function copySmall(from: Store, to: Store, path: string): Promise<string | undefined> {
  const bytes = await from.get(path);
  if (bytes) await to.put(path, bytes);
  return bytes && createHash("sha256").update(bytes).digest("hex");
}

async function copyLarge(from: Store, to: Store, path: string): Promise<string | undefined> {
  const folder = await mkdtemp(join(tmpdir(), "stagemerge-copy-"));
  const [file, hash] = [join(folder, "object"), createHash("sha256")];
  let size = 0;
  async function* hashed(): AsyncIterable<Buffer> {
    for await (const piece of piecesOf(from, path)) {
      hash.update(piece);
      size += piece.length;
      yield piece;
    }
  }
  try {
    await pipeline(hashed(), createWriteStream(file));
    if (size === 0) return undefined;
    await to.putFile(path, file);
    return hash.digest("hex");
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function* piecesOf(store: Store, path: string): AsyncIterable<Buffer> {
  for (let start = 0; ; start += PIECE_BYTES) {
    const piece = await store.getRange(path, start, PIECE_BYTES);
    if (piece) yield piece;
    if (piece?.length !== PIECE_BYTES) return;
  }
}
