import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { ITEM, usePostgres } from "../initial-load/support.js";
import { afterPass, createItems, labOn, loaded, record, statusOf, TABLE, verifyIn, withStream } from "./support.js";

describe.runIf(hasPostgres)("a stream that is late", () => {
  const postgres = usePostgres();

  test("brings its backlog after a repair, and the versions of history still follow each other", async () => {
    await createItems(postgres, 1);
    const lab = withStream(await loaded(labOn(postgres, { map: { mode: "history" } })));
    const backlog = [record("U", { after: { ID: 1, N: 2 } })];
    await sleep(20);
    backlog.push(record("U", { after: { ID: 1, N: 3 } }));
    await postgres.query(`UPDATE ${TABLE} SET "N" = 3`);
    expect(await afterPass(lab)).toMatchObject({ repairedRows: 1 });
    await lab.load(...backlog);
    const rows = await lab.rows(ITEM, ["_cdc_valid_from", "_cdc_valid_to"]);
    const spans = rows.map((row) => [row._cdc_valid_from, row._cdc_valid_to ?? "open"]).sort();
    expect([spans.length, spans.flat()]).toEqual([4, spans.flat().sort()]);
  });

  test("is given up on if its times stay hours behind", async () => {
    await createItems(postgres, 2);
    const lab = withStream(await loaded(labOn(postgres, { map: { verify: "off" } }, "1s")));
    await postgres.query(`UPDATE ${TABLE} SET "NAME" = 'x' WHERE "ID" = 1`);
    lab.start();
    let end: unknown;
    const keep = (value: unknown) => {
      end = value;
    };
    verifyIn(lab).then(keep, keep);
    for (let file = 100; !end && file < 300; file++) {
      lab.drop(`${file}.jsonl`, record("U", { after: { ID: 2, N: 2 } }, new Date(Date.now() - 5 * 3_600_000)));
      await sleep(150);
    }
    expect(end).toMatchObject({
      message: expect.stringContaining("about 5 hours behind"),
      fix: expect.stringContaining("`timeZone`"),
    });
    expect((await statusOf(lab)).drift).toBeNull();
  });
});
