import pg from "pg";
import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { until } from "../../support/worker.js";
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

  test("a transaction that is open when its table is first mapped is not missed, and keeps no writer waiting", async () => {
    const lab = await labWith("CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE second (id int PRIMARY KEY)", {
      map: [{ source: "public.first" }],
    });
    await lab.catchUp();
    const open = await lab.connect();
    await open.query("BEGIN; INSERT INTO second VALUES (1)");
    lab.settings.map = undefined;
    lab.start();
    await lab.sql("INSERT INTO first VALUES (1)");
    await lab.untilEqual("first");
    await lab.sql("SET lock_timeout = '30s'; INSERT INTO second VALUES (2)");
    expect(await lab.states()).toEqual({ first: "merged" });
    await open.query("INSERT INTO second VALUES (3); COMMIT");
    await lab.untilEqual("second");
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

  test("a row that enters a filter gets the large value that its update has left out", async () => {
    const lab = await labWith(
      `CREATE TABLE doc (id int PRIMARY KEY, region text, body text); INSERT INTO doc VALUES (1, 'US', ${LARGE}), (2, 'EU', ${LARGE})`,
      { map: [{ source: "public.doc", where: "region = 'EU'" }] },
    );
    await lab.catchUp();
    await lab.sql("UPDATE doc SET region = 'EU'");
    await lab.catchUp();
    await lab.expectEqual("doc");
  });

  test("a value is the same whether it was loaded, streamed or a new column's default, and verify finds it equal", async () => {
    const samples = [
      ["smallint", "-32768"],
      ["bigint", "9223372036854775807"],
      ["numeric(38,10)", "-1234567890123456789012345678.0123456789"],
      ["numeric", "0.000001"],
      ["real", "1.1754944e-38"],
      ["double precision", "NaN"],
      ["double precision", "-0"],
      ["boolean", "t"],
      ["text", 'a"b\\c\n\t\u0001 é 😀'],
      ["text", `long \\ " \n ${"é".repeat(600)}`],
      ["char(4)", "ab"],
      ["bytea", "\\x00ff10"],
      ["date", "0001-01-01"],
      ["timestamp", "2026-03-01 09:15:02.000001"],
      ["timestamptz", "2026-03-01 09:15:02.12+05:30"],
      ["time", "23:59:59.5"],
      ["timetz", "09:00:00+02"],
      ["interval", "1 year 2 mons 3 days 04:05:06.7"],
      ["uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
      ["json", '{"b": 1.10, "a": [ ]}'],
      ["jsonb", '{"b": 1.10, "a": null}'],
      ["xml", "<a>b</a>"],
      ["int[]", "{{1,NULL},{3,4}}"],
      ["int[]", "[2:3]={1,2}"],
      ["text[]", '{"a,b","NULL",NULL,"q\\"\\\\",""}'],
      ["boolean[]", "{t,f}"],
      ["numeric[]", "{1.50,NaN}"],
      ["timestamptz[]", '{"2026-03-01 09:15:02+00"}'],
      ["inet", "10.0.0.1/8"],
      ["money", "12.34"],
      ["bit(3)", "101"],
      ["bit(1)", "1"],
      ["varbit", "0001"],
      ["oid", "4000000000"],
      ["point", "(1.5,2)"],
      ["int4range", "[1,5)"],
      ["tsvector", "a:1 b:2"],
      ["mood", "fine"],
      ["mood[]", "{fine}"],
      ["price", "1.50"],
      ["cheap", "1.50"],
      ["pair", '(1,"a b")'],
    ];
    const lab = await labWith(`
      CREATE TYPE mood AS ENUM ('fine'); CREATE TYPE pair AS (n int, t text);
      CREATE DOMAIN price AS numeric(5,2); CREATE DOMAIN cheap AS price;
      CREATE TABLE added (id int PRIMARY KEY); INSERT INTO added VALUES (1);
      CREATE TABLE sample (id int PRIMARY KEY, ${samples.map(([type], at) => `c${at} ${type}`).join(", ")})`);
    const insert = (id: number) =>
      lab.sql(`INSERT INTO sample VALUES (${id}, ${samples.map(([, text]) => pg.escapeLiteral(text as string))})`);
    await insert(1);
    // The database's own settings must not show in the values.
    const [{ name }] = await lab.sql("SELECT current_database() AS name");
    await lab.sql(
      `ALTER DATABASE ${name} SET DateStyle = 'German'; ALTER DATABASE ${name} SET TimeZone = 'Asia/Tokyo'`,
    );
    await lab.catchUp();
    await insert(2);
    const additions = samples.map(([type, text = ""], at) => `ADD c${at} ${type} DEFAULT ${pg.escapeLiteral(text)}`);
    await lab.sql(`ALTER TABLE added ${additions.join()}`);
    await lab.catchUp();
    const [loaded, streamed] = await lab.rows("bronze.public.sample");
    expect(streamed).toEqual({ ...loaded, id: "2" });
    expect(streamed).toMatchObject({ c2: samples[2]?.[1], c8: samples[8]?.[1], c14: "2026-03-01T03:45:02.120000Z" });
    expect(Object.values(streamed ?? {})).toEqual(expect.arrayContaining(["09:00:00+02", "0001"]));
    expect(await lab.rows("bronze.public.added")).toEqual([loaded]);
    await lab.expectNoRepairs();
    expect(Object.values(streamed ?? {})).not.toContain(null);
    const result = await lab.use((stagemerge) => stagemerge.verify("bronze.public.sample"));
    expect(result).toMatchObject({ sourceRows: 2, differingRows: 0, notCompared: [] });
  });

  test("a table without a replica identity can still be updated, is not trusted, and is repaired once it has one", async () => {
    const lab = await labWith(`
      CREATE TABLE bare (n int); INSERT INTO bare VALUES (1), (2);
      CREATE TABLE nothing (id int PRIMARY KEY, n int); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
      CREATE TABLE parted (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF parted FOR VALUES IN (1);
      ALTER TABLE one REPLICA IDENTITY FULL; CREATE TABLE keyed (id int PRIMARY KEY); INSERT INTO keyed VALUES (1)`);
    expect(await lab.tryCatchUp()).toEqual([
      expect.stringMatching(/public.bare has no replica identity/),
      expect.stringMatching(/public.nothing has no replica identity/),
    ]);
    await lab.sql(
      "INSERT INTO bare VALUES (3); UPDATE bare SET n = 7 WHERE n = 1; DELETE FROM bare WHERE n = 2",
      "INSERT INTO nothing VALUES (1, 1); UPDATE nothing SET n = 2",
      "CREATE TABLE two PARTITION OF parted FOR VALUES IN (2); INSERT INTO parted VALUES (2), (1); UPDATE two SET n = 2",
      "CREATE TABLE later (n int); INSERT INTO later VALUES (1); UPDATE later SET n = 2",
      "ALTER TABLE keyed DROP CONSTRAINT keyed_pkey",
    );
    await lab.tryCatchUp();
    await lab.sql("UPDATE later SET n = 3; UPDATE keyed SET id = 2; DELETE FROM two");
    const { keyed, ...others } = await lab.states();
    expect([keyed, new Set(Object.values(others))]).toEqual(["held", new Set(["untrusted"])]);

    const parts = ["bare", "nothing", "two", "later"];
    await lab.sql(...parts.map((table) => `ALTER TABLE ${table} REPLICA IDENTITY FULL`));
    expect(await lab.tryCatchUp()).toEqual([expect.stringMatching(/keyed is held: .*primary key/s)]);
    for (const table of ["bare", "nothing", "parted", "later"]) await lab.expectEqual(table);
  });

  test("a running worker repairs a table without a key at each new doubt, and does not rest for an hour first", async () => {
    const lab = await labWith("CREATE TABLE bare (n int); INSERT INTO bare VALUES (1), (2)");
    lab.start();
    await until(async () => expect(lab.notices.join()).toContain("cannot be read in small ranges"));
    await lab.sql("UPDATE bare SET n = 7 WHERE n = 1", "ALTER TABLE bare REPLICA IDENTITY FULL");
    await lab.untilEqual("bare");
    await lab.sql("ALTER TABLE bare ADD id serial");
    await lab.untilEqual("bare");
  });

  test("partitions come under their parent, whether they are created, attached, truncated or dropped", async () => {
    const lab = await labWith(`
      CREATE TABLE sale (id int, region text, n int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
      CREATE TABLE sale_a PARTITION OF sale FOR VALUES IN ('a'); INSERT INTO sale VALUES (1, 'a', 0), (2, 'a', 0)`);
    await lab.catchUp();
    await lab.sql(
      "CREATE TABLE sale_b PARTITION OF sale FOR VALUES IN ('b'); INSERT INTO sale VALUES (3, 'b', 0)",
      "UPDATE sale SET region = 'b' WHERE id = 2",
    );
    await lab.catchUp();
    await lab.expectEqual("sale");
    await lab.expectNoRepairs();
    await lab.sql(
      "CREATE TABLE sale_c (n int, region text NOT NULL, id int NOT NULL); INSERT INTO sale_c VALUES (9, 'c', 4), (8, 'c', 5)",
      "ALTER TABLE sale ATTACH PARTITION sale_c FOR VALUES IN ('c'); UPDATE sale SET n = 1 WHERE id = 4",
      "TRUNCATE sale_a",
    );
    await lab.catchUp();
    await lab.expectEqual("sale");
    await lab.sql("INSERT INTO sale SELECT n, 'b', 0 FROM generate_series(10, 99) n");
    await lab.catchUp();
    await lab.sql("DROP TABLE sale_b");
    await lab.catchUp();
    await lab.expectEqual("sale");
    await lab.sql("TRUNCATE sale");
    await lab.catchUp();
    await lab.expectEqual("sale");
    expect(await lab.states()).toEqual({ sale: "merged" });
  });

  test("a transaction that is larger than a batch is staged in parts, and goes on after a stop in its middle", async () => {
    const lab = await labWith("CREATE TABLE big (n int, pad text); ALTER TABLE big REPLICA IDENTITY FULL", {
      stage: { maxBytes: "256KB" },
    });
    await lab.catchUp();
    const before = await lab.slot();
    await lab.sql("INSERT INTO big SELECT n % 100, repeat('x', 100) FROM generate_series(1, 6000) n");
    await lab.start({ maxEvents: 2500 }).result;
    const [{ end }] = await lab.sql("SELECT pg_current_wal_lsn() - '0/0' AS end");
    expect(BigInt((await lab.slot())?.confirmed ?? 0)).toBeLessThan(BigInt(end as string));
    expect(BigInt((await lab.slot())?.confirmed ?? 0)).toBeGreaterThanOrEqual(BigInt(before?.confirmed ?? 1));
    expect((await lab.rows("bronze.public.big")).length).toBeLessThan(6000);
    await lab.catchUp();
    await lab.expectEqual("big");
    const sizes = lab.events.flatMap((event) => (event.type === "staged" ? event.changes : []));
    expect(Math.max(...sizes)).toBeLessThan(1500);
    await lab.expectNoRepairs();
  });

  test("tables that are written while they are loaded count each change once, in every mode", async () => {
    const table = (name: string, key = "PRIMARY KEY") =>
      `CREATE TABLE ${name} (id int ${key}, n int); ALTER TABLE ${name} REPLICA IDENTITY FULL;
       INSERT INTO ${name} SELECT -n, 0 FROM generate_series(1, 300) n;`;
    const names = ["keyed", "keyless", "log", "barelog", "versions"];
    const lab = await labWith(names.map((name) => table(name, /less|bare/.test(name) ? "" : undefined)).join(""), {
      source: { database: { chunkRows: 100, concurrency: 1 } as never },
      map: [
        { source: "public.*log", mode: "append" },
        { source: "public.versions", mode: "history" },
        { source: "*.*" },
      ],
    });
    const writer = await lab.connect();
    let isWriting = true;
    const writing = (async () => {
      for (let id = 1; isWriting; id++) {
        const inserts = names.map((name) => `INSERT INTO ${name} VALUES (${id}, 0);`);
        const updates = ["keyed", "keyless"].map(
          (name) => `UPDATE ${name} SET n = n + 1 WHERE id = -${1 + (id % 300)};`,
        );
        await writer.query(`${[...inserts, ...updates].join("")} SELECT pg_sleep(0.005)`);
      }
    })();
    const worker = lab.start();
    const isRead = () => lab.notices.filter((notice) => notice.includes("all rows are read")).length === names.length;
    await until(isRead).finally(() => {
      isWriting = false;
    });
    await writing;
    expect(await worker.stop()).toEqual({ errors: [] });
    await lab.catchUp();
    for (const name of names) await lab.expectEqual(name);
    await lab.expectNoRepairs();
  });
});
