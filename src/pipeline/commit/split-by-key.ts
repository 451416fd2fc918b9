import { hashOf } from "../../model/values/text-hash.js";
import { Spill } from "../../storage/files/spill.js";
import type { Replay } from "../fold/replay.js";
import type { TypedChange } from "../schema/change-converter.js";
import { copyOf } from "../schema/lazy-cells.js";

/**
 * Yields all changes to fold, in groups that share no key and hold about `maxBytes` of replayed changes each.
 * A replay can be as large as all kept batches, so several groups wait their turn on disk. Each gets every truncate.
 */
export async function* splitByKey(
  fresh: TypedChange[],
  replay: Replay,
  maxBytes: number,
): AsyncIterable<TypedChange[]> {
  const count = Math.ceil(replay.replayed.bytes / maxBytes);
  if (count <= 1) {
    const earlier: TypedChange[][] = [];
    for await (const changes of replay.earlierChanges()) earlier.push(changes);
    yield earlier.reverse().flat().concat(fresh);
    return;
  }

  const spill = new Spill<TypedChange>();
  const distribute = async (changes: TypedChange[]): Promise<void> => {
    const groups = Array.from({ length: count }, (): TypedChange[] => []);
    for (const lazy of changes) {
      const change = { ...lazy, cells: copyOf(lazy.cells) };
      if (replay.isTruncate(change)) for (const group of groups) group.push(change);
      else groups[replay.linkedKeys.has(change.key) ? 0 : hashOf(change.key ?? "") % count]?.push(change);
    }
    for (const [number, group] of groups.entries()) await spill.write(number, group);
  };
  try {
    await distribute(fresh);
    for await (const changes of replay.earlierChanges()) await distribute(changes);
    for (let number = 0; number < count; number++) yield await spill.read(number);
  } finally {
    await spill.remove();
  }
}
