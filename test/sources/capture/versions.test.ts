import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { captureLabs } from "./support.js";

describe.skipIf(!hasPostgres)("a history table that is captured", () => {
  const labWith = captureLabs();

  test("a key change just after the load makes one version, although it leaves out a large value", async () => {
    const lab = await labWith(
      `CREATE TABLE doc (id int PRIMARY KEY, body text);
       INSERT INTO doc SELECT 1, string_agg(md5(n::text), '') FROM generate_series(1, 400) n`,
      { map: [{ mode: "history" }] },
    );
    await lab.catchUp();
    const [{ body } = {}] = await lab.sql("UPDATE doc SET id = 2 RETURNING body");
    await lab.catchUp();
    expect(await lab.rows("bronze.public.doc")).toEqual(["1", "2"].map((id) => expect.objectContaining({ id, body })));
  });
});
