import { expect, test } from "vitest";
import { hasCassandra } from "../support/cassandra.js";
import { hasPostgres } from "../support/postgres.js";
import { isFull } from "../support/size.js";
import { CaptureArena } from "./capture-arena.js";
import { captureFaults, openingFaults, shortCaptureFaults } from "./capture-faults.js";
import { limit, seed, unleash } from "./faults.js";

test.skipIf(!hasPostgres || (isFull && !hasCassandra))(
  `tables and copies equal a captured PostgreSQL after faults (seed ${seed})`,
  limit,
  async () => {
    const arena = await CaptureArena.open(seed, { withCassandra: isFull });
    const faultsOf = isFull ? captureFaults : shortCaptureFaults;
    const faults = await unleash(arena, seed, 1, (dice) => faultsOf(arena, dice), openingFaults(arena));
    const [batches, merges, writes] = ["staged", "merged", "copied"].map((name) => arena.events(name).length);
    const refills = arena.events("copied").filter(({ isRefill }) => isRefill).length;
    console.log({ seed, faults, ...arena.workload.counts, batches, merges, writes, refills });
    await expectJudgeToNotice(arena);
  },
);

/** Spoils a cell of each copy, and leaves every place one row behind the source. */
async function expectJudgeToNotice(arena: CaptureArena): Promise<void> {
  const { source, postgresql, cassandra } = arena.servers;
  for (const { worker } of arena.seats) await worker.signal("SIGKILL").exited;
  const [{ id }] = (await source.query("SELECT min(id) AS id FROM item")) as [{ id: string }];
  await postgresql.query(`UPDATE item SET price = -1 WHERE id = ${id}`);
  await cassandra?.query(`UPDATE shop.item SET price = -1 WHERE id = ${id}`);
  await source.query("INSERT INTO heap SELECT * FROM heap UNION ALL VALUES (0, NULL) LIMIT 1");
  const copies = cassandra ? ["PostgreSQL", "Cassandra"] : ["PostgreSQL"];
  expect((await arena.differences()).map((text) => text.replace(/, such as.*/, ""))).toEqual([
    ...copies.map((place) => `item in ${place}: 1 missing, 1 extra`),
    ...["Delta", ...copies].map((place) => `heap in ${place}: 1 missing, 0 extra`),
  ]);
}
