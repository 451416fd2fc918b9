import { describe, expect, test } from "vitest";
import { debezium } from "../../sources/decode/records.js";
import { Lab } from "../../support/lab.js";

function event(op: string, [lastCommit, lsn]: (number | null)[], second: number, ID: number, V: string): object {
  const sequence = JSON.stringify([lastCommit && String(lastCommit), String(lsn)]);
  const source = { connector: "postgresql", sequence, lsn, snapshot: String(op === "r"), ts_ms: 1e12 + second * 1000 };
  return debezium({ op, after: { ID, V } }, source);
}

// The shape of a real capture: the first transaction names no commit, and wrote on both sides of the snapshot's LSN.
const SNAPSHOT = [1, 2, 3].map((id) => event("r", [null, 500], 1, id, "snapshot"));
const FIRST = [
  event("u", [null, 400], 2, 1, "early"),
  event("u", [null, 410], 2, 2, "early"),
  event("u", [null, 510], 2, 2, "late"),
];
const SECOND = [event("u", [520, 300], 3, 3, "second")];
const PARTS = { SNAPSHOT, FIRST, SECOND, EARLIEST: FIRST.slice(0, 1), REST: FIRST.slice(1) };

const newLab = () => new Lab({ map: { keys: "ID" } });
const values = async (lab: Lab) => (await lab.rows()).map(({ V }) => V);

describe("PostgreSQL's first transaction follows the snapshot", () => {
  test.each(["SNAPSHOT FIRST SECOND", "SECOND FIRST SNAPSHOT", "REST SNAPSHOT EARLIEST SECOND"])(
    "loaded as %s",
    async (order) => {
      const lab = newLab();
      for (const part of order.split(" ")) await lab.load(...PARTS[part as keyof typeof PARTS]);
      expect(await values(lab)).toEqual(["early", "late", "second"]);
    },
  );

  test("but not a later snapshot, even when it is sent again", async () => {
    const lab = newLab();
    await lab.load(...SNAPSHOT, ...FIRST, ...SECOND);
    await lab.load(
      ...[1, 2, 3].map((id) => event("r", [null, 900], 8, id, "anew")),
      event("u", [null, 800], 9, 3, "after"),
    );
    const { tables } = await lab.load(...FIRST);
    expect(tables["bronze.shop.item"]?.repeats).toBe(3);
    expect(await values(lab)).toEqual(["anew", "anew", "after"]);
  });
});

// A stage of format 1 does not know when its changes were sent.
test.each([
  [1e12 + 9000, 1e12 + 7000],
  [undefined, 1e12 + 4000],
])("a snapshot row that was read after later commits, and arrives after them, is late", async (streamedAt, readAt) => {
  const lab = newLab();
  await lab.load({ ...event("u", [520, 600], 5, 1, "streamed"), ts_ms: streamedAt });
  await lab.load(...[1, 2].map((id) => ({ ...event("r", [null, 500], 7, id, "snapshot"), ts_ms: readAt })));
  expect(await values(lab)).toEqual(["streamed", "snapshot"]);
});
