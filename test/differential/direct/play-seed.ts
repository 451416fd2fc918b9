import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type pg from "pg";
import type { WorkerOptions } from "../../../src/app/worker/run-worker.js";
import type { PipelineEvent } from "../../../src/index.js";
import type { Postgres } from "../../support/postgres.js";
import { type RunningWorker, until, WorkerLab } from "../../support/worker.js";
import type { Session } from "../database.js";
import { connect, POSTGRES } from "../postgres.js";
import { Random } from "../random.js";
import { Judge } from "./judge.js";
import { DirectWorkload } from "./workload.js";

/** Has the types that the workloads need. Each seed gets a copy of it. */
export const TEMPLATE = "typed";

const PACE_MS = 300;

export interface Verdict {
  differences: string[];
  kinds: string[];
  /** After a failure: where the script, the stage and the lake are kept. */
  folder?: string;
}

export async function playSeed(server: Postgres, seed: number): Promise<Verdict> {
  const name = `seed_${seed}`;
  await server.query(`CREATE DATABASE ${name} TEMPLATE ${TEMPLATE}`);
  const url = server.url.replace(/postgres$/, name);
  const clients = await connect({ url });
  const play = new Play(server, url, clients, seed);
  try {
    const differences = await play.run().catch((error: Error) => [String(error.stack)]);
    return { differences, kinds: [...play.workload.kinds], folder: differences.length > 0 ? play.keep() : undefined };
  } finally {
    await Promise.allSettled([play.worker?.stop(), ...clients.map((client) => client.end())]);
    // A database cannot be dropped while its slot is read.
    await until(() => server.query(`DROP DATABASE ${name} WITH (FORCE)`));
  }
}

/** Work at the source in a few episodes, in each of which another thing happens to the worker. */
class Play {
  readonly workload: DirectWorkload;
  worker: RunningWorker | undefined;
  private readonly script: string[] = [];
  private readonly random: Random;
  private readonly lab: WorkerLab;
  private readonly judge: Judge;

  constructor(
    private readonly server: Postgres,
    url: string,
    [first, second]: [pg.Client, pg.Client],
    seed: number,
  ) {
    const random = new Random(`direct ${seed}`);
    this.random = random;
    const sessions: [Session, Session] = [this.scripted(first, ""), this.scripted(second, "/* second session */ ")];
    this.workload = new DirectWorkload({ ...POSTGRES, sessions }, new Random(`direct workload ${seed}`));
    this.lab = new WorkerLab({
      source: { database: { url, capture: true, chunkRows: random.pick([4, 10, 50_000]) } },
      stage: { maxBytes: random.pick(["32MB", "64KB"]) },
    });
    this.judge = new Judge(this.lab, this.workload, (options) => this.start(options));
    const { types } = this.judge;
    this.lab.settings.map = this.workload.drawn.map(({ name, mode, keys, hasDeferrableKey }) => ({
      source: name,
      mode,
      types: types[name],
      // The log does not identify rows by such a key, so a mirror matches them by all their columns.
      keys: hasDeferrableKey && mode !== "mirror" ? keys : undefined,
    }));
  }

  async run(): Promise<string[]> {
    const { workload, random } = this;
    await workload.create();
    const isCalm = random.chance(0.4);
    workload.kinds.add(`initial load: ${isCalm ? "at rest" : "during writes"}`);
    for (const table of workload.tables) table.isCounted = isCalm;
    if (!isCalm) await this.loadDuringWrites();
    for (let left = random.integer(2, 4); ; left--) {
      this.note("The tables are judged");
      const differences = await this.judge.differences();
      if (differences.length > 0 || left === 0) return differences;
      const bare = workload.tables.find(({ identity }) => identity === "none");
      if (bare && (left === 1 || random.chance(0.5))) await workload.giveIdentity(bare);
      for (const name of random.several(1, 2, () => random.pick(Object.keys(this.episodes)))) {
        this.note(`The worker ${name}`);
        workload.kinds.add(`worker: ${name}`);
        await this.episodes[name]?.();
      }
    }
  }

  keep(): string {
    const folder = mkdtempSync(join(tmpdir(), "stagemerge-differential-"));
    cpSync(this.lab.folder, folder, { recursive: true });
    writeFileSync(join(folder, "script.sql"), this.script.join("\n"));
    return folder;
  }

  private readonly episodes: Record<string, () => Promise<void>> = {
    "is down": () => this.work(),
    runs: () => this.whileRunning(() => this.work()),
    "stops within a transaction": async () => {
      await this.work();
      for (let left = this.random.integer(1, 3); left > 0; left--) {
        this.start({ untilCaughtUp: true, maxEvents: this.random.integer(1, 25) });
        await this.worker?.result;
      }
    },
    "loses its connections": () =>
      this.whileRunning(async () => {
        await this.work();
        await this.server.query("SELECT pg_terminate_backend(pid) FROM pg_stat_replication");
        await this.work();
      }),
    "is killed": async () => {
      const process = this.lab.spawn();
      await until(async () => process.events("held").length > 0 || (await this.isRead()));
      await this.work();
      await process.signal("SIGKILL").exited;
    },
  };

  /** Each step waits a little for a sign of progress, which spreads the steps over the load. */
  private async loadDuringWrites(): Promise<void> {
    this.note("The first worker starts");
    for (let starts = this.random.integer(1, 2); starts > 0; starts--) {
      const { events } = this.start();
      for (let left = starts === 1 ? 14 : this.random.integer(2, 8); left > 0; left--) {
        const seen = events.length;
        await this.workload.step();
        await until(() => events.length > seen, PACE_MS).catch(() => {});
      }
      await this.stop();
    }
  }

  private async work(): Promise<void> {
    if (this.random.chance(0.3)) await this.workload.createLateTable();
    for (let left = this.random.integer(3, 7); left > 0; left--) await this.workload.step();
  }

  private async whileRunning(work: () => Promise<void>): Promise<void> {
    await until(async () => !(await this.isRead()));
    const { result } = this.start();
    await Promise.race([result, until(() => this.isRead())]);
    await work();
    await this.stop();
  }

  private start(options: WorkerOptions = {}): RunningWorker {
    const listen = (event: PipelineEvent): void => {
      if (event.type === "notice") this.note(event.message);
      if ("error" in event) this.note(`${event.type}: ${event.error.message}`);
    };
    this.worker = this.lab.start({ ...options, listen });
    return this.worker;
  }

  private async stop(): Promise<void> {
    const { errors = [] } = (await this.worker?.stop()) ?? {};
    if (errors[0]) throw errors[0];
  }

  private async isRead(): Promise<boolean> {
    return (await this.server.query("SELECT FROM pg_replication_slots WHERE active")).length > 0;
  }

  private note(text: string): void {
    this.script.push(`${new Date().toISOString().slice(11, -1)} ${text}`.replace(/^/gm, "-- "));
  }

  private scripted(client: pg.Client, prefix: string): Session {
    return {
      rows: async (select) => (await client.query(select)).rows,
      run: async (sql) => {
        this.script.push(`${prefix}${sql};`);
        const refuse = ({ message }: Error) => Promise.reject(new Error(`The source cannot run ${sql}: ${message}`));
        return (await client.query(sql).catch(refuse)).rowCount ?? 0;
      },
    };
  }
}
