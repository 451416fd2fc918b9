import { expect, onTestFinished, test } from "vitest";
import { expectWhole, SCHEMA, transfer } from "../app/points/live-bank.js";
import { Published, pointsOf } from "../app/points/support.js";
import { startDebezium } from "../support/debezium.js";
import { hasKafka, startKafka } from "../support/kafka.js";
import { hasPostgres, startPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { isFull } from "../support/size.js";
import { until, WorkerLab } from "../support/worker.js";

test.runIf(isFull && hasKafka && hasPostgres)(
  "Debezium's END records prove points across topics and partitions, whatever is killed",
  { timeout: 900_000 },
  async () => {
    const [kafka, postgres] = await Promise.all([
      startKafka({ "num.partitions": 3 }),
      startPostgres({ logical: true }),
    ]);
    onTestFinished(async () => void (await Promise.all([kafka.stop(), postgres.stop()])));
    await Promise.all([postgres.query(SCHEMA), kafka.createTopic(1, { name: "bank.transaction" })]);
    const properties = { "provide.transaction.metadata": true };
    const options = { folder: scratchFolder(), postgresPort: postgres.port, broker: kafka.broker, prefix: "bank" };
    let connector = await startDebezium(options, properties);
    onTestFinished(() => connector.stop());

    const lab = new WorkerLab({
      source: { kafka: { brokers: kafka.broker, topics: "bank.*" } },
      stage: { rollInterval: "300ms" },
    });
    const [published, stagemerge] = [new Published(lab), await lab.open()];
    const collecting = setInterval(() => published.collect(), 50);
    onTestFinished(() => clearInterval(collecting));
    let [worker, last] = [lab.spawn(), 1];
    const work = async (count: number) => {
      for (let done = 0; done < count; done++) await postgres.query(transfer(++last));
    };
    const reachLast = () =>
      until(async () => {
        const { points, obstacle } = await pointsOf(lab);
        expect(points[0] && (await expectWhole(stagemerge, points[0])), obstacle?.message).toBe(last);
      }, 180_000);

    for (let round = 0; round < 3; round++) {
      const seen = published.points.size;
      await until(async () => work(20).then(() => published.points.size >= seen + 3), 180_000);
      await worker.signal("SIGKILL").exited;
      await work(200);
      worker = lab.spawn();
      await reachLast();
      if (round === 0) continue;
      // The connector has not stored its offset for the last transactions, and sends them again.
      await work(20);
      await reachLast();
      await connector.stop(round === 1 ? "SIGKILL" : "SIGTERM");
      await work(50);
      connector = await startDebezium(options, properties);
      await reachLast();
    }
    for (const point of published.collect()) await expectWhole(stagemerge, point);
    const repeats = (await stagemerge.status()).reduce((sum, { counts }) => sum + counts.repeats, 0);
    console.log({ transactions: last, repeats, points: published.points.size });
  },
);
