import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { captureLabs } from "./support.js";

/** Too long and too random to be stored in its row. */
const LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)";

describe.skipIf(!hasPostgres)("the rows that capture brings", { timeout: 120_000 }, () => {
  const labWith = captureLabs();

  test("a worker loads a table, and follows its changes and those of a table that is created later", async () => {
    const lab = await labWith(
      "CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'lamp'), (2, 'desk')",
    );
    const worker = lab.start();
    await lab.untilEqual("item");
    await lab.sql(
      "INSERT INTO item VALUES (3, 'chair'); UPDATE item SET name = NULL WHERE id = 1; DELETE FROM item WHERE id = 2",
      "CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)",
    );
    await lab.untilEqual("item");
    await lab.untilEqual("later");
    await lab.sql("UPDATE later SET id = 2", "TRUNCATE item; INSERT INTO item VALUES (4, 'shelf')");
    await lab.untilEqual("later");
    await lab.untilEqual("item");
    expect(await worker.stop()).toEqual({ errors: [] });
    expect(await lab.states()).toEqual({ item: "merged", later: "merged" });
    await lab.expectNoRepairs();
  });

  test("a large value that an update leaves alone is kept, also when the key changes or is large itself", async () => {
    const lab = await labWith(`
      CREATE TABLE doc (id int PRIMARY KEY, body text, n int); INSERT INTO doc VALUES (1, ${LARGE}, 0), (2, ${LARGE} || 'b', 0);
      CREATE TABLE whole (body text, n int); ALTER TABLE whole REPLICA IDENTITY FULL; INSERT INTO whole VALUES (${LARGE}, 0);
      CREATE TABLE wide (id text PRIMARY KEY, n int); ALTER TABLE wide ALTER id SET STORAGE EXTERNAL;
      INSERT INTO wide VALUES (left(${LARGE}, 2400), 0)`);
    await lab.catchUp();
    await lab.sql(
      "UPDATE doc SET n = 1",
      "UPDATE doc SET id = 7 WHERE id = 2",
      "UPDATE whole SET n = 1",
      "UPDATE wide SET n = 1",
    );
    await lab.catchUp();
    for (const table of ["doc", "whole", "wide"]) await lab.expectEqual(table);
  });
});
