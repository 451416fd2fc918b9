import { describe, expect, test } from "vitest";
import { column, failureOf, ID, NAME, NOTE, pausedRows, put } from "../../../support/copy-table.js";
import { hasPostgres } from "../../../support/postgres.js";
import { TestServer } from "./support.js";

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  const server = new TestServer();

  describe("keeps what users have built on it", () => {
    test("through a refill with new names and types: views, grants, indexes and columns", async () => {
      const { copy, table } = server.newCopy({ columns: [ID, NAME, column("PRICE", "int")] });
      await copy.refill([["1", "lamp", "5"]]);
      await server.run(`
        CREATE ROLE reader;
        GRANT SELECT ON ${table} TO reader;
        CREATE INDEX by_price ON ${table} (price, name);
        ALTER TABLE ${table} ADD remark text DEFAULT 'mine';
        CREATE VIEW prices WITH (security_barrier) AS SELECT name, price, remark FROM ${table};
        CREATE VIEW dear AS SELECT * FROM prices WHERE price > 3;
        COMMENT ON VIEW dear IS 'it''s dear';
        GRANT SELECT (name) ON dear TO reader WITH GRANT OPTION;
        GRANT SELECT ON prices TO reader`);
      const built = `SELECT relname, coalesce(relacl, acldefault('r', relowner)), reloptions, obj_description(oid),
          ARRAY(SELECT attacl::text FROM pg_attribute WHERE attrelid = oid AND attnum > 0)
        FROM pg_class WHERE relname IN ('${table}', 'by_price', 'prices', 'dear')`;
      const before = await server.lines(built);
      expect(before).toHaveLength(4);

      copy.alter({ columns: [column("ID", "bigint"), column("TITLE"), column("PRICE", "decimal(12,2)")] });
      const rows = [
        ["1", "lamp", "5.5"],
        ["2", "desk", "1"],
      ];
      await copy.refill(rows, { renamed: [{ from: "NAME", to: "TITLE" }] });
      expect(await server.lines(built)).toEqual(before);
      expect(await server.lines("TABLE dear")).toEqual(["lamp,5.50,mine"]);
      expect(await copy.rows()).toEqual(rows);
    });

    test("and empties a dropped column that a view reads", async () => {
      const { copy, table } = server.newCopy({ columns: [ID, NAME, NOTE] });
      await copy.refill([["1", "lamp", "secret"]]);
      await server.run(`CREATE VIEW notes AS SELECT id, note FROM ${table}`);
      await copy.alter({ columns: [ID] }).refill([["1"]], { dropped: ["NAME", "NOTE"] });
      expect(await server.lines(`TABLE ${table}`)).toEqual(["1,"]);
      expect(await server.lines("TABLE notes")).toEqual(["1,"]);
    });

    test("or stops, and changes nothing, where that cannot follow a new type", async () => {
      const { copy, table } = server.newCopy({ columns: [ID, column("N", "int")] });
      await copy.refill([["1", "7"]]);
      await server.run(`CREATE VIEW sums AS SELECT sum(n) FROM ${table}`);
      const refill = () => copy.alter({ columns: [ID, column("N")] }).refill([["1", "seven"]]);
      expect((await failureOf(refill())).message).toContain("the view sums cannot follow the new type of n");
      expect(await server.lines("TABLE sums")).toEqual(["7"]);
      await server.run(`DROP VIEW sums; CREATE MATERIALIZED VIEW kept AS TABLE ${table}`);
      expect((await failureOf(refill())).message).toContain("materialized view kept");
      await server.run("DROP MATERIALIZED VIEW kept");
      expect(await refill()).toBe(true);
    });

    test("such as a publication, while its key changes", async () => {
      const { copy, table } = server.newCopy();
      await copy.refill([["1", "a"]]);
      await server.run(`CREATE PUBLICATION downstream FOR TABLE ${table}`);
      await copy.alter({ keys: ["NAME"] }).refill([["2", "a"]]);
      await copy.merge([put("3", "a"), put("4", null)]);
      await copy.merge([put("5", null)]);
      expect(await server.lines(`TABLE ${table}`)).toEqual(["3,a", "5,"]);
    });

    test("and lets them read the old rows during a refill, which leaves the right ones alone", async () => {
      const { copy, table } = server.newCopy();
      await copy.refill([
        ["1", "a"],
        ["2", "b"],
      ]);
      const version = await server.lines(`SELECT xmin FROM ${table} WHERE id = 1`);
      const paused = pausedRows(put("1", "a"), put("3", "c"));
      const refill = copy.refill([], { rows: paused.pages });
      await paused.begun;
      expect(await server.lines(`TABLE ${table}`)).toEqual(["1,a", "2,b"]);
      paused.go();
      await refill;
      expect(await server.lines(`TABLE ${table}`)).toEqual(["1,a", "3,c"]);
      expect(await server.lines(`SELECT xmin FROM ${table} WHERE id = 1`)).toEqual(version);
    });
  });

  describe("does not replace", () => {
    const MINE = "(id int PRIMARY KEY, name text); INSERT INTO T VALUES (7, 'mine')";

    test.each([
      ["a user's table that has rows", `CREATE TABLE T ${MINE}`, "not made by stagemerge, and it has rows"],
      ["a column's type", "CREATE TABLE T (id int, name varchar(3))", "its column name is character varying(3)"],
      ["a key", "CREATE TABLE T (id int, name text PRIMARY KEY)", "its key is not (id)"],
    ])("%s, unless `overwrite` is set", async (_, create, cause) => {
      const { copy, table } = server.newCopy();
      await server.run(create.replace(/\bT\b/g, table));
      const before = await server.lines(`TABLE ${table}`);
      for (const call of [() => copy.target.inspect(copy.table.name, copy.table), () => copy.refill([])]) {
        const { message, fix } = await failureOf(call());
        expect(message).toContain(cause);
        expect(fix).toContain("overwrite: true");
      }
      expect(await server.lines(`TABLE ${table}`)).toEqual(before);
      await copy.rival(server.open({ overwrite: true })).refill([["1", "lamp"]]);
      expect(await server.lines(`TABLE ${table}`)).toEqual(["1,lamp"]);
    });

    test.each([
      ["a view", "CREATE VIEW T AS SELECT 7 AS id, 'mine' AS name", "not a plain table"],
      ["a parent", `CREATE TABLE T ${MINE}; CREATE TABLE child () INHERITS (T)`, "not a plain table"],
      ["a captured table", `CREATE TABLE T ${MINE}; CREATE PUBLICATION stagemerge_1 FOR TABLE T`, "is a source"],
    ])("%s, even with `overwrite`", async (_, create, cause) => {
      const { copy, table } = server.newCopy({}, { overwrite: true });
      await server.run(create.replace(/\bT\b/g, table));
      expect((await failureOf(copy.refill([]))).message).toContain(cause);
      expect(await server.lines(`TABLE ${table}`)).toEqual(["7,mine"]);
    });

    test("a table that has taken the name of its own", async () => {
      const { copy, table } = server.newCopy();
      await copy.refill([["1", "a"]]);
      await server.run(`ALTER TABLE ${table} RENAME TO old; CREATE TABLE T ${MINE}`.replace(/\bT\b/g, table));
      for (const write of [() => copy.merge([put("7", "b")]), () => copy.refill([])])
        expect((await failureOf(write())).message).toContain("not made by stagemerge");
      expect(await server.lines(`TABLE ${table}`)).toEqual(["7,mine"]);
    });

    test("rows that come into a user's empty table while the first fill is under way", async () => {
      const { copy, table } = server.newCopy();
      await server.run(`CREATE TABLE ${table} (id int PRIMARY KEY, name text)`);
      const paused = pausedRows(put("1", "a"), put("2", "b"));
      const failure = failureOf(copy.refill([], { rows: paused.pages }));
      await paused.begun;
      await server.run(`INSERT INTO ${table} VALUES (7, 'mine')`);
      paused.go();
      expect((await failure).message).toContain("it has rows");
      expect(await server.lines(`TABLE ${table}`)).toEqual(["7,mine"]);
    });

    test("a user's column whose name the source takes later", async () => {
      const { copy, table } = server.newCopy();
      await copy.refill([["1", "a"]]);
      await server.run(`ALTER TABLE ${table} ADD note text DEFAULT 'mine'`);
      const merge = copy.alter({ columns: [ID, NAME, NOTE] }).merge([put("1", "a", "x")], { added: ["NOTE"] });
      expect((await failureOf(merge)).message).toBe("the table has a column note that stagemerge did not add");
      expect(await server.lines(`TABLE ${table}`)).toEqual(["1,a,mine"]);
    });
  });

  test("fills an empty table that a user has prepared, and needs only the privileges that it asks for", async () => {
    await server.run("CREATE ROLE writer LOGIN");
    const { copy, table } = server.newCopy({}, { url: server.postgres.url.replace("postgres@", "writer@") });
    await server.run(
      `CREATE TABLE ${table} (remark text DEFAULT 'mine', id int); ALTER TABLE ${table} OWNER TO writer`,
    );
    await server.run("DROP TABLE IF EXISTS _stagemerge_copies");
    expect((await failureOf(copy.refill([]))).fix).toBe("Grant it CREATE on the schema public.");
    await server.run("GRANT CREATE ON SCHEMA public TO writer");
    await copy.refill([["1", "a"]]);
    await copy.merge([put("1", "b")]);
    expect(await server.lines(`TABLE ${table}`)).toEqual(["mine,1,b"]);
  });

  test.each([
    "VACUUM FULL T",
    "ALTER TABLE T DROP name",
    "ALTER TABLE T ALTER id TYPE text",
    "ALTER TABLE T SET UNLOGGED",
  ])("asks for a refill after %s, which puts the table right", async (change) => {
    const { copy, table } = server.newCopy();
    await copy.refill([["1", "a"]]);
    await server.run(change.replace(/\bT\b/, table));
    expect(await copy.inspect()).toMatchObject({ isLost: true, hasRows: true });
    await copy.refill([["1", "a"]]);
    await copy.merge([put("2", "b")]);
    const found = `SELECT id + 1, name, relpersistence FROM ${table}, pg_class WHERE oid = ${table}.tableoid`;
    expect(await server.lines(found)).toEqual(["2,a,p", "3,b,p"]);
  });

  test("stops at a user's constraint or trigger, and quotes no value", async () => {
    const { copy, table } = server.newCopy();
    await copy.refill([]);
    await server.run(`
      ALTER TABLE ${table} ADD CONSTRAINT short CHECK (length(name) < 7);
      CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not %'', new.name; END';
      CREATE TRIGGER refuse BEFORE INSERT ON ${table} FOR EACH ROW WHEN (new.id = 2) EXECUTE FUNCTION refuse()`);
    for (const id of ["1", "2"]) {
      const error = await failureOf(copy.merge([put(id, "secret text")]));
      expect(error).toMatchObject({ kind: "engine", fix: "Drop or loosen the constraint or the trigger." });
      expect(error.message + JSON.stringify(error.cause)).not.toContain("secret");
    }
  });
});
