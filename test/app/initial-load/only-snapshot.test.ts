import { describe, expect, test } from "vitest";
import { blankSourceState, type Manifest, NO_MANIFEST, noCounts, type TableHead } from "../../../src/model/manifest.js";
import { unreadTopic } from "../../../src/sources/kafka/topic-names.js";
import { runCli } from "../../support/cli.js";
import type { Lab } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { insert, WorkerLab } from "../../support/worker.js";
import { LONG_POLL, watched } from "../monitor/support.js";
import { ITEM, LoadLab, usePostgres } from "./support.js";

const statusOf = (lab: Lab) => lab.use((stagemerge) => stagemerge.status());
const statesOf = async (lab: Lab) => (await statusOf(lab)).map(({ state }) => state);
const noticesOf = ({ events }: Lab) => events.flatMap((event) => (event.type === "notice" ? event.message : [])).join();

describe.runIf(hasPostgres)("a table that was loaded from a database", () => {
  const postgres = usePostgres();
  const fill = () =>
    postgres.query(`CREATE TABLE "SHOP"."ITEM" ("ID" int PRIMARY KEY); INSERT INTO "SHOP"."ITEM" VALUES (1);
      CREATE TABLE "SHOP"."QUIET" ("ID" int PRIMARY KEY)`);

  test("is shown everywhere as only a snapshot, if there is no other source", async () => {
    await fill();
    const lab = new LoadLab({ source: { database: { url: postgres.url } } });
    const before = new Date().toISOString();
    await lab.snapshot();
    const tables = await statusOf(lab);
    expect(tables.map(({ state }) => state)).toEqual(["snapshot", "snapshot"]);
    const asOf = tables[0]?.snapshot?.asOf as string;
    expect(before <= asOf && asOf <= (tables[0]?.lastMerge as string)).toBe(true);
    const said = `${ITEM} is only a snapshot as of ${asOf.replace(/\.\d+/, "")}: no stream brings its changes.`;
    const fix = "source.database.capture: true";

    const { code, stdout } = await runCli(lab.folder, ["status"]);
    const { get, stop } = await watched(lab);
    await expect.poll(() => get(""), LONG_POLL).toContain("2 tables not live");
    const page = await get("");
    await stop();
    for (const text of [noticesOf(lab), stdout, page]) for (const part of [said, fix]) expect(text).toContain(part);
    expect([code, stdout.split("Fix:").length]).toEqual([0, 2]);
    expect((await lab.rows("bronze.stagemerge.freshness"))[0]).toMatchObject({
      state: "snapshot",
      snapshot_as_of: asOf.replace("Z", "000Z"),
      snapshot_fix: expect.stringContaining(fix),
    });

    await lab.verify();
    expect(((await statusOf(lab))[0]?.snapshot?.asOf as string) > asOf).toBe(true);
  });

  test("is fed while a stream is set, even if it is quiet, and no longer once that is removed", async () => {
    await fill();
    const database = { url: postgres.url };
    const lab = new WorkerLab({ source: { database, folder: "in" } });
    lab.drop("a.jsonl", insert(1));
    expect(await lab.start({ untilCaughtUp: true }).result).toEqual({ errors: [] });
    expect(await statesOf(lab)).toEqual(["merged", "merged"]);
    lab.settings.source = undefined;
    expect(await statesOf(lab)).toEqual(["merged", "merged"]);
    expect(noticesOf(lab)).not.toContain("only a snapshot");

    lab.settings.source = { database };
    expect(await lab.start({ untilCaughtUp: true }).result).toEqual({ errors: [] });
    expect(await statesOf(lab)).toEqual(["snapshot", "snapshot"]);
    expect(noticesOf(lab)).toContain(`${ITEM} is only a snapshot as of`);
  });
});

test("an export is only a snapshot until `load` brings changes, if only for another table", async () => {
  const lab = new LoadLab({ map: [{ source: "SHOP.*", keys: "ID", types: { ID: "bigint" } }] });
  await lab.snapshot({ exports: [lab.file("SHOP.QUIET.csv", "ID\n1\n")] });
  const snapshot = { asOf: null, message: expect.stringContaining("export"), fix: expect.stringContaining("load") };
  expect(await statusOf(lab)).toMatchObject([{ state: "snapshot", snapshot }]);
  await lab.load(insert(1));
  expect(await statesOf(lab)).toEqual(["merged", "merged"]);
});

test.each([
  ["a list that lacks it", ["db.shop.item"], [], "db.sales.quiet"],
  ["heartbeats beside that", ["db.shop.item", "__debezium-heartbeat.db"], [], "db.sales.quiet"],
  ["a pattern for another schema", ["db.shop.*"], ["db.shop.item"], "db.sales.quiet"],
  ["a list that has it", ["db.shop.item", "DB.SALES.QUIET"], ["db.shop.item"], undefined],
  ["a pattern that will match its first change", ["db.*"], ["db.shop.item"], undefined],
  ["a pattern that has matched nothing", ["db.shop.item", "other.*"], ["db.shop.item"], undefined],
  ["a topic that may have any table", ["db.shop.item", "changes"], [], undefined],
])("the topic that a quiet table lacks, with %s", (_, patterns, seen, expected) => {
  const head = (schema: string, name: string): TableHead => ({
    ...blankSourceState({ schema, name }),
    batch: 1,
    counts: noCounts(),
  });
  const quiet = head("sales", "quiet");
  const manifest = {
    ...NO_MANIFEST,
    sources: { kafka: { batch: 1, checkpoint: { topics: seen.map((name) => ({ name })) } } },
    heads: { [ITEM]: head("shop", "item"), "bronze.sales.quiet": quiet },
  } as Manifest;
  expect(unreadTopic(patterns, manifest, quiet)).toBe(expected);
});
