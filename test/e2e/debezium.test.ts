import { describe, expect, onTestFinished, test } from "vitest";
import type { SettingsInput } from "../../src/index.js";
import { recordsUpTo } from "../sources/kafka/support.js";
import { startDebezium } from "../support/debezium.js";
import { hasKafka, type Kafka, startKafka } from "../support/kafka.js";
import type { JavaProcess } from "../support/maven-process.js";
import { hasPostgres, startPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../support/spark.js";
import { until, WorkerLab, type WorkerProcess } from "../support/worker.js";
import { Bank, TABLES } from "./bank.js";
import { expectEqualTables, expectStraddler, expectTrueOrder } from "./compare.js";

/** Each round runs pgbench, and kills the workers once. `npm run e2e` takes the full size. */
const SIZE =
  process.env.MODE === "full"
    ? { accounts: 100_000, rounds: 6, transactions: 2000 }
    : { accounts: 2000, rounds: 3, transactions: 400 };

const TIMEOUT_MS = 600_000;
const topicOf = (table: string) => `bank.public.${table}`;
const TOPICS = TABLES.map(topicOf);

/** A worker process with a stage and tables of its own. */
class Replica {
  readonly lab: WorkerLab;
  private worker: WorkerProcess;

  constructor(
    private readonly kafka: Kafka,
    readonly schema: string,
    engine?: SettingsInput["engine"],
  ) {
    const target = `${schema}.*`;
    this.lab = new WorkerLab({
      engine,
      source: { kafka: { brokers: kafka.broker, topics: "bank.public.*", group: schema } },
      stage: { rollInterval: "500ms" },
      // The history has no key, so a change that took effect twice would show.
      map: [{ source: "public.pgbench_history", target, mode: "append" }, { target }],
    });
    this.worker = this.lab.spawn();
  }

  /** Kills the worker at work: just after it has logged `event`. */
  async killAfter(event: "staged" | "merged"): Promise<void> {
    await this.waitFor(() => this.worker.events(event).length > 0);
    expect(await this.worker.signal("SIGKILL").exited).toBe("SIGKILL");
    this.worker = this.lab.spawn();
  }

  async catchUp(): Promise<void> {
    await this.waitFor(async () => (await this.kafka.lagOf(this.schema, TOPICS)) === 0);
    const stagemerge = await this.lab.open();
    await this.waitFor(async () => (await stagemerge.status()).every(({ state }) => state === "merged"));
  }

  private async waitFor(check: () => boolean | Promise<boolean>): Promise<void> {
    const faults = () => ["failed", "held", "not JSON"].flatMap((event) => this.worker.events(event));
    await until(() => faults().length > 0 || check(), TIMEOUT_MS);
    expect(faults()).toEqual([]);
  }
}

describe.runIf(hasKafka && hasPostgres && hasSpark)("PostgreSQL, Debezium and Kafka", () => {
  test("every table equals its source on both engines, whatever is killed", { timeout: 3 * TIMEOUT_MS }, async () => {
    const kafka = await startKafka({ "num.partitions": 4 });
    onTestFinished(() => kafka.stop());
    const postgres = await startPostgres({ logical: true });
    onTestFinished(() => postgres.stop());
    const bank = new Bank(postgres, SIZE.accounts);
    await bank.create();

    const options = { folder: scratchFolder(), postgresPort: postgres.port, broker: kafka.broker, prefix: "bank" };
    let connector: Promise<JavaProcess> | undefined;
    const stopConnector = async (signal?: NodeJS.Signals) => (await connector)?.stop(signal);
    onTestFinished(() => stopConnector());
    await bank.straddleSnapshot(() => {
      connector = startDebezium(options);
    });
    const replicas = [new Replica(kafka, "bronze.bank"), new Replica(kafka, uniqueSchema(), { url: await sparkUrl() })];

    for (let round = 1; round <= SIZE.rounds; round++) {
      if (round === 2) await bank.addColumn();
      const kills = replicas.map((replica) => replica.killAfter(round % 2 === 1 ? "staged" : "merged"));
      await Promise.all([bank.work(SIZE.transactions), ...kills]);
      if (round === 1) continue;
      // The connector goes down with changes in flight, killed or in good order, and the bank works on without it.
      await Promise.all([connector, bank.snapshotConfirmed()]);
      await bank.work(SIZE.transactions);
      await stopConnector(round % 2 === 0 ? "SIGKILL" : "SIGTERM");
      await bank.work(SIZE.transactions);
      connector = startDebezium(options);
    }

    const readUpTo = (table: string, filler: string) =>
      recordsUpTo({ source: { kafka: { brokers: kafka.broker, topics: topicOf(table) } } }, ({ changes }) =>
        String(changes[0]?.after?.filler).startsWith(filler),
      );
    const markAndRead = async (mark: string) => {
      await postgres.query("UPDATE pgbench_branches SET filler = $1, version = version + 1", [mark]);
      return readUpTo("pgbench_branches", mark);
    };
    // The relay finishes one batch before the next, so the second mark shows that every topic has all its changes.
    await markAndRead("nearly done");
    const order = expectTrueOrder(await markAndRead("done"));
    expectStraddler(await readUpTo("pgbench_tellers", "straddled"));

    for (const replica of replicas) {
      await replica.catchUp();
      const stagemerge = await replica.lab.open();
      const status = await stagemerge.status();
      const report: Record<string, object> = {};
      for (const table of TABLES) {
        const target = `${replica.schema}.${table}`;
        const rows = await expectEqualTables(postgres, table, stagemerge, target);
        report[table] = { rows, ...status.find((one) => one.table === target)?.counts };
      }
      console.log(`${replica.schema} equals the source after ${SIZE.rounds} kills`);
      console.table(report);
    }
    console.log(`${order.updates} updates of one row were in order; Debezium sent ${order.sentAgain} of them again`);
  });
});
