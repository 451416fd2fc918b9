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
  private isStopped = false;

  constructor(seeds: number[]) {
    const lastRounds = new Map<Round["dialect"], Promise<unknown>>();
    for (const round of seeds.map(roundOf)) {
      if (this.rounds.has(round.number)) continue;
      const own = seeds.filter((seed) => roundOf(seed).number === round.number);
      const played = Promise.resolve(lastRounds.get(round.dialect)).then(() => this.play(round, own));
      this.rounds.set(round.number, played);
      lastRounds.set(round.dialect, Promise.allSettled([played]));
    }
  }

  async of(seed: number): Promise<Capture> {
    return (await this.rounds.get(roundOf(seed).number))?.find((capture) => capture.seed === seed) as Capture;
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
