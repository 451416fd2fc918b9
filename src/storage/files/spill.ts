import { appendFile, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { messageOf, StagemergeError } from "../../model/errors.js";

const BUFFERED_CHARACTERS = 8 * 2 ** 20;

/** Sorts items into numbered parts in a temporary folder, so that each part can be worked on in memory. */
export class Spill<Item> {
  private readonly buffered = new Map<number, Item[]>();
  private readonly written = new Set<number>();
  private size = 0;
  private folder: string | undefined;

  /** Adds one line of text. Lines stay in memory until there are many. */
  async add(part: number, line: Item & string): Promise<void> {
    const lines = this.buffered.get(part) ?? [];
    this.buffered.set(part, lines);
    lines.push(line);
    this.size += line.length;
    if (this.size <= BUFFERED_CHARACTERS) return;
    for (const [number, items] of this.buffered) await this.write(number, items).catch(noRoom);
    this.buffered.clear();
    this.size = 0;
  }

  /** Appends items to a part's file at once, as one frame that begins with its length. */
  async write(part: number, items: Item[]): Promise<void> {
    this.folder ??= await mkdtemp(join(tmpdir(), "stagemerge-spill-"));
    const [length, bytes] = [Buffer.alloc(4), serialize(items)];
    length.writeUInt32LE(bytes.length);
    await appendFile(join(this.folder, `${part}`), Buffer.concat([length, bytes]));
    this.written.add(part);
  }

  async read(part: number): Promise<Item[]> {
    const file = this.written.has(part) ? await readFile(join(this.folder as string, `${part}`)) : Buffer.alloc(0);
    const frames: Item[][] = [];
    for (let at = 0, end = 0; at < file.length; at = end) {
      end = at + 4 + file.readUInt32LE(at);
      frames.push(deserialize(file.subarray(at + 4, end)));
    }
    return [...frames, this.buffered.get(part) ?? []].flat();
  }

  async remove(): Promise<void> {
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }
}

export function noRoom(cause: unknown): never {
  const fix = "Point TMPDIR at a folder with room for the rows that are being compared.";
  throw new StagemergeError("config", `Cannot write to ${tmpdir()}: ${messageOf(cause)}`, { fix, cause });
}
