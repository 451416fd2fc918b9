import { describe, expect, test } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { listed } from "../../../src/storage/stores/bulk.js";
import { type Lab, ogg } from "../../support/lab.js";
import { isFull } from "../../support/size.js";
import { hasSpark, uniqueSchema } from "../../support/spark.js";
import { aidpLab } from "./aidp-lab.js";
import { examine } from "./support.js";

// Real Spark behind a gateway that changes statements, so that it acts like a cluster that lacks something.

type Quirk = (statement: string) => string;

const refuse =
  (pattern: RegExp, words = "not supported here"): Quirk =>
  (statement) =>
    pattern.test(statement) ? `SELECT raise_error('${words}')` : statement;
const ignore =
  (pattern: RegExp): Quirk =>
  (statement) =>
    pattern.test(statement) ? "SELECT 1 WHERE false" : statement;
const replace =
  (pattern: RegExp, by: string): Quirk =>
  (statement) =>
    statement.replace(pattern, by);
const all =
  (...quirks: Quirk[]): Quirk =>
  (statement) =>
    quirks.reduce((text, quirk) => quirk(text), statement);

/** A path's catalog has no backticks. */
const byName = (keywords: string): Quirk => refuse(new RegExp(`^${keywords} \``));

const NO_STAGE_TABLE = refuse(/^CREATE TABLE \S+_stage_/);
const NO_VIEWS = refuse(/^CREATE OR REPLACE TEMPORARY VIEW/);
const NO_TIME_TRAVEL = refuse(/`\.`\w+` VERSION AS OF/);
const NO_VECTORS = refuse(/^CREATE TABLE.*enableDeletionVectors/s);
const NO_OVERWRITE = refuse(/^INSERT OVERWRITE/);
const IGNORES_FENCES = ignore(/^SET \S+\.write\.txn/);
const PATH = "the table's path";
const LABELS = "the labels in the table's history";
const NEW_SESSION = "a new session in place of RESET";

const SLOW = { timeout: 900_000 };

async function labWith(quirk: Quirk) {
  const { lab, gateway } = await aidpLab();
  gateway.alter = quirk;
  const table = `${uniqueSchema()}.item`;
  lab.settings = { ...lab.settings, map: [{ target: table }] };
  return { lab, gateway, table };
}

const ddl = (pos: number, text: string) => ogg("DDL", pos, { ddl: `ALTER TABLE SHOP.ITEM ${text}` });

/** A key change reads an earlier version, a default overwrites the table, and a rename replaces it. */
async function expectExactLoads(lab: Lab, table: string): Promise<void> {
  await lab.load(...[1, 2].map((ID) => ogg("I", ID, { after: { ID, NAME: `n${ID}` } })));
  await lab.load(
    ogg("U", 3, { before: { ID: 1 }, after: { ID: 3 } }),
    ddl(4, "ADD CITY VARCHAR2(9) DEFAULT 'Oslo'"),
    ddl(5, "RENAME COLUMN NAME TO TITLE"),
  );
  expect(await lab.rows(table)).toEqual([
    { ID: "2", TITLE: "n2", CITY: "Oslo" },
    { ID: "3", TITLE: "n1", CITY: "Oslo" },
  ]);
}

describe.runIf(hasSpark)("on a cluster that lacks much", SLOW, () => {
  test("loads take other ways without being told", { tags: ["long"] }, async () => {
    const lacks = [NO_STAGE_TABLE, NO_TIME_TRAVEL, NO_VECTORS, NO_OVERWRITE, IGNORES_FENCES];
    const { lab, table } = await labWith(all(...lacks, byName("CREATE OR REPLACE TABLE")));
    await expectExactLoads(lab, table);
  });
});

describe.runIf(hasSpark && isFull)("another way is taken, and doctor tells it", SLOW, () => {
  test.for<[string, Quirk, check: string, way: string, isWarning?: true]>([
    ["RESET is refused", refuse(/^RESET/), "sessions", NEW_SESSION],
    ["RESET does nothing", ignore(/^RESET/), "sessions", NEW_SESSION],
    ["a setting is fixed", refuse(/^SET \S+ignoreCorruptFiles =/), "session settings", "the cluster's own value"],
    ["stage tables are refused", NO_STAGE_TABLE, "stage table", "a temporary view"],
    [
      "a stage table is empty",
      replace(/(?<=^CREATE TABLE \S+_stage_.*) LOCATION .*/s, ""),
      "stage table",
      "a temporary view",
    ],
    ["views are refused too", all(NO_STAGE_TABLE, NO_VIEWS), "stage table", "the files' path"],
    ["DESCRIBE DETAIL is refused", byName("DESCRIBE DETAIL(?= \\S+(item|doctor_\\w+)`$)"), "catalog", PATH],
    ["DESCRIBE HISTORY is refused", byName("DESCRIBE HISTORY"), "history", PATH],
    ["fences are refused", refuse(/^SET \S+\.write\.txn\w+ =/), "repeated fence", LABELS, true],
    ["fences are ignored", IGNORES_FENCES, "repeated fence", LABELS, true],
    ["time travel is refused", NO_TIME_TRAVEL, "time travel", PATH],
    ["deletion vectors are refused", NO_VECTORS, "deletion vectors", "tables without deletion vectors", true],
    ["an overwrite is refused", NO_OVERWRITE, "column default", "CREATE OR REPLACE TABLE"],
    ["a replacement is refused", byName("CREATE OR REPLACE TABLE"), "rewrite", PATH],
    ["a rewrite's view is refused", NO_VIEWS, "rewrite", "a subquery"],
  ])("%s", async ([, quirk, check, way, isWarning]) => {
    const { lab, table } = await labWith(quirk);
    const { troubles, ways, report } = await examine(lab, undefined, [check]);
    expect([troubles, ways]).toEqual([isWarning ? { [check]: "warning" } : {}, { [check]: way }]);
    expect(report.results).toContainEqual(expect.objectContaining({ check, way }));
    await expectExactLoads(lab, table);
  });

  test("maintenance by a table's name is refused", async () => {
    const { lab, table } = await labWith(byName("(OPTIMIZE|REORG TABLE|VACUUM)"));
    const checks = ["maintenance purge", "maintenance compact", "maintenance vacuum"];
    const { troubles, ways } = await examine(lab, undefined, checks);
    expect([troubles, ways]).toEqual([{}, Object.fromEntries(checks.map((check) => [check, PATH]))]);
    await lab.load(ogg("I", 1, { after: { ID: 1 } }));
    await lab.use(async (stagemerge) =>
      (await stagemerge.withEngine()).engine.maintain(table, new Date(), { purge: true }),
    );
    expect(await lab.rows(table)).toEqual([{ ID: "1" }]);
  });

  test("REORG is refused", async () => {
    const { lab } = await labWith(refuse(/^REORG/));
    const { troubles, ways } = await examine(lab, undefined, ["maintenance purge"]);
    expect([troubles, ways]).toEqual([{}, { "maintenance purge": "OPTIMIZE of every file with a deleted row" }]);
  });

  test("a MERGE that would write deletion vectors is refused", async () => {
    let writesVectors = true;
    const { lab } = await labWith((statement) => {
      if (/^(RE)?SET \S+deletionVectors.persistent/.test(statement)) writesVectors = statement.startsWith("RESET");
      return writesVectors ? refuse(/^MERGE/, "no deletion vectors here")(statement) : statement;
    });
    const { troubles, ways } = await examine(lab, undefined, ["maintenance purge"]);
    expect([troubles, ways]).toEqual([
      { "deletion vectors": "warning" },
      { "deletion vectors": "merges that rewrite files" },
    ]);
  });

  test("stage tables cannot be dropped, so only one is made", async () => {
    const { lab, gateway } = await labWith(refuse(/^DROP TABLE.*_stage_/));
    const { troubles, ways, text } = await examine(lab, undefined, ["merge"]);
    expect([troubles, ways]).toEqual([{ "clean-up": "failed" }, { "stage table": "a temporary view" }]);
    expect(text).toMatch(/Drop spark_catalog.stagemerge._stage_/);
    expect(gateway.statements.filter((statement) => /^CREATE TABLE \S+_stage_/.test(statement))).toHaveLength(1);
  });

  test("the question of the health probe is refused", async () => {
    const { lab, gateway } = await labWith(all());
    gateway.fault = ({ method }) => (method === "GetInfo" ? 400 : undefined);
    const { troubles, ways } = await examine(lab, undefined, []);
    expect([troubles, ways]).toEqual([{}, { "health probe": "opening a session" }]);
  });
});

describe.runIf(hasSpark && isFull)("where fences are ignored", SLOW, () => {
  test("a rewrite whose reply was lost is not made twice, and a MERGE that changes nothing is recorded", async () => {
    const { lab, gateway, table } = await labWith(IGNORES_FENCES);
    await lab.load(ogg("I", 1, { after: { ID: 1, A: "a", B: "b" } }));
    await lab.load(ogg("D", 2, { before: { ID: 9 } }));
    let losses = 1;
    gateway.fault = ({ method, statement }) =>
      method === "CloseOperation" && statement.startsWith("CREATE OR REPLACE TABLE") && losses-- > 0
        ? "drop-reply"
        : undefined;
    await lab.load(ddl(3, "RENAME COLUMN A TO C"), ddl(4, "RENAME COLUMN B TO A"));
    expect([losses < 1, await lab.rows(table)]).toEqual([true, [{ ID: "1", C: "a", A: "b" }]]);
    const history = await lab.use(async (stagemerge) => (await stagemerge.withEngine()).engine.history(table, 0));
    const fences = history.flatMap(({ fence }) => fence?.version ?? []);
    expect(fences).toEqual([...new Set(fences)]);
  });

  test("a MERGE that was given up and commits after later ones holds its table", async () => {
    const { lab, gateway, table } = await labWith(IGNORES_FENCES);
    await lab.load(ogg("I", 1, { after: { ID: 1, NAME: "old" } }));
    const label = gateway.statements.find((statement) => /^SET \S+userMetadata =/.test(statement)) as string;
    await lab.load(ogg("U", 2, { after: { ID: 1, NAME: "new" } }));
    // A user's query has a session of its own, whose last setting gives way to the old label.
    gateway.alter = replace(/^SET \S+outputTimestampType =.*/, label);
    await lab.use(async (stagemerge) => listed((await stagemerge.query(`UPDATE ${table} SET NAME = 'old'`)).rows));
    gateway.alter = IGNORES_FENCES;
    await lab.load(ogg("I", 3, { after: { ID: 2, NAME: "later" } }));
    await lab.use(async (stagemerge) => maintainJob(await stagemerge.withEngine(), table));
    const [status] = await lab.use((stagemerge) => stagemerge.status());
    expect(status.hold?.message).toContain("repeated an old commit");
  });
});

describe.runIf(hasSpark && isFull)("where no other way exists, the line says why", SLOW, () => {
  test.for<[check: string, status: string, words: string, Quirk]>([
    ["sign-in", "failed", "not supported here", refuse(/./)],
    ["sessions", "failed", "forgets its settings", ignore(/^SET .* =/)],
    ["sessions", "failed", "share their settings", replace(/^SET stagemerge.probe$/, "SELECT 'key', 'visible'")],
    ["session settings", "failed", "refuses the setting spark.sql.session.timeZone", refuse(/^SET \S+timeZone =/)],
    ["session settings", "failed", "america/los_angeles", ignore(/^SET \S+timeZone =/)],
    ["catalog", "failed", "not supported here", refuse(/^CREATE TABLE/)],
    ["staged file", "failed", "under its own identity", refuse(/^SELECT count/)],
    ["merge", "failed", "The rows after a MERGE should be", replace(/^WHEN MATCHED AND s.deleted THEN DELETE$/m, "")],
    ["history", "failed", "The commit with the first label", ignore(/^SET \S+userMetadata =/)],
    ["time travel", "failed", "The deleted row", replace(/ VERSION AS OF \d+/, "")],
    ["time travel", "failed", "not supported here", refuse(/VERSION AS OF/)],
    ["time travel", "failed", "Permission denied", refuse(/`\.`\w+` VERSION AS OF/, "Permission denied")],
    ["consistent query", "warning", "will not work", refuse(/^EXPLAIN/)],
    ["queries", "failed", "not supported here", refuse(/input_file_name/)],
    ["maintenance purge", "failed", "rewrote no file", ignore(/^REORG/)],
    ["maintenance compact", "warning", "Small files would pile up", refuse(/^OPTIMIZE/)],
    ["maintenance compact", "failed", "The number of files", ignore(/^OPTIMIZE/)],
    ["maintenance tidy", "warning", "would stay", refuse(/^SHOW TABLES/)],
    ["maintenance tidy", "failed", "was not dropped", ignore(/^SHOW TABLES/)],
    ["maintenance vacuum", "warning", "Permission denied", refuse(/^VACUUM `/, "Permission denied")],
    ["maintenance vacuum", "failed", "can still be read", ignore(/^VACUUM/)],
    ["table properties", "failed", "A property that was removed", ignore(/UNSET TBLPROPERTIES/)],
    ["new columns", "failed", "not supported here", refuse(/ADD COLUMNS/)],
    ["values", "failed", "The bigint should be", replace(/(?<=VALUES .*)s\.c6\b/, "CAST(s.c6 AS double)")],
    ["column default", "warning", "will be held", refuse(/^(INSERT OVERWRITE|CREATE OR REPLACE TABLE)/)],
    ["truncate", "warning", "will be held", refuse(/NOT MATCHED BY SOURCE/)],
    ["rewrite", "warning", "cannot be shown to replace", refuse(/^EXPLAIN/)],
    ["partitions", "warning", "Leave `partitionBy` out", refuse(/PARTITIONED BY/)],
    ["clustering", "warning", "Leave `clusterByKey` out", refuse(/CLUSTER BY/)],
    ["change feed", "warning", "not supported here", refuse(/RENAME COLUMN/)],
    ["landing table", "warning", "Leave `landing` out", refuse(/recursiveFileLookup/)],
    ["freshness table", "warning", "Analysts will not find", refuse(/USING delta LOCATION/)],
  ])("%s is %s with %s", async ([check, status, words, quirk]) => {
    const { lab } = await labWith(quirk);
    const { troubles, text } = await examine(lab, undefined, [check]);
    expect([troubles, text]).toEqual([{ [check]: status }, expect.stringContaining(words)]);
  });

  test("a DROP that does nothing fails, and the table is named", async () => {
    const { lab } = await labWith(ignore(/^DROP TABLE.*doctor_/));
    const { troubles, text } = await examine(lab, undefined, ["drop"]);
    expect([troubles, text]).toEqual([
      { drop: "failed", "clean-up": "failed" },
      expect.stringContaining("Drop spark_"),
    ]);
  });

  test("after the cluster stops answering, nothing more is tried but the clean-up", async () => {
    const { lab, gateway } = await labWith(all());
    gateway.fault = ({ statement }) => (statement.startsWith("MERGE") ? 503 : undefined);
    const { troubles, checks, skipped } = await examine(lab);
    expect([troubles, checks.slice(-2)]).toEqual([{ merge: "failed" }, ["merge", "clean-up"]]);
    expect(skipped).toContain("new columns");
  });
});
