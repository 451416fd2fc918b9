import { appendFile, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { Key } from "../fold/keys.js";
import { copyOf } from "../fold/lazy-cells.js";
import type { Replay } from "../fold/replay.js";
import type { TypedChange } from "../fold/typed-change.js";

/**
 * All changes to fold, in groups that share no key and hold about `maxWeight` of replayed changes each.
 * A replay can be as large as all kept batches, so several groups wait their turn on disk. Each gets every truncate.
 */
export async function* partitions(
  fresh: TypedChange[],
  replay: Replay,
  maxWeight: number,
): AsyncIterable<TypedChange[]> {
  const count = Math.ceil(replay.replayed.weight / maxWeight);
  if (count <= 1) {
    const earlier: TypedChange[][] = [];
    for await (const changes of replay.earlierChanges()) earlier.push(changes);
    yield earlier.reverse().flat().concat(fresh);
    return;
  }

  const folder = await mkdtemp(join(tmpdir(), "stagemerge-replay-"));
  const spill = async (changes: TypedChange[]): Promise<void> => {
    const groups = Array.from({ length: count }, (): TypedChange[] => []);
    for (const lazy of changes) {
      const change = { ...lazy, cells: copyOf(lazy.cells) };
      if (replay.isTruncate(change)) for (const group of groups) group.push(change);
      else groups[replay.linked.has(change.key) ? 0 : hash(change.key) % count]?.push(change);
    }
    for (const [number, group] of groups.entries())
      await appendFile(join(folder, String(number)), framed(serialize(group)));
  };
  try {
    await spill(fresh);
    for await (const changes of replay.earlierChanges()) await spill(changes);
    for (let number = 0; number < count; number++)
      yield [...frames(await readFile(join(folder, String(number))))].flat();
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function hash(key: Key): number {
  let sum = 0;
  for (let at = 0; at < (key?.length ?? 0); at++) sum = Math.imul(sum ^ (key as string).charCodeAt(at), 16_777_619);
  return sum >>> 8;
}

function framed(bytes: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  return Buffer.concat([length, bytes]);
}

function* frames(file: Buffer): Iterable<TypedChange[]> {
  for (let at = 0; at < file.length; ) {
    const end = at + 4 + file.readUInt32LE(at);
    yield deserialize(file.subarray(at + 4, end));
    at = end;
  }
}
