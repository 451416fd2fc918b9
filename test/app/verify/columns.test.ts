import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { runCli } from "../../support/cli.js";
import { hasPostgres } from "../../support/postgres.js";
import { ITEM, usePostgres } from "../initial-load/support.js";
import { afterPass, createItems, labOn, loaded, record, TABLE, upTo, verifyIn } from "./support.js";

describe.runIf(hasPostgres)("columns", () => {
  const postgres = usePostgres();
  const createCards = (rows: number) =>
    postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "CARD" text);
      INSERT INTO ${TABLE} SELECT id, '4111-secret-' || id FROM generate_series(1, ${rows}) id`);

  test.each([
    ["asterisks", 1, () => "****"],
    ["digests", 30, (id: number) => hash("sha256", String(id))],
    ["its first letters", 1, () => "4111"],
    ["its first letters", 30, () => "4111"],
  ])("that the stream sends as %s, in %i rows, get no clear text without --yes", async (_, rows, mask) => {
    await createCards(rows + 1);
    const lab = labOn(postgres);
    await lab.load(...upTo(rows).map((ID) => record("I", { after: { ID, CARD: mask(ID) } })));
    expect((await afterPass(lab)).drift.message).toContain("CARD looks masked");
    const { code, stdout } = await runCli(lab.folder, ["verify", ITEM, "--repair"]);
    expect([code, stdout + JSON.stringify(await lab.rows())]).toEqual([1, expect.not.stringContaining("secret")]);
    expect(await verifyIn(lab, { repair: true, yes: true })).toMatchObject({ repairedRows: rows + 1 });
  });

  test("keep a single mask among the clear text of an initial load", async () => {
    await createCards(30);
    const lab = await loaded(labOn(postgres));
    await lab.load(record("U", { after: { ID: 1, CARD: "****" } }));
    await afterPass(lab);
    expect((await lab.rows())[0].CARD).toBe("****");
  });

  test.each([
    ["all rows", `"NAME" = 'other'`, 3],
    ["one row, whose text grew", `"NAME" = 'n1 and more' WHERE "ID" = 1`, 1],
  ])("are repaired after a hidden update of %s", async (_, change, repairedRows) => {
    await createItems(postgres, 3);
    const lab = await loaded(labOn(postgres));
    await postgres.query(`UPDATE ${TABLE} SET ${change}`);
    expect(await afterPass(lab)).toMatchObject({ repairedRows, drift: null });
  });

  test("that the stream has never sent are neither shown nor copied without --yes", async () => {
    await createItems(postgres, 2);
    const lab = await loaded(labOn(postgres));
    await postgres.query(`ALTER TABLE ${TABLE} ADD "CARD" text DEFAULT 'secret'`);
    for (const options of [[], ["--repair", "--format", "jsonl"]]) {
      const { stdout, stderr } = await runCli(lab.folder, ["verify", ITEM, ...options]);
      expect(stderr).toMatch(/never sent the column CARD[\s\S]*--repair --yes/);
      expect(stdout + JSON.stringify(await lab.rows())).not.toContain("secret");
    }
    expect(await verifyIn(lab, { repair: true, yes: true })).toMatchObject({ repairedRows: 2 });
  });

  test("that only a delete has named are copied, unless they could be masked", async () => {
    await createItems(postgres, 2);
    const lab = await loaded(labOn(postgres));
    await postgres.query(`DELETE FROM ${TABLE} WHERE "ID" = 2;
      ALTER TABLE ${TABLE} ADD "QTY" int DEFAULT 7, ADD "PIN" int DEFAULT 1234, ADD "CARD" text DEFAULT 'secret'`);
    await lab.load(record("D", { before: { ID: 2, QTY: 7, CARD: "****" } }));
    await verifyIn(lab, { repair: true });
    expect(await lab.rows()).toEqual([{ ID: "1", NAME: "n1", N: "1", QTY: "7" }]);
  });

  test("that cannot be judged are named, by the worker too", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "D" timestamp, "SPAN" interval);
      INSERT INTO ${TABLE} VALUES (1, '2026-05-05', '1 day')`);
    const lab = labOn(postgres);
    await lab.load(record("I", { after: { ID: 1, D: "01-JAN-20", SPAN: "+09 00:00:00" } }));
    expect((await afterPass(lab)).said).toMatch(/compared without these columns.*: D, SPAN/);
    expect((await verifyIn(lab)).notCompared).toEqual(["D", "SPAN"]);
  });
});
