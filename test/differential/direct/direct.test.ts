import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasPostgres, type Postgres, startPostgres } from "../../support/postgres.js";
import { isFull } from "../../support/size.js";
import { describeCounts } from "../kinds.js";
import { OWN_TYPES } from "../postgres-types.js";
import { playSeed, TEMPLATE } from "./play-seed.js";

const { SEED, RUNS, REPLAY } = process.env;

const SHORT_FORM = [1, 2, 3];

const first = Number(SEED ?? Math.floor(Math.random() * 1_000_000));
const count = Number(RUNS ?? (SEED === undefined ? 60 : 1));
const seeds = isFull ? Array.from({ length: count }, (_, index) => first + index) : SHORT_FORM;

describe.runIf(hasPostgres && !REPLAY)("tables that are captured directly equal PostgreSQL", () => {
  let server: Postgres;
  const tried: string[] = [];
  let equal = 0;

  beforeAll(async () => {
    server = await startPostgres({ logical: true });
    // The least that is allowed, so that the server spills transactions to disk.
    await server.query("ALTER SYSTEM SET logical_decoding_work_mem = '64kB'");
    await server.query("SELECT pg_reload_conf()");
    await server.query(`CREATE DATABASE ${TEMPLATE}`);
    const client = new pg.Client(server.url.replace(/postgres$/, TEMPLATE));
    await client.connect();
    await client.query(OWN_TYPES).finally(() => client.end());
  });

  afterAll(async () => {
    await server?.stop();
    if (isFull) console.log(`${describeCounts(tried)}\nSEED=${first} RUNS=${count}: ${equal} ended equal`);
  });

  test.for(seeds)("seed %i", { timeout: 300_000 }, async (seed) => {
    const { differences, kinds, folder } = await playSeed(server, seed);
    tried.push(...kinds);
    if (!folder) equal++;
    if (isFull)
      console.log(
        [`Seed ${seed} (direct): ${folder ? `FAILED, see ${folder}` : "equal"}`, ...differences.slice(0, 4)].join("\n"),
      );
    const repeat = `Repeat it with \`SEED=${seed} npm run differential -- -t directly\`. The script is in ${folder}`;
    expect(differences.slice(0, 12), repeat).toEqual([]);
  });
});
