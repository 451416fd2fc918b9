import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
import { captureLabs } from "./support.js";

const partitioned = (name: string): string => `
  CREATE TABLE ${name} (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
  CREATE TABLE ${name}_1 PARTITION OF ${name} FOR VALUES FROM (0) TO (10); INSERT INTO ${name} VALUES (1, 1);`;

describe.skipIf(!hasPostgres)("how capture reads the catalog and publishes tables", { timeout: 120_000 }, () => {
  const labWith = captureLabs();

  test("rows that the log has not carried are found by a comparison", async () => {
    const lab = await labWith(`${["moved", "filled", "unseen", "switched"].map(partitioned).join("")}
      CREATE TABLE computed (id int PRIMARY KEY, n int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO computed VALUES (1)`);
    const fill = (name: string): string =>
      `CREATE UNLOGGED TABLE ${name}_2 PARTITION OF ${name} FOR VALUES FROM (10) TO (20); INSERT INTO ${name} VALUES (11, 1)`;
    await lab.catchUp();
    await lab.sql(fill("filled"));
    expect(await lab.tryCatchUp()).toEqual([expect.stringContaining("filled_2 of")]);
    await lab.sql(
      "ALTER TABLE filled_2 SET LOGGED",
      `${fill("unseen")}; ALTER TABLE unseen_2 SET LOGGED`,
      "ALTER TABLE switched_1 SET UNLOGGED; UPDATE switched SET n = 2; ALTER TABLE switched_1 SET LOGGED",
      "ALTER TABLE moved DETACH PARTITION moved_1",
      "UPDATE moved_1 SET n = 2",
      "ALTER TABLE moved ATTACH PARTITION moved_1 FOR VALUES FROM (0) TO (10)",
      "ALTER TABLE computed ALTER n DROP EXPRESSION",
    );
    await lab.catchUp();
    for (const table of ["moved", "filled", "unseen", "switched", "computed"]) await lab.expectEqual(table);
  });

  test("a VACUUM FULL does not hold an append table", async () => {
    const lab = await labWith(partitioned("sale"), { map: [{ source: "public.sale", mode: "append" }] });
    await lab.catchUp();
    await lab.sql("ALTER TABLE sale ADD tax int DEFAULT 5");
    await lab.catchUp();
    await lab.sql("VACUUM FULL sale");
    await lab.catchUp();
    expect(await lab.states()).toEqual({ sale: "merged" });
  });

  test("a partitioned table's lock does not hold it up, so it cannot bring a migration into a deadlock", async () => {
    const lab = await labWith(`${partitioned("sale")} CREATE TABLE item (id int PRIMARY KEY)`);
    await lab.catchUp();
    const migration = await lab.connect();
    await migration.query("BEGIN; LOCK TABLE sale_1");
    await lab.sql("INSERT INTO item VALUES (1)");
    await lab.catchUp();
    await lab.expectEqual("item");
    await migration.query("COMMIT");
  });

  test("a table that is being vacuumed is named while it waits to be published, and its writers do not wait", async () => {
    const lab = await labWith("CREATE TABLE first (id int PRIMARY KEY)");
    await lab.catchUp();
    await lab.sql("CREATE TABLE second (id int PRIMARY KEY)");
    const vacuum = await lab.connect();
    await vacuum.query("BEGIN; LOCK TABLE second IN SHARE UPDATE EXCLUSIVE MODE");
    const run = lab.start({ untilCaughtUp: true });
    const modes = new Set<unknown>();
    await until(async () => {
      for (const { mode } of await lab.sql("SELECT mode FROM pg_locks WHERE NOT granted")) modes.add(mode);
      expect(lab.notices.join()).toMatch(/public\.second is not captured yet/);
    }, 60_000);
    expect(modes).not.toContain("ShareLock");
    await vacuum.query("INSERT INTO second VALUES (1); COMMIT");
    expect((await run.result).errors).toEqual([]);
    await lab.expectEqual("second");
  });

  test("a server whose commits would wait for the worker is refused", async () => {
    const lab = await labWith("CREATE TABLE item (id int PRIMARY KEY)");
    const setStandbys = async (names: string): Promise<void> => {
      await lab.sql(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`, "SELECT pg_reload_conf()");
      await until(
        async () => (await lab.sql("SHOW synchronous_standby_names"))[0]?.synchronous_standby_names === names,
      );
    };
    await setStandbys("ANY 1 (*)");
    const errors = await lab.tryCatchUp().finally(() => setStandbys(""));
    expect(errors).toEqual([expect.stringContaining("its commits would wait for capture")]);
    expect(await lab.slot()).toBeUndefined();
  });

  test("an extension's table that the user cannot own is left out", async () => {
    const lab = await labWith(`
      CREATE ROLE hosted LOGIN REPLICATION; CREATE TABLE item (id int PRIMARY KEY); ALTER TABLE item OWNER TO hosted;
      INSERT INTO item VALUES (1); CREATE TABLE spatial_ref_sys (srid int PRIMARY KEY);
      ALTER EXTENSION plpgsql ADD TABLE spatial_ref_sys; GRANT SELECT ON spatial_ref_sys TO PUBLIC`);
    await lab.sql(`GRANT CREATE ON DATABASE ${new URL(lab.url).pathname.slice(1)} TO hosted`);
    lab.settings.source = { database: { url: lab.url.replace("postgres@", "hosted@"), capture: true } };
    await lab.catchUp();
    expect(await lab.states()).toEqual({ item: "merged" });
  });
});
