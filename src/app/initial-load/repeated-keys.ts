import { crc32 } from "node:zlib";
import { StagemergeError } from "../../model/errors.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { Spill } from "../../storage/files/spill.js";

const KEY_PARTS = 512;

/** Refuses a source in which two rows have the same key, since the table would silently keep only one of them. */
export async function refuseRepeatedKeys(source: SourceRows, keys: string[], signal: AbortSignal): Promise<void> {
  const indexes = keys.map((key) => source.columns.findIndex(({ name }) => name === key));
  const spill = new Spill<string>();
  try {
    for await (const rows of source.read()) {
      if (signal.aborted) return;
      for (const { place, values } of rows) {
        const key = stringifyExact(indexes.map((index) => values[index] ?? null));
        await spill.add(crc32(key) % KEY_PARTS, `${key}\t${JSON.stringify(place)}`);
      }
    }
    for (let part = 0; part < KEY_PARTS; part++) refuseRepeatsAmong(await spill.read(part), keys);
  } finally {
    await spill.remove();
  }
}

function refuseRepeatsAmong(lines: string[], keys: string[]): void {
  const seen = new Set<string>();
  for (const line of lines) {
    const [key, place] = line.split("\t") as [string, string];
    if (seen.has(key)) {
      const message = `${JSON.parse(place)}: a second row has the key ${keys.join(", ")} = ${key.slice(1, -1)}`;
      throw new StagemergeError("input", message, {
        fix: "Choose `keys` that tell the rows apart, or `mode: append`.",
      });
    }
    seen.add(key);
  }
}
