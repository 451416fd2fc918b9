import { DebeziumHost } from "../support/debezium-host.js";
import type { Capture } from "./capture.js";
import type { Database } from "./database.js";
import { openMysql } from "./mysql.js";
import { playRound } from "./play-round.js";
import { openPostgres } from "./postgres.js";
import { type Round, roundOf } from "./round.js";

const OPEN = { postgresql: openPostgres, mysql: openMysql };

/** Captures seeds in the background. Each server starts once, and the two databases work side by side. */
export class Captures {
  private readonly host = DebeziumHost.start();
  private readonly databases = new Map<Round["dialect"], Promise<Database>>();
  private readonly rounds = new Map<number, Promise<Capture[]>>();
  private readonly releases = new Map<number, () => void>();
  private isStopped = false;

  constructor(seeds: number[]) {
    const lastRounds = new Map<Round["dialect"], Promise<unknown>>();
    for (const round of seeds.map(roundOf)) {
      if (this.rounds.has(round.number)) continue;
      const own = seeds.filter((seed) => roundOf(seed).number === round.number);
      const played = Promise.resolve(lastRounds.get(round.dialect)).then(() => this.play(round, own));
      this.rounds.set(round.number, played);
      // The next round may fail over, so it waits until these seeds have been compared with the database.
      const released = own.map((seed) => new Promise<void>((resolve) => this.releases.set(seed, resolve)));
      lastRounds.set(round.dialect, Promise.allSettled([played, ...released]));
    }
  }

  async of(seed: number): Promise<Capture> {
    return (await this.rounds.get(roundOf(seed).number))?.find((capture) => capture.seed === seed) as Capture;
  }

  /** Runs `work` with the URL of the database that has the seed's schema, and then drops that schema. */
  async withDatabase(seed: number, work: (url: string) => Promise<void>): Promise<void> {
    try {
      const { round, schema } = await this.of(seed);
      const database = await this.databases.get(round.dialect);
      await work(database.url(schema));
      await database.sessions[0].run(`DROP SCHEMA ${schema} ${round.dialect === "postgresql" ? "CASCADE" : ""}`);
    } finally {
      this.releases.get(seed)?.();
    }
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.allSettled([this.host, ...this.databases.values()].map(async (server) => (await server).stop()));
  }

  private async play(round: Round, seeds: number[]): Promise<Capture[]> {
    if (this.isStopped) return [];
    const database = this.databases.get(round.dialect) ?? OPEN[round.dialect]();
    this.databases.set(round.dialect, database);
    return playRound(...(await Promise.all([this.host, database])), round, seeds);
  }
}
