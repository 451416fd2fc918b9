import { finished } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";

/** How many compressed bytes are unpacked at a time. They unpack to at most about a thousand times as many. */
const STEP_BYTES = 32 * 1024;

/** Unpacks gzip. Truncated data throws only after all earlier bytes are yielded; `pipeline` would drop some. */
export async function* gunzip(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<Uint8Array> {
  const unpacked: Uint8Array[] = [];
  const stream = createGunzip({ chunkSize: 64 * 1024 }).on("data", (bytes) => unpacked.push(bytes));
  let damage: unknown;
  let stepDone = (): void => {};
  const closed = finished(stream).catch((error) => {
    damage = error;
    stepDone();
  });
  let length = 0;
  let unpaddedLength = 0;
  try {
    for await (const chunk of input) {
      const lastNonZero = chunk.findLastIndex((byte) => byte !== 0);
      if (lastNonZero >= 0) unpaddedLength = length + lastNonZero + 1;
      length += chunk.length;
      for (let start = 0; start < chunk.length && !damage; start += STEP_BYTES) {
        await new Promise<void>((resolve) => {
          stepDone = resolve;
          stream.write(chunk.subarray(start, start + STEP_BYTES), () => resolve());
        });
        yield* unpacked.splice(0);
      }
      if (damage) break;
    }
    stream.end();
    await closed;
    yield* unpacked;
  } finally {
    stream.destroy();
  }
  // zlib takes a zero byte after the data for padding, and ignores all the rest.
  if (!damage && stream.bytesWritten < unpaddedLength) damage = new Error("other data follows its end");
  if (damage) throw damageError(name, damage);
}

function damageError(name: string, damage: unknown): StagemergeError {
  const cause = codeOf(damage) === "Z_BUF_ERROR" ? "is cut off" : `is damaged (${messageOf(damage)})`;
  return new StagemergeError("input", `${name}: the gzip data ${cause}`, {
    fix: "Get a whole copy of the file, and load it again.",
    cause: damage,
  });
}
