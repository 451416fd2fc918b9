import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type SettingsInput, Stagemerge } from "../../src/index.js";
import { rowsOf } from "../support/lab.js";
import type { ObjectStorageServer } from "../support/object-storage.js";
import { RedisServer } from "../support/redis.js";
import { s3Environment } from "../support/s3.js";
import { uniqueSchema } from "../support/spark.js";
import { type LogLine, until } from "../support/worker.js";
import { Crew, type Equipment, TIMEOUT_MS, tablesIn } from "./crew.js";
import { Dice } from "./dice.js";
import { Producer } from "./producer.js";
import { startRelay } from "./relay.js";
import { heapTable, itemTable, logTable, type SourceTable } from "./source-tables.js";

/** Two workers, a bucket, Redis, and a source that keeps changing. */
export class Arena extends Crew {
  readonly checkEvery = 50;
  readonly tables: SourceTable[];
  readonly producer: Producer;
  /** Its record is the last that the producer writes to a file. */
  private readonly fileLog = logTable("FILE_LOG", false);
  private readonly schema = uniqueSchema();

  private constructor(
    seed: string,
    readonly bucket: ObjectStorageServer,
    readonly redis: RedisServer,
    private readonly engine: SettingsInput,
    private readonly s3: { endpoint: string } | undefined,
  ) {
    super();
    const dice = new Dice(`${seed} changes`);
    // Spark's merges are slow, so it gets one table of each kind.
    const unlessSpark = (table: SourceTable): SourceTable[] => (engine.engine ? [] : [table]);
    const byFile = [...unlessSpark(itemTable("FILE_ITEM", dice)), this.fileLog];
    const byJob = [
      itemTable("JOB_ITEM", dice),
      ...unlessSpark(logTable("JOB_LOG", true)),
      ...unlessSpark(heapTable("JOB_HEAP", dice)),
    ];
    const path = join(this.folder, "in");
    mkdirSync(path);
    this.tables = [...byFile, ...byJob];
    this.producer = new Producer(dice, { path, tables: byFile }, { jobs: redis.queue("changes"), tables: byJob });
  }

  /** Given `s3`, the settings in `engine` may name that server. */
  static async open(
    seed: string,
    bucket: ObjectStorageServer,
    engine: SettingsInput = {},
    s3?: { endpoint: string },
  ): Promise<Arena> {
    const arena = new Arena(seed, bucket, await RedisServer.start(), engine, s3);
    await arena.startWorkers((name) => arena.equip(name));
    return arena;
  }

  hasTakenOver(log: LogLine[]): boolean {
    return ["staged", "merged"].every((event) => tablesIn(log, event) === this.tables.length);
  }

  async expectEqualTables(): Promise<void> {
    const stagemerge = await Stagemerge.open({ settings: this.settings(this.bucket.settings.endpoint) });
    try {
      await until(() => this.producer.flush(), TIMEOUT_MS);
      await until(async () => {
        await sleep(500);
        const statuses = await stagemerge.status();
        const logged = statuses.find(({ table }) => table.endsWith("file_log"))?.counts.insert ?? 0;
        expect(statuses.map(({ state }) => state)).toEqual(this.tables.map(() => "merged"));
        expect(logged).toBeGreaterThanOrEqual(this.fileLog.rows().length);
      }, TIMEOUT_MS);
      for (const table of this.tables) {
        const rows = await rowsOf(stagemerge, `${this.schema}.${table.name.toLowerCase()}`);
        expect(comparable(rows), table.name).toEqual(comparable(table.rows()));
      }
      this.expectNoCrash();
    } finally {
      await stagemerge.close();
    }
  }

  protected produce(): Promise<void> {
    return this.producer.produce();
  }

  private async equip(name: string): Promise<Equipment> {
    const watch = this.watcherOf(name);
    return {
      settings: this.settings(await startRelay(this.bucket.settings.endpoint, watch)),
      env: this.s3 && s3Environment(await startRelay(this.s3.endpoint, watch)),
    };
  }

  private settings(endpoint: string): SettingsInput {
    const target = `${this.schema}.*`;
    return {
      lake: join(this.folder, "lake"),
      stage: { url: this.bucket.url, rollInterval: "300ms" },
      oci: { ...this.bucket.settings, endpoint },
      queue: { url: this.redis.url, lockDuration: "3s" },
      source: { folder: join(this.folder, "in"), queue: { name: "changes", lockDuration: "3s" } },
      map: [
        { source: "SHOP.*_LOG", target, mode: "append" },
        { source: "SHOP.*_HEAP", target, keys: "none" },
        { source: "SHOP.*", target },
      ],
      monitor: { port: "off", freshness: "off" },
      ...this.engine,
    };
  }
}

function comparable(rows: Record<string, unknown>[]): string[] {
  return rows.map(({ ID, A, B, C }) => JSON.stringify([String(ID), A, B, C])).sort();
}
