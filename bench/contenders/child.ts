import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";

/** A process that takes and gives lines of JSON, and ends with its input. It times itself. */
export class Child<Request, Reply> {
  private readonly process: ChildProcessByStdio<Writable, Readable, null>;
  private readonly lines: AsyncIterator<string>;
  private readonly closed: Promise<unknown>;

  constructor(
    [program, ...flags]: [string, ...string[]],
    private readonly script: string,
    setup: object,
  ) {
    this.process = spawn(program, [...flags, script, JSON.stringify(setup)], { stdio: ["pipe", "pipe", "inherit"] });
    // A child that has died shows in the end of its output.
    this.process.stdin.on("error", () => {});
    this.lines = createInterface(this.process.stdout)[Symbol.asyncIterator]();
    this.closed = once(this.process, "close");
  }

  static node<Request, Reply>(name: string, setup: object = {}): Child<Request, Reply> {
    return new Child([process.execPath], fileURLToPath(new URL(`../children/${name}.js`, import.meta.url)), setup);
  }

  ask(request: Request): Promise<Reply> {
    this.process.stdin.write(`${JSON.stringify(request)}\n`);
    return this.next();
  }

  async next(): Promise<Reply> {
    const { done, value } = await this.lines.next();
    if (done) throw new Error(`${this.script} has ended; its error is above`);
    return JSON.parse(value);
  }

  async close(): Promise<void> {
    this.process.stdin.end();
    await this.closed;
  }
}
