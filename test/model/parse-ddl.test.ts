import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Dialect } from "../../src/model/change.js";
import { type DdlColumn, type DdlEffect, parseDdl as parse } from "../../src/model/ddl/parse-ddl.js";
import { ExactNumber, type Value } from "../../src/model/values/value.js";

type Type = DdlColumn["type"];
const add = (name: string, type: Type, fill?: Value): DdlEffect => ({ kind: "add", column: { name, type }, fill });
const modify = (name: string, type: Type): DdlEffect => ({ kind: "modify", column: { name, type } });
const drop = (name: string): DdlEffect => ({ kind: "drop", name });
const rename = (from: string, to: string): DdlEffect => ({ kind: "rename", from, to });
const create = (types: Record<string, Type>, keys?: string[], keyName?: string): DdlEffect => ({
  kind: "create",
  columns: Object.entries(types).map(([name, type]) => ({ name, type })),
  keys,
  keyName,
});
const constraint = (name: string, to?: string): DdlEffect => ({ kind: "constraint", name, to });

/** A column's risk counts as the statement's, as it does for a column of which nothing else is known. */
function parseDdl(statement: string, dialect: Dialect) {
  const parsed = parse(statement, dialect);
  const risk = parsed.effects.find((effect) => effect.risk)?.risk;
  const plain = (column: DdlColumn) => ({ ...column, declaredAs: undefined, stated: undefined });
  const effects = parsed.effects.map((effect) => ({
    ...effect,
    replacesNulls: undefined,
    column: effect.column && plain(effect.column),
    columns: effect.columns?.map(plain),
  }));
  return risk ? { ...parsed, effects: [], unsupported: risk } : { ...parsed, effects };
}

/** Each statement with its effects, or with part of the reason for refusing it. `…` stands for ALTER TABLE. */
const STATEMENTS: Record<Dialect, Record<string, DdlEffect[] | string>> = {
  oracle: {
    '… add (note varchar2(10 char), "Mixed Case" clob, a$# raw(8))': [
      add("NOTE", "string"),
      add("Mixed Case", "string"),
      add("A$#", "binary"),
    ],
    "/* a */ ALTER /*+ hint */ TABLE t -- drop x\r\n ADD key DATE /* GOLDENGATE_DDL_REPLICATION */;\0": [
      add("KEY", "timestamp"),
    ],
    "… add (a clob) lob (a) store as securefile modify (b number(12,2), c null) drop (d, e)": [
      add("A", "string"),
      modify("B", "decimal(12,2)"),
      drop("D"),
      drop("E"),
    ],
    "… add a clob default 'x' lob (a) store as basicfile": [add("A", "string", "x")],
    "… add (a number(3) invisible, v as (a + 1), w number generated always as (a) virtual)": [add("A", "bigint")],
    "… add (a number(3) references p (id) on delete set null, constraint c check (a > 0))": [add("A", "bigint")],
    "… add (shape mdsys.sdo_geometry, span interval day(2) to second(6))": [
      add("SHAPE", undefined),
      add("SPAN", undefined),
    ],
    "… drop column a cascade constraints checkpoint 250": [drop("A")],
    "… set unused (a, b) online": [drop("A"), drop("B")],
    '… rename column a to "b"': [rename("A", "b")],
    "… modify a timestamp(3) not null": [modify("A", "timestamp")],
    "truncate table s.t reuse storage": [{ kind: "truncate" }],
    "create table t (id number(9) generated always as identity primary key, v as (id + 1), at date default sysdate)": [
      create({ ID: "bigint", AT: "timestamp" }, ["ID"]),
    ],
    "create table t (a int, b blob, constraint k primary key (b, a) using index, supplemental log data (primary key) columns) lob (b) store as securefile":
      [create({ A: "decimal(38,0)", B: "binary" }, ["B", "A"], "K")],
    "… add supplemental log data (primary key, unique) columns": [],
    "… drop supplemental log group g": [],
    "… add constraint k primary key (a) using index": [{ kind: "create", columns: [], keys: ["A"], keyName: "K" }],
    "… drop constraint c drop index": [constraint("C")],
    "… disable constraint c cascade": [constraint("C")],
    "… modify constraint c disable": [constraint("C")],
    "… modify constraint c rely": [],
    "… rename constraint c to d": [constraint("C", "D")],
    "… drop constraint c add constraint d primary key (a, b)": [create({}, ["A", "B"], "D")],
    "create table t (a date constraint n not null constraint k primary key)": [create({ A: "timestamp" }, ["A"], "K")],
    "create table t (a date constraint n not null primary key)": [create({ A: "timestamp" }, ["A"])],
    "… ilm add policy row store compress advanced row after 45 days of no modification": [],
    "… modify partition p ilm add policy modify inmemory memcompress for query high segment after 9 days of creation":
      [],
    "… ilm delete_all": [],
    "… add policy number(3)": [add("POLICY", "bigint")],
    "… add clustering by linear order (a)": [],
    "… memoptimize for read": [],
    "… modify (a not null, b default sysdate, c invisible)": [],
    "… add partition p values less than (10), partition q values less than (20)": [],
    "… split partition p at (5) into (partition a, partition b)": [],
    "… merge partitions a, b into partition p": [],
    "… move tablespace users online": [],
    "… drop unused columns": [],
    "… add overflow tablespace users": [],
    "… add overflow number(3) default 3": [add("OVERFLOW", "bigint", 3)],
    "… modify lob (a) (cache)": [],
    "… modify id drop identity": [],
    "create unique index i on t (a)": [],
    "comment on column t.a is 'drop table t; it''s'": [],
    "grant select, alter on t to r": [],
    "analyze table t compute statistics": [],
    "create or replace editionable trigger g before insert on t begin delete from u; end;": [],
    "create materialized view log on t with primary key": [],
    "drop table t purge": "drops the table",
    "rename t to u": [],
    "… rename to u": [],
    "… drop partition p": "without a record",
    "… truncate partition p update indexes": "without a record",
    "… exchange partition p with table u": "without a record",
    "… move including rows where a > 1": "without a record",
    "… add (a date) drop primary key": "primary key",
    "… modify primary key disable": "primary key",
    "… modify a char(10)": "pad",
    "… modify a date": "round",
    "… add (a number generated by default on null as identity)": "generates",
    "… add period for valid": "not understood",
    "… add a int, b int": "not understood",
    "… frobnicate": "not understood",
    "… add (a date": "parentheses",
    "… add a char default 'x": "not closed",
    "… add": "ends too early",
    "create table t as select * from u": "query",
    "create table t (a, b) nologging as (select 1, 2 from dual)": "query",
    "flashback table t to scn 1": "earlier rows",
    "drop user shop cascade": "not known",
    "drop tablespace x including contents": "not known",
    "create index i on t (a); drop table t": "more than one",
    "begin null; end;": "more than one",
    "": "no statement",
  },
  mysql: {
    "… ADD COLUMN `a``b` int unsigned AFTER id, ADD KEY (id), DROP c, ALGORITHM=INSTANT # note": [
      add("a`b", "bigint"),
      drop("c"),
    ],
    "… CHANGE a b varchar(20) CHARACTER SET utf8mb4 NOT NULL FIRST": [rename("a", "b"), modify("b", "string")],
    "… MODIFY id bigint unsigned NOT NULL AUTO_INCREMENT": [modify("id", "decimal(20,0)")],
    "… MODIFY lob varchar(30), DROP identity": [modify("lob", "string"), drop("identity")],
    "… ADD a text AFTER domain, ADD b text NULL AFTER identity": [add("a", "string"), add("b", "string")],
    "… CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin": [],
    "… CONVERT TO CHARACTER SET latin1": "not understood",
    "… DROP a, ADD a date": [drop("a"), add("a", "date")],
    "CREATE TABLE IF NOT EXISTS `t` (Id int, v text, PRIMARY KEY (id), KEY k (v(9))) ENGINE=InnoDB": [
      create({ Id: "int", v: "string" }, ["Id"], "PRIMARY"),
    ],
    "… DROP KEY k, ALTER a SET DEFAULT 1, COMMENT = 'x'": [],
    "CREATE DEFINER=`u`@`%` TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = 1; END": [],
    "… DROP PRIMARY KEY, ADD PRIMARY KEY (id, a)": [create({}, ["id", "a"], "PRIMARY")],
    "… ADD a int NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (id, a)": [
      add("a", "int", 0),
      create({}, ["id", "a"], "PRIMARY"),
    ],
    "… COMPRESSION='zlib', TABLESPACE ts, STATS_AUTO_RECALC=1": [],
    "… ADD b int, DROP PRIMARY KEY": "primary key",
    "… DROP INDEX `PRIMARY`": "primary key",
    "… MODIFY a char(9)": "spaces",
    "… MODIFY a enum('x')": "rewrite",
    "… /*!50100 DROP PARTITION p */": "without a record",
    "… RENAME COLUMN a TO b, RENAME COLUMN b TO a": "another column",
    "… ADD a int NOT NULL, ALTER a SET DEFAULT 5": "apart from that",
    "… ADD a int, ADD PRIMARY KEY (id, a)": "apart from that",
    "… ADD a int AS (id + 1) VIRTUAL": "generates",
    "… MODIFY a datetime": "round",
    "… ENGINE=BLACKHOLE": "not understood",
    "… RENAME u": [],
    "DROP INDEX `PRIMARY` ON t": "primary key",
    "CREATE TABLE t (a int) SELECT 1 a": "query",
  },
  sqlserver: {
    "ALTER TABLE [dbo].[t] ADD [a]]b] nvarchar(max) NULL, c money, d AS (c * 2)": [
      add("a]b", "string"),
      add("c", "decimal(19,4)"),
    ],
    "… DROP COLUMN a, b": [drop("a"), drop("b")],
    "… ALTER COLUMN a decimal(12, 2) NOT NULL": [modify("a", "decimal(12,2)")],
    "EXEC sp_rename N'dbo.t.[a b]', N'c', 'COLUMN'": [rename("a b", "c")],
    "… WITH CHECK ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES p (id)": [],
    "… ADD CONSTRAINT d DEFAULT 0 FOR a": [],
    "… DROP CONSTRAINT c, COLUMN a": "not understood",
    "… ADD a int IDENTITY(1, 1)": "generates",
    "… ADD a int NULL ALTER TABLE t DROP COLUMN b": "more than one",
    "… SWITCH PARTITION 1 TO u": "without a record",
    "TRUNCATE TABLE t WITH (PARTITIONS (1))": "only some rows",
    "EXEC sp_rename 'dbo.t', 'u'": "rename the table",
  },
  postgresql: {
    "ALTER TABLE t ALTER COLUMN c SET STATISTICS 100": [],
    'ALTER TABLE ONLY s.t ADD COLUMN IF NOT EXISTS Ab numeric, ADD "Cd" int[], DROP COLUMN IF EXISTS e CASCADE': [
      add("ab", "number"),
      add("Cd", undefined),
      drop("e"),
    ],
    "… ALTER COLUMN a TYPE bigint, ALTER b SET NOT NULL": [modify("a", "bigint")],
    "… RENAME a TO b": [rename("a", "b")],
    "TRUNCATE t RESTART IDENTITY": [{ kind: "truncate" }],
    "… ALTER a TYPE int USING a * 2": "computes",
    "… ADD a serial": "generates",
    "… ADD COLUMN IF NOT EXISTS a int DEFAULT 1": "whether a is new",
    "… DETACH PARTITION p": "without a record",
    "ALTER TYPE mood RENAME VALUE 'a' TO 'b'": "not known",
  },
};

const REFUSED = Symbol("refused");

/** Column definitions, each with what existing rows get. */
const FILLS: Record<Dialect, Record<string, Value | undefined | typeof REFUSED>> = {
  oracle: {
    "char(3) default 'N' not null": "N  ",
    "char(2 char) default 'é'": "é ",
    "varchar2(9) default on null 'it''s'": "it's",
    "varchar2(20) default q'[a'); drop]'": "a'); drop",
    "nvarchar2(9) default nq'!a'b!'": "a'b",
    "varchar2(9) default ''": undefined,
    "varchar2(9) default 7": "7",
    "number default null": undefined,
    "number(5,2) default -1.50": -1.5,
    "number default (9007199254740993)": new ExactNumber("9007199254740993"),
    "number(5,-2) default '1200'": 1200,
    "date default date '2026-03-01'": "2026-03-01 00:00:00",
    "date default to_date('2026-03-01 09:15:02', 'YYYY-MM-DD HH24:MI:SS')": "2026-03-01 09:15:02",
    "timestamp with time zone default timestamp '2026-03-01 09:15:02.5 +01:00'": "2026-03-01 09:15:02.5 +01:00",
    "raw(2) default hextoraw('CAFE')": "yv4=",
    "date default sysdate": REFUSED,
    "number default s.nextval": REFUSED,
    "number default 1 + 1": REFUSED,
    "varchar2(9) default 'a' || 'b'": REFUSED,
    "number(5) default 1.5": REFUSED,
    "number(5,-2) default 1250": REFUSED,
    "varchar2(9) default 0.5": REFUSED,
    "char(3) default 'é'": REFUSED,
    "date default '01-MAR-26'": REFUSED,
    "date default to_date('2026-03-01', 'YYYY-DD-MM')": REFUSED,
    "timestamp(0) default timestamp '2026-03-01 09:15:02.5'": REFUSED,
    "timestamp with local time zone default timestamp '2026-03-01 09:15:02'": REFUSED,
  },
  mysql: {
    "int NOT NULL": 0,
    "char(3) NOT NULL": "",
    "binary(2) NOT NULL": "AAA=",
    "enum('new','old') NOT NULL": "new",
    "bit(1) DEFAULT b'1'": true,
    "decimal(5,2) DEFAULT '1.50' COMMENT 'DEFAULT 2'": 1.5,
    'varchar(9) DEFAULT "a\\n\\"b"': 'a\n"b',
    "varchar(9) DEFAULT ''": "",
    "datetime DEFAULT '2026-03-01 09:15:02'": "2026-03-01 09:15:02",
    "date NOT NULL": REFUSED,
    "timestamp DEFAULT '2026-03-01 09:15:02'": REFUSED,
    "datetime DEFAULT CURRENT_TIMESTAMP": REFUSED,
  },
  sqlserver: {
    "int DEFAULT 5": undefined,
    "datetime DEFAULT getdate()": undefined,
    "int NULL CONSTRAINT d DEFAULT ((5)) WITH VALUES": 5,
    "bit NOT NULL DEFAULT 0": false,
    "nchar(2) DEFAULT N'é' NOT NULL": "é ",
    "varbinary(2) NOT NULL DEFAULT 0xCAFE": "yv4=",
    "uniqueidentifier NOT NULL DEFAULT newid()": REFUSED,
  },
  postgresql: {
    "character varying(9) DEFAULT 'new'::character varying NOT NULL": "new",
    "text DEFAULT $x$it's$x$": "it's",
    "boolean DEFAULT false": false,
    "date DEFAULT '2026-03-01'": "2026-03-01",
    "jsonb DEFAULT '{}'::jsonb": "{}",
    "int REFERENCES p ON DELETE SET DEFAULT": undefined,
    "text DEFAULT 'abc'::varchar(2)": REFUSED,
    "timestamp DEFAULT 'now'": REFUSED,
  },
};

const DIALECTS = Object.keys(STATEMENTS) as Dialect[];

describe.each(DIALECTS)("%s", (dialect) => {
  test.each(Object.entries(STATEMENTS[dialect]))("%j", (statement, expected) => {
    const { effects, unsupported } = parseDdl(statement.replace("…", "ALTER TABLE s.t"), dialect);
    if (typeof expected !== "string") expect({ effects, unsupported }).toEqual({ effects: expected });
    else expect({ effects, unsupported }).toEqual({ effects: [], unsupported: expect.stringContaining(expected) });
  });

  test.each(Object.entries(FILLS[dialect]))("existing rows of a new %s", (definition, fill) => {
    const { effects, unsupported } = parseDdl(`ALTER TABLE t ADD c ${definition}`, dialect);
    if (fill === REFUSED) expect(unsupported).toMatch(/existing rows/);
    else expect(effects).toEqual([{ kind: "add", column: expect.anything(), fill }]);
  });
});

test.each<[string, Type]>([
  ["number", "number"],
  ["number(*)", "number"],
  ["float(126)", "number"],
  ["number(18)", "bigint"],
  ["number(19, 0)", "decimal(19,0)"],
  ["number(*, 2)", "decimal(38,2)"],
  ["number(5, -2)", "decimal(7,0)"],
  ["number(2, 5)", "decimal(5,5)"],
  ["binary_float", "float"],
  ["binary_double", "double"],
  ["timestamp(9) with local time zone", "timestamp"],
  ["long raw", "binary"],
])("Oracle's %s is %s", (declared, type) => {
  expect(parseDdl(`alter table t add (c ${declared})`, "oracle").effects).toEqual([add("C", type)]);
});

test.each([
  ["CREATE BITMAP INDEX i ON t (a)", "create", "index"],
  ["comment on table t is 'x'", "comment", "table"],
  ["grant create table to u", "grant", undefined],
  ["drop table t", "drop", "table"],
  ["hello", "unknown", undefined],
])("%s is named for the rules", (statement, operation, objectType) => {
  const parsed = parseDdl(statement, "oracle");
  expect([parsed.operation, parsed.objectType]).toEqual([operation, objectType]);
});

test("a mangled statement never throws, and a refused one has no effects", () => {
  const texts = DIALECTS.flatMap((dialect) => Object.keys(STATEMENTS[dialect]));
  const piece = fc
    .tuple(fc.constantFrom(...texts), fc.nat(60), fc.nat(120))
    .map(([text, ...cut]) => text.slice(...cut));
  fc.assert(
    fc.property(piece, piece, fc.constantFrom(...DIALECTS), (first, second, dialect) => {
      const { effects, unsupported } = parseDdl((first + second).replace(/^…?/, "ALTER TABLE t "), dialect);
      if (unsupported) expect(effects).toEqual([]);
    }),
    { numRuns: 2000 },
  );
});

test.each([
  ["nesting", `alter table t add a int default ${"(".repeat(50_000)}1${")".repeat(50_000)}`],
  ["text", `alter table t add a clob default '${"x".repeat(20_000_000)}'`],
  ["unclosed quotes", `alter table t add ${"q'[ ' ".repeat(100_000)}`],
])("endless %s is refused", (_, statement) => {
  expect(parseDdl(statement, "oracle").unsupported).toBeDefined();
});
