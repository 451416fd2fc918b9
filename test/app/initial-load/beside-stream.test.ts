import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { runWorker } from "../../../src/app/worker/run-worker.js";
import type { Listener } from "../../../src/index.js";
import { loadStateOf, phaseOf } from "../../../src/pipeline/stage/load-state.js";
import { DataStreamServer } from "../../support/data-stream.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres, type Postgres } from "../../support/postgres.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "./support.js";

const ROWS = 120;

/** A commit time that tells a load that the stream has passed it. */
const LATER = "2999-01-01 00:00:00";

interface Logged {
  op_type: string;
  op_ts: string;
  before?: object;
  after?: object;
}

/** Changes SHOP.ITEM and logs each change as GoldenGate does by default: an update has the key and what changed. */
class Shop {
  readonly log: Logged[] = [];
  private readonly dice = fc.sample(fc.noBias(fc.nat(1e6)), { seed: 5, numRuns: 3000 });
  private rolls = 0;

  constructor(private readonly postgres: Postgres) {}

  async fill(): Promise<void> {
    await this.postgres.query(`CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY, "NAME" text, "QTY" int);
      INSERT INTO "SHOP"."ITEM" SELECT 2 * n, 'item ' || n, n FROM generate_series(1, ${ROWS}) n`);
  }

  async change(): Promise<void> {
    const [kind, ID, other] = [this.roll(4), this.roll(2 * ROWS), this.roll(2 * ROWS)];
    const table = '"SHOP"."ITEM"';
    const isFree = `NOT EXISTS (SELECT FROM ${table} WHERE "ID" = ${other})`;
    const choices: [string, Omit<Logged, "op_ts">][] = [
      [
        `INSERT INTO ${table} SELECT ${other}, 'new ${ID}', 0 WHERE ${isFree}`,
        { op_type: "INSERT", after: { ID: other, NAME: `new ${ID}`, QTY: 0 } },
      ],
      [`UPDATE ${table} SET "QTY" = ${other} WHERE "ID" = ${ID}`, { op_type: "UPDATE", after: { ID, QTY: other } }],
      [
        `UPDATE ${table} SET "ID" = ${other} WHERE "ID" = ${ID} AND ${isFree}`,
        { op_type: "UPDATE", before: { ID }, after: { ID: other } },
      ],
      [`DELETE FROM ${table} WHERE "ID" = ${ID}`, { op_type: "DELETE", before: { ID } }],
    ];
    const [sql, logged] = choices[kind] as (typeof choices)[number];
    const changed = await this.postgres.query(`${sql} RETURNING 1`);
    if (changed.length > 0) this.log.push({ ...logged, op_ts: new Date().toISOString() });
  }

  /** Keeps changing the table until `work` is done, and tells `onChange`, which may lag. */
  async during<Result>(work: Promise<Result>, onChange: () => unknown): Promise<Result> {
    let isDone = false;
    const done = work.finally(() => {
      isDone = true;
    });
    done.catch(() => {});
    while (!isDone && this.rolls < this.dice.length - 100) {
      await this.change();
      await onChange();
    }
    return done;
  }

  private roll(sides: number): number {
    return (this.dice[this.rolls++] as number) % sides;
  }
}

describe.runIf(hasPostgres)("a table that keeps changing", () => {
  const postgres = usePostgres();

  async function expectEqualButForOnePlantedCell(lab: LoadLab, plant: (after: object) => Promise<unknown>) {
    const rows = await postgres.query('SELECT "ID"::text, "NAME", "QTY"::text FROM "SHOP"."ITEM" t ORDER BY t."ID"');
    expect(await lab.rows()).toEqual(rows);
    expect(await lab.verify()).toMatchObject({ sourceRows: rows.length, differences: [] });
    const { ID, NAME } = rows[7] as Record<string, string>;
    await plant({ ID, NAME: "planted" });
    expect(await lab.differences()).toEqual([
      { kind: "different", key: { ID }, column: "NAME", source: NAME, target: "planted" },
    ]);
  }

  test("is loaded by a worker that is interrupted, while its changes come from a data stream", async () => {
    const shop = new Shop(postgres);
    await shop.fill();
    const stream = await DataStreamServer.start();
    const stage = { maxBytes: "4KB", rollInterval: "300ms" };
    const lab = new LoadLab(inSmallSteps(postgres, { stage, source: { dataStream: stream.settings } }));
    const { settings, context } = await lab.open();
    const state = async () => loadStateOf(await context.stage.newest(), ITEM);
    const workUntil = async (condition: () => Promise<boolean | undefined>): Promise<void> => {
      const stopping = new AbortController();
      const worker = runWorker(settings, { signal: stopping.signal });
      const waiting = vi.waitUntil(condition, { timeout: 100_000, interval: 20 }).finally(() => stopping.abort());
      expect((await worker).errors).toEqual([]);
      await waiting;
    };
    const lagging = (): unknown => shop.log.length >= 20 && stream.append(shop.log.splice(0) as never);

    // With the stream there first, no closing comparison can cover up a wrong order.
    while (shop.log.length < 20) await shop.change();
    lagging();
    const streamOnly = { ...settings, source: { dataStream: settings.source.dataStream } };
    await runWorker(streamOnly, { maxEvents: 20 });

    const interrupting = new AbortController();
    let batches = 0;
    const listen: Listener = ({ type }) => type === "staged" && ++batches === 3 && interrupting.abort();
    await shop.during(runWorker(settings, { signal: interrupting.signal, listen }), () => {});
    expect(await state()).toMatchObject({ step: "rows", mayHaveGap: false });
    const isRead = async () => (await state())?.step === "done";
    await shop.during(workUntil(isRead), lagging);
    stream.append(shop.log.splice(0) as never);
    await workUntil(async () => {
      stream.append([{ op_type: "DELETE", op_ts: LATER, before: { ID: -1 } }]);
      return phaseOf((await state()) as never) === "loaded";
    });

    await lab.load();
    await expectEqualButForOnePlantedCell(lab, (after) => lab.load(ogg("U", 1, { pos: undefined, after })));
  });

  test("is loaded by a snapshot that is interrupted, while its changes come from files with trail positions", async () => {
    const shop = new Shop(postgres);
    await shop.fill();
    const lab = new LoadLab(inSmallSteps(postgres, { stage: { maxBytes: "4KB" } }));
    let pos = 0;
    const deliver = (changes: Logged[]) => lab.load(...changes.map((change) => ogg(change.op_type, ++pos, change)));
    const lagging = (): unknown => shop.log.length >= 15 && deliver(shop.log.splice(0, 10));
    while (shop.log.length < 10) await shop.change();
    await lab.startStream(...shop.log.splice(0).map((change) => ogg(change.op_type, ++pos, change)));

    expect(await shop.during(lab.snapshotPart(2), lagging)).toMatchObject([{ state: "unfinished" }]);
    expect(await shop.during(lab.snapshot(), lagging)).toMatchObject([{ state: "ahead of the stream" }]);
    await deliver(shop.log.splice(0));
    await lab.snapshot();

    await expectEqualButForOnePlantedCell(lab, (after) => deliver([{ op_type: "U", op_ts: LATER, after }]));
  });
});
