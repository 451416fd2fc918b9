import { expect, test } from "vitest";
import { expectWhole, SCHEMA, TABLES, transfer } from "../../app/points/live-bank.js";
import { Published, pointsOf } from "../../app/points/support.js";
import { hasPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
import { captureLabs } from "./support.js";

const open = captureLabs();

test.skipIf(!hasPostgres)(
  "every point is whole, during the initial load and with batches that split transactions",
  async () => {
    const lab = await open(SCHEMA, { stage: { rollInterval: "100ms", maxBytes: "8KB" } });
    const [published, stagemerge] = [new Published(lab), await lab.open()];
    const whole = () => published.collect().filter(({ versions }) => TABLES.every((table) => table in versions));
    const worker = lab.start();
    let last = 1;
    await until(async () => {
      // The source stays only a little ahead, however slow the machine is.
      const merged = lab.events.filter(({ type }) => type === "merged").length;
      while (last < 6 + merged) await lab.sql(transfer(++last));
      expect(whole().length, JSON.stringify(await stagemerge.points())).toBeGreaterThanOrEqual(5);
    });
    await until(
      async () =>
        (
          await Promise.all(
            whole()
              .slice(-1)
              .map((one) => expectWhole(stagemerge, one)),
          )
        )[0] === last,
    );
    expect(await worker.stop()).toEqual({ errors: [] });
    for (const point of published.collect()) await expectWhole(stagemerge, point);
  },
);

test.skipIf(!hasPostgres)(
  "a run that catches up with a quiet database ends with a point, and a repair withdraws it",
  async () => {
    const lab = await open(SCHEMA);
    await lab.catchUp();
    const [point] = (await pointsOf(lab)).points;
    expect(Object.keys(point?.versions ?? {})).toEqual(TABLES);
    const [{ age }] = (await lab.sql(`SELECT extract(epoch FROM now() - '${point?.time}') AS age`)) as [
      { age: string },
    ];
    expect(Number(age)).toBeGreaterThan(0);

    await lab.sql(transfer(2));
    const { errors } = await lab.use((stagemerge) => stagemerge.snapshot({ replace: ["bronze.public.savings"] }));
    expect(errors).toEqual([]);
    expect((await pointsOf(lab)).points).toMatchObject([
      {
        leftOut: {
          "bronze.public.savings": "it has rows that were read from the source later than the stream has come",
        },
      },
    ]);
    await lab.catchUp();
    expect(await expectWhole(await lab.open(), (await pointsOf(lab)).points[0] as NonNullable<typeof point>)).toBe(2);
  },
);
