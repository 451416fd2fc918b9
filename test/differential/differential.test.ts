import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasMaven } from "../support/maven.js";
import { hasMysql } from "../support/mysql.js";
import { hasPostgres } from "../support/postgres.js";
import { readCapture, saveCapture } from "./capture.js";
import { Captures } from "./captures.js";
import { Dictionary } from "./dictionary.js";
import { describeCounts, kindsOf } from "./kinds.js";
import { CaptureLoad } from "./load-capture.js";
import { describeRound, roundOf } from "./round.js";

const { MODE, SEED, RUNS, KEEP, REPLAY } = process.env;
const isFull = MODE === "full";

/** A failover and lost offsets on each database, and a failover of MySQL without GTIDs. */
const SHORT_FORM = [0, 1, 10, 11, 20, 21, 30, 31, 70, 71];

const first = Number(SEED ?? Math.floor(Math.random() * 100_000) * 10);
const count = Number(RUNS ?? (SEED === undefined ? 200 : 1));
const seeds = isFull ? Array.from({ length: count }, (_, index) => first + index) : SHORT_FORM;

describe.runIf(REPLAY || (hasMaven && hasPostgres && hasMysql))("tables equal a real database", () => {
  let captures: Captures | undefined;
  const dictionary = new Dictionary();
  const kinds: string[] = [];
  let equal = 0;
  let stops = 0;

  beforeAll(() => {
    if (!REPLAY) captures = new Captures(seeds);
  });

  afterAll(async () => {
    await Promise.all([captures?.stop(), dictionary.stop()]);
    if (isFull) console.log(describeCounts(kinds));
    if (isFull) console.log(`SEED=${first} RUNS=${count}: ${equal} ended equal, after ${stops} stops`);
  });

  test.for(seeds)("seed %i", { timeout: 600_000 }, (seed) =>
    captures ? captures.withDatabase(seed, (url) => judge(seed, url)) : judge(seed),
  );

  /** A replay has no database, so it ends with what the stream alone gives. */
  async function judge(seed: number, databaseUrl?: string): Promise<void> {
    const capture = captures ? await captures.of(seed) : readCapture(join(REPLAY as string, String(seed)));
    if (KEEP) saveCapture(join(KEEP, String(seed)), capture);
    const folder = mkdtempSync(join(tmpdir(), "stagemerge-differential-"));
    const { form, typesFrom } = capture.variant;
    const load = new CaptureLoad(
      capture,
      folder,
      typesFrom === "dictionary" ? await dictionary.describe(capture) : undefined,
    );
    const differences = await load
      .run()
      .then(() => load.differences())
      .then((found) => (found.length > 0 || !databaseUrl ? found : load.differencesAfterWorker(databaseUrl)))
      .catch((error: Error) => [error.stack]);

    const outcome = `${differences.length === 0 ? "equal" : "FAILED"}, ${load.stops.length} stops`;
    if (isFull)
      console.log(`Seed ${seed} (${describeRound(roundOf(seed))}; ${form}, types from ${typesFrom}): ${outcome}`);
    if (isFull && differences.length > 0) console.log(differences.slice(0, 4).join("\n"));
    kinds.push(...kindsOf(capture), ...load.flagged);
    stops += load.stops.length;
    if (differences.length === 0) {
      equal++;
      rmSync(folder, { recursive: true });
    } else saveCapture(join(folder, String(seed)), capture);
    const repeat = `Repeat it with \`SEED=${seed} npm run differential\`; add REPLAY=${folder} for the same records`;
    expect(differences.slice(0, 12), repeat).toEqual([]);
  }
});
