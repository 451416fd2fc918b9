import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import type { SettingsInput } from "../../src/index.js";
import { scratchFolder } from "../support/scratch.js";
import { jsonLines, type LogLine, WorkerProcess } from "../support/worker.js";
import type { Moment, Watcher } from "./relay.js";

export const TIMEOUT_MS = 600_000;

const SEAT_NAMES = ["a", "b"];

/** The place of one worker, which a new process takes when the last is killed. */
export interface Seat {
  name: string;
  /** Its working folder, and its temporary one. */
  folder: string;
  env: Record<string, string>;
  worker: WorkerProcess;
}

/** A request that is kept waiting until `release` is called. */
export interface Caught {
  seat: Seat;
  request: string;
  release(verdict?: "drop"): void;
}

/** What a seat's workers are started with. */
export interface Equipment {
  settings: SettingsInput;
  env?: Record<string, string>;
}

/** Two worker processes whose requests can be caught. A scenario adds the source, and the judge. */
export abstract class Crew {
  readonly seats: Seat[] = [];
  /** After how many faults the tables are compared, besides at the end. */
  abstract readonly checkEvery: number;
  protected readonly folder = scratchFolder();
  private readonly everyWorker: WorkerProcess[] = [];
  private readonly crashes: string[] = [];
  private trap: { moment: Moment; pattern: RegExp; spring(caught: Caught): void } | undefined;

  /** Lets the workers catch up, and compares every table with the source. */
  abstract expectEqualTables(): Promise<void>;

  /** Whether a worker that has logged these lines has done every kind of work, on every table. */
  abstract hasTakenOver(log: LogLine[]): boolean;

  /** Makes a few changes at the source. */
  protected abstract produce(): Promise<void>;

  /** What every worker so far has logged under this name. */
  events(name: string): LogLine[] {
    return this.everyWorker.flatMap((worker) => worker.events(name));
  }

  /** The next such request of any worker. */
  catch(moment: Moment, pattern: RegExp): Promise<Caught> {
    return new Promise((spring) => {
      this.trap = { moment, pattern, spring };
    });
  }

  async replace(seat: Seat, signal: "SIGKILL" | "SIGTERM" = "SIGKILL"): Promise<void> {
    const { worker } = seat;
    seat.worker = this.spawn(seat);
    await worker.signal(signal).exited;
  }

  /** Keeps the source changing until `work` is over. */
  async whileChanging(work: Promise<void>): Promise<void> {
    const deadline = Date.now() + TIMEOUT_MS;
    const done = work.then(() => true);
    do {
      this.expectNoCrash();
      if (Date.now() > deadline) throw new Error("The workers have come to a halt");
      await this.produce();
    } while (!(await Promise.race([done, sleep(250, false)])));
  }

  protected expectNoCrash(): void {
    expect([...this.crashes, ...this.events("not JSON")]).toEqual([]);
  }

  /** For a relay to tell of the requests of this seat's workers. */
  protected watcherOf(name: string): Watcher {
    return async (moment, request) => {
      const { trap } = this;
      const seat = this.seats.find((one) => one.name === name);
      if (!seat || trap?.moment !== moment || !trap.pattern.test(request)) return undefined;
      this.trap = undefined;
      return new Promise((release) => trap.spring({ seat, request, release }));
    };
  }

  protected async startWorkers(equip: (name: string) => Promise<Equipment>): Promise<void> {
    const all = await Promise.all(SEAT_NAMES.map(async (name) => ({ name, ...(await equip(name)) })));
    onTestFinished(({ task }) => {
      if (task.result?.state !== "fail") return;
      for (const { worker } of this.seats)
        console.error(jsonLines(...worker.log.filter(({ event }) => event !== "staged").slice(-15)));
    });
    if (process.env.CHAOS_LOG) this.keepLog(process.env.CHAOS_LOG);
    for (const { name, settings, env } of all) {
      const folder = join(this.folder, name);
      mkdirSync(folder);
      writeFileSync(join(folder, "stagemerge.yaml"), JSON.stringify(settings));
      const place = { name, folder, env: { TMPDIR: folder, ...env } };
      this.seats.push({ ...place, worker: this.spawn(place) });
    }
  }

  /** Keeps the lines of all workers in one file, by their times. */
  private keepLog(path: string): void {
    const write = (): void => {
      const lines = this.everyWorker.flatMap(({ log }) => log);
      writeFileSync(path, jsonLines(...lines.sort((a, b) => String(a.time).localeCompare(String(b.time)))));
    };
    const timer = setInterval(write, 5000);
    onTestFinished(() => {
      clearInterval(timer);
      write();
    });
  }

  private spawn({ folder, env }: Omit<Seat, "worker">): WorkerProcess {
    const worker = new WorkerProcess(folder, [], env);
    this.everyWorker.push(worker);
    void worker.exited.then((code) => {
      const wasReplaced = !this.seats.some((seat) => seat.worker === worker);
      if (code === 1 || !wasReplaced) this.crashes.push(JSON.stringify([code, ...worker.log.slice(-3)]));
    });
    return worker;
  }
}

/** How many tables a log has this event for. */
export function tablesIn(log: LogLine[], event: string): number {
  return new Set(log.flatMap((line) => (line.event === event ? (line.tables ?? line.table) : []))).size;
}
