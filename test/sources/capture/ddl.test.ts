import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { captureLabs } from "./support.js";

const item = (name: string): string =>
  `CREATE TABLE ${name} (id int PRIMARY KEY, name varchar(10), n int); INSERT INTO ${name} VALUES (1, 'lamp', 10), (2, 'desk', 20);`;

describe.skipIf(!hasPostgres)("the DDL that capture follows", { timeout: 120_000 }, () => {
  const labWith = captureLabs();

  /** Gives each case a table of its name, runs its statements on that while no worker runs, and compares. */
  async function follow(cases: Record<string, string[]>) {
    const lab = await labWith(Object.keys(cases).map(item).join(""));
    await lab.catchUp();
    for (const [name, statements] of Object.entries(cases))
      await lab.sql(...statements.map((statement) => statement.replaceAll("@", name)));
    await lab.catchUp();
    for (const name of Object.keys(cases)) await lab.expectEqual(name);
    return lab;
  }

  test("columns that are added, dropped, renamed or widened need no comparison", async () => {
    const lab = await follow({
      added: ["UPDATE @ SET n = 11", "ALTER TABLE @ ADD note text", "UPDATE @ SET note = 'new' WHERE id = 1"],
      filled: [
        "ALTER TABLE @ ADD a text DEFAULT 'it''s, {x}', ADD b int NOT NULL DEFAULT 7",
        "INSERT INTO @ VALUES (3)",
      ],
      idle: ["ALTER TABLE @ ADD a int DEFAULT 7", "ALTER TABLE @ ALTER a SET DEFAULT 8"],
      dropped: ["UPDATE @ SET n = 11", "ALTER TABLE @ DROP name", "INSERT INTO @ VALUES (3, 30)"],
      renamed: ["UPDATE @ SET n = 11", "ALTER TABLE @ RENAME name TO title", "INSERT INTO @ VALUES (3, 'chair')"],
      twice: ["ALTER TABLE @ RENAME n TO m", "UPDATE @ SET m = 0 WHERE id = 1", "ALTER TABLE @ RENAME m TO o"],
      rekeyed: ["ALTER TABLE @ RENAME id TO code", "UPDATE @ SET code = 5 WHERE code = 1"],
      widened: ["ALTER TABLE @ ALTER name TYPE text", "INSERT INTO @ VALUES (3, 'a very long name')"],
      inside: ["UPDATE @ SET n = 1; ALTER TABLE @ ADD a int DEFAULT 7; UPDATE @ SET a = 8 WHERE id = 2"],
      vacuumed: ["VACUUM FULL @", "UPDATE @ SET n = 3"],
    });
    await lab.expectNoRepairs();
  });

  test("where the source computes values without logging them, the table is compared and repaired", async () => {
    await follow({
      computed: ["ALTER TABLE @ ADD serial serial", "INSERT INTO @ VALUES (3)"],
      retyped: ["ALTER TABLE @ ALTER n TYPE bigint", "INSERT INTO @ VALUES (3, 'big', 5000000000)"],
      totext: ["ALTER TABLE @ ALTER n TYPE text USING 'n' || n", "INSERT INTO @ VALUES (3, 'x', 'many')"],
      tonumber: ["ALTER TABLE @ ALTER name TYPE int USING length(name)", "INSERT INTO @ VALUES (3, 5)"],
      tofloat: ["ALTER TABLE @ ALTER n TYPE real USING n / 4.0", "INSERT INTO @ VALUES (3, 'x', 0.1)"],
      doubled: ["ALTER TABLE @ ALTER n TYPE int USING n * 2"],
      readded: ["ALTER TABLE @ DROP n", "ALTER TABLE @ ADD n int", "INSERT INTO @ VALUES (3, 'x', 1)"],
      swapped: [
        "ALTER TABLE @ ADD m int DEFAULT 1",
        "UPDATE @ SET m = id",
        "ALTER TABLE @ DROP n",
        "ALTER TABLE @ RENAME m TO n",
      ],
      recreated: ["DROP TABLE @", "CREATE TABLE @ (id int PRIMARY KEY, other text); INSERT INTO @ VALUES (9, 'x')"],
      newkey: [
        "ALTER TABLE @ DROP CONSTRAINT @_pkey, ADD PRIMARY KEY (id, n)",
        "INSERT INTO @ VALUES (1, 'again', 11)",
      ],
    });
  });

  test("a renamed table goes on under its new name, and generated columns are left out with a notice", async () => {
    const schema = `${item("old")} ${item("gone")} ${item("log")} ALTER TABLE old ADD twice int GENERATED ALWAYS AS (n * 2) STORED`;
    const lab = await labWith(schema, {
      ddl: [{ operation: "drop", objectType: "table", action: "report" }],
      map: [{ source: "public.log*", mode: "append" }, { source: "*.*" }],
    });
    await lab.catchUp();
    expect(lab.notices).toContainEqual(expect.stringMatching(/public.old is captured without .*: twice/));
    await lab.sql("UPDATE old SET n = 1", "ALTER TABLE old RENAME TO new", "DELETE FROM new WHERE id = 2");
    await lab.sql("DROP TABLE gone", "ALTER TABLE log RENAME TO log2", "INSERT INTO log2 VALUES (3)");
    await lab.catchUp();
    await lab.sql("VACUUM FULL log2", "ALTER TABLE log2 ADD note text, ALTER n TYPE bigint");
    await lab.sql("INSERT INTO log2 VALUES (4, 'big', 5000000000)");
    await lab.catchUp();
    expect(await lab.rows("bronze.public.new")).toEqual([{ id: "1", name: "lamp", n: "1" }]);
    await lab.expectEqual("log2");
    expect(await lab.states()).toEqual({ old: "ended", gone: "ended", log: "ended", new: "merged", log2: "merged" });
    await lab.expectNoRepairs();
  });

  test("an excluded column stays out when it is renamed, even twice", async () => {
    const lab = await labWith(item("item"), { map: [{ source: "*.*", excludeColumns: ["name"] }] });
    await lab.catchUp();
    await lab.sql(
      "ALTER TABLE item RENAME name TO a",
      "UPDATE item SET a = 'secret'",
      "ALTER TABLE item RENAME a TO b",
    );
    expect(await lab.tryCatchUp()).toEqual([expect.stringMatching(/abort, by excludeColumns/)]);
    lab.settings.map = [{ source: "*.*", excludeColumns: ["name", "a", "b"] }];
    await lab.sql("UPDATE item SET n = 1");
    await lab.catchUp();
    expect((await lab.rows("bronze.public.item"))[0]).toEqual({ id: "1", n: "1" });
  });

  test("a history keeps its old values when a column gets another kind of type", async () => {
    const lab = await labWith(item("item"), { map: [{ source: "*.*", mode: "history" }] });
    await lab.catchUp();
    await lab.sql("ALTER TABLE item ALTER name TYPE int USING length(name) + id");
    await lab.catchUp();
    expect((await lab.rows("bronze.public.item")).map(({ name }) => name)).toEqual(["5", "lamp", "6", "desk"]);
  });

  test("a table that gets its first key is held, and goes on once it is loaded with that key", async () => {
    const lab = await labWith("CREATE TABLE item (id int, n int); INSERT INTO item VALUES (1, 0), (2, 0)");
    await lab.tryCatchUp();
    await lab.sql("UPDATE item SET n = 1", "ALTER TABLE item ADD PRIMARY KEY (id)");
    await lab.tryCatchUp();
    await lab.sql("UPDATE item SET n = 5 WHERE id = 1");
    expect(await lab.tryCatchUp()).toEqual([expect.stringMatching(/item is held/)]);
    lab.settings.map = [{ source: "public.item", keys: ["id"] }];
    await lab.use((stagemerge) => stagemerge.drop("bronze.public.item"));
    const { errors } = await lab.use((stagemerge) => stagemerge.snapshot({ replace: ["bronze.public.item"] }));
    expect(errors).toEqual([]);
    await lab.sql("UPDATE item SET n = 2");
    await lab.catchUp();
    await lab.expectEqual("item");
  });
});
