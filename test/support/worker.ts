import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished, vi } from "vitest";
import { runWorker, type WorkerOptions, type WorkerResult } from "../../src/app/worker/run-worker.js";
import type { PipelineEvent } from "../../src/model/events.js";
import { checkSettings } from "../../src/settings/load-settings.js";
import type { SettingsInput } from "../../src/settings/settings.js";
import { CLI } from "./cli.js";
import { Lab, ogg } from "./lab.js";
import { ObjectStorageServer } from "./object-storage.js";
import { scratchFolder } from "./scratch.js";

export interface LogLine {
  event: string;
  msg: string;
  [field: string]: unknown;
}

/** Waits until `check` neither throws nor gives false. */
export async function until(check: () => unknown, timeout = 90_000): Promise<void> {
  const attempt = async (): Promise<void> => {
    const value = await check();
    if (value === false) throw new Error(`Still false: ${check}`);
  };
  await vi.waitFor(attempt, { timeout, interval: 50 });
}

export function jsonLines(...records: (object | string)[]): string {
  return records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");
}

/** An insert into SHOP.ITEM whose position is its id. */
export function insert(id: number, fields: object = {}) {
  return ogg("I", id, { after: { ID: id }, ...fields });
}

export async function startBucket(name?: string): Promise<ObjectStorageServer> {
  const bucket = await ObjectStorageServer.start(scratchFolder(), name);
  onTestFinished(() => bucket.stop());
  return bucket;
}

/** `stagemerge run` as a process, which is killed when the test ends. */
export class WorkerProcess {
  readonly log: LogLine[] = [];
  /** The exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  private readonly child: ChildProcess;

  constructor(folder: string, args: string[] = [], variables: Record<string, string> = {}) {
    const env = { ...process.env, ...variables };
    const child = spawn(process.execPath, [CLI, "run", ...args], {
      cwd: folder,
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    createInterface(child.stderr).on("line", (line) =>
      this.log.push(line.startsWith("{") ? JSON.parse(line) : { event: "not JSON", msg: line }),
    );
    this.child = child;
    this.exited = once(child, "close").then(([code, signal]) => code ?? signal);
    onTestFinished(async () => void (await this.signal("SIGKILL").exited));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  signal(name: NodeJS.Signals): this {
    this.child.kill(name);
    return this;
  }

  events(name: string): LogLine[] {
    return this.log.filter(({ event }) => event === name);
  }
}

/** A worker in the test's own process. */
export interface RunningWorker {
  events: PipelineEvent[];
  result: Promise<WorkerResult>;
  stop(): Promise<WorkerResult>;
}

/** A lab whose workers watch its folder `in`, unless the settings name another source. */
export class WorkerLab extends Lab {
  constructor({ stage, ...settings }: SettingsInput = {}) {
    super({
      source: { folder: "in" },
      monitor: { port: "off" },
      stage: { rollInterval: "100ms", ...stage },
      ...settings,
    });
    mkdirSync(join(this.folder, "in"));
  }

  path(name: string): string {
    return join(this.folder, "in", name);
  }

  /** Renames a whole file into place. */
  drop(name: string, ...records: (object | string)[]): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(".draft"), jsonLines(...records));
    renameSync(this.path(".draft"), this.path(name));
  }

  start(options: WorkerOptions = {}): RunningWorker {
    const stopping = new AbortController();
    const events: PipelineEvent[] = [];
    const listen = (event: PipelineEvent): void => {
      events.push(event);
      this.events.push(event);
      options.listen?.(event);
    };
    const result = checkSettings(this.settings, this.folder).then((settings) =>
      runWorker(settings, { ...options, listen, signal: stopping.signal }),
    );
    const stop = (): Promise<WorkerResult> => {
      stopping.abort();
      return result;
    };
    onTestFinished(async () => void (await stop().catch(() => {})));
    return { events, result, stop };
  }

  spawn(...args: string[]): WorkerProcess {
    writeFileSync(join(this.folder, "stagemerge.yaml"), JSON.stringify(this.settings));
    return new WorkerProcess(this.folder, args);
  }

  /** How many changes the workers of this process have staged. */
  get staged(): number {
    return this.events.reduce((sum, event) => sum + (event.type === "staged" ? event.changes : 0), 0);
  }

  /** Waits until the workers of this process have merged this many changes, repeats among them. */
  merged(count: number): Promise<void> {
    const counts = () => this.events.flatMap((event) => (event.type === "merged" ? event.counts : []));
    return until(() => counts().reduce((sum, c) => sum + c.insert + c.update + c.delete + c.repeats, 0) >= count);
  }

  async ids(table?: string): Promise<number[]> {
    return (await this.rows(table)).map(({ ID }) => Number(ID));
  }
}
