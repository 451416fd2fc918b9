import { crc32 } from "node:zlib";
import { Spill } from "../../../storage/files/spill.js";
import type { Values } from "./in-flight.js";

const PARTS = 256;

/**
 * A row whose copied columns are all NULL shows no time, so a refill cannot see whether it is its own. Deleting it in
 * any case would empty the user's own columns of that row. So where the table has such columns, the keys are compared.
 */
export class BlankRows {
  private readonly written = new Spill<string>();
  private readonly found = new Spill<string>();

  noteWritten(key: Values): Promise<void> {
    return add(this.written, key);
  }

  noteFound(key: Values): Promise<void> {
    return add(this.found, key);
  }

  /** The keys that were found and not written. */
  async *leftOver(): AsyncIterable<Values> {
    for (let part = 0; part < PARTS; part++) {
      const written = new Set(await this.written.read(part));
      for (const line of await this.found.read(part))
        if (!written.has(line)) yield line.split(",").map((value) => Buffer.from(value, "base64"));
    }
  }

  async remove(): Promise<void> {
    await Promise.all([this.written.remove(), this.found.remove()]);
  }
}

function add(keys: Spill<string>, key: Values): Promise<void> {
  const line = key.map((value) => value?.toString("base64")).join();
  return keys.add(crc32(line) % PARTS, line);
}
