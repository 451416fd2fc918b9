import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { LoadedMerge } from "../../../src/pipeline/commit/loaded-merge.js";
import { databaseSettings } from "../../../src/settings/database-settings.js";
import { SourceDatabase } from "../../../src/sources/database/source-database.js";
import { hasPostgres } from "../../support/postgres.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "./support.js";

/** More than the sockets hold, so that the server must wait for the reader. */
const LONG_COPY = "SELECT repeat('x', 1000) FROM generate_series(1, 50000)";

describe.runIf(hasPostgres)("PostgreSQL's COPY", () => {
  const postgres = usePostgres();
  const use = <Result>(work: (database: SourceDatabase) => Promise<Result>, url = postgres.url) =>
    SourceDatabase.use(databaseSettings.parse({ url }), work);

  test("loads texts and keys that it escapes, across chunks and a stop", async () => {
    const pieces = ["\t", "\n", "\r", "\\", "\\N", "\\.", "\b", "\f", "\v", "\x01", "'", "$1", "\ufeff", "é😀", "a"];
    const texts = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 });
    const keys = [...new Set(fc.sample(texts, { seed: 1, numRuns: 300 }))];
    const names = keys.map((key, at) => (at % 9 === 0 ? null : at === 50 ? key.repeat(100_000) : key));
    await postgres.query('CREATE TABLE "SHOP"."ITEM" ("KEY$1" text PRIMARY KEY, "NAME" text)');
    await postgres.query('INSERT INTO "SHOP"."ITEM" SELECT * FROM unnest($1::text[], $2::text[])', [keys, names]);
    const lab = new LoadLab(inSmallSteps(postgres, { stage: { maxBytes: "8KB" }, map: { mode: "append" } }));
    expect(await lab.snapshotPart(2)).toMatchObject([{ state: "unfinished" }]);
    await lab.snapshot();
    const sorted = (rows: unknown[][]): string[] => rows.map((row) => JSON.stringify(row)).sort();
    const loaded = (await lab.rows()).map((row) => [row.KEY$1, row.NAME]);
    expect(sorted(loaded)).toEqual(sorted(keys.map((key, at) => [key, names[at]])));
  });

  test("gives rows of the usual types that skip the fold, and equal those that a cursor reads", async () => {
    await postgres.query(`CREATE TABLE "SHOP"."ITEM" (id bigint PRIMARY KEY, small smallint, price numeric(12,2), free numeric,
        f real, d double precision, b bytea, ok boolean, day date, wall timestamp, instant timestamptz, clock time, tags int[]);
      INSERT INTO "SHOP"."ITEM" SELECT n, nullif(n % 7, 3), n / 8.0, 10::numeric ^ (n % 9) / 4, n / 7.0, 1e14 * n / 7.0, int4send(n), n % 2 = 0,
        date '1890-01-01' + n * 99, timestamp '2026-10-24 23:00' + n * interval '7.5 s', now() - n * interval '1 day 1 ms',
        time '00:00' + n * interval '1.25 s', ARRAY[n, NULL] FROM generate_series(1, 3000) n;
      INSERT INTO "SHOP"."ITEM" (id, f, d) VALUES (0, 'NaN', '-Infinity'), (-1, '-0', '1e-300')`);
    const writing = vi.spyOn(LoadedMerge.prototype, "writeInto");
    const lab = new LoadLab({ timeZone: "Europe/Berlin", source: { database: { url: postgres.url, chunkRows: 700 } } });
    await lab.snapshot();
    expect(writing.mock.settledResults).toMatchObject([{ type: "fulfilled", value: { rowCount: 3002 } }]);
    writing.mockRestore();
    expect(await lab.verify()).toMatchObject({ targetRows: 3002, differences: [] });
  });

  test.each([
    ["timestamp", "infinity", '"infinity"'],
    ["date", "0044-03-15 BC", '"0044-03-15 BC"'],
    ["numeric(5,2)", "NaN", '"NaN"'],
  ])("holds the table at a %s of %s", async (type, value, quoted) => {
    await postgres.query(`CREATE TABLE "SHOP"."ITEM" (id int PRIMARY KEY, v ${type});
      INSERT INTO "SHOP"."ITEM" VALUES (1, NULL), (2, '${value}')`);
    const { errors } = await new LoadLab(inSmallSteps(postgres)).trySnapshot();
    expect(errors).toMatchObject([{ kind: "held", message: expect.stringContaining(`${ITEM}`) }]);
    expect(errors[0]?.message).toContain(`the value ${quoted} at the snapshot of postgres.SHOP.ITEM`);
  });

  test("outlasts the role's statement timeout while its reader waits", async () => {
    await postgres.query("CREATE ROLE hasty LOGIN; ALTER ROLE hasty SET statement_timeout = '500ms'");
    let bytes = 0;
    await use(
      async (database) => {
        for await (const piece of database.copy("it", LONG_COPY)) {
          if (bytes === 0) await setTimeout(800);
          bytes += piece.length;
        }
      },
      postgres.url.replace("postgres@", "hasty@"),
    );
    expect(bytes).toBe(1001 * 50_000);
  });

  test("can be left half read, and fails as an outage where its session is ended", async () => {
    await use(async (database) => {
      for await (const _ of database.copy("it", LONG_COPY)) break;
      expect(await database.isReplica()).toBe(false);
      const ending = async (): Promise<void> => {
        let isFirst = true;
        for await (const _ of database.copy("it", LONG_COPY)) {
          if (isFirst)
            await postgres.query(
              "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'stagemerge'",
            );
          isFirst = false;
        }
      };
      await expect(ending()).rejects.toMatchObject({ kind: "transient" });
      expect(await database.isReplica()).toBe(false);
    });
  });
});
