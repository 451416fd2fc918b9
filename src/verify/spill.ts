import { appendFile, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, StagemergeError } from "../core/errors.js";

const BUFFERED_CHARACTERS = 8 * 2 ** 20;

/** Sorts lines into numbered parts on disk, so that each part can be worked on in memory. */
export class Spill {
  private readonly buffered = new Map<number, string[]>();
  private readonly written = new Set<number>();
  private size = 0;
  private folder: string | undefined;

  async add(part: number, line: string): Promise<void> {
    const lines = this.buffered.get(part) ?? [];
    this.buffered.set(part, lines);
    lines.push(line);
    this.size += line.length;
    if (this.size > BUFFERED_CHARACTERS) await this.flush().catch(noRoom);
  }

  async lines(part: number): Promise<string[]> {
    const text = this.written.has(part) ? await readFile(join(this.folder as string, `${part}`), "utf8") : "";
    return text
      .split("\n")
      .slice(0, -1)
      .concat(this.buffered.get(part) ?? []);
  }

  async remove(): Promise<void> {
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }

  private async flush(): Promise<void> {
    this.folder ??= await mkdtemp(join(tmpdir(), "stagemerge-rows-"));
    for (const [part, lines] of this.buffered) {
      await appendFile(join(this.folder, `${part}`), `${lines.join("\n")}\n`);
      this.written.add(part);
    }
    this.buffered.clear();
    this.size = 0;
  }
}

function noRoom(cause: unknown): never {
  const fix = "Point TMPDIR at a folder with room for the rows that are being compared.";
  throw new StagemergeError("config", `Cannot write to ${tmpdir()}: ${messageOf(cause)}`, { fix, cause });
}
