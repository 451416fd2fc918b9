import { expect, test } from "vitest";
import type { StreamOptions } from "../../support/data-stream.js";
import { numberOf } from "../../support/transfers.js";
import { insert, StreamLab, update } from "./support.js";

test.each<StreamOptions>([
  { resumes: "after" },
  { resumes: "at" },
  { configuration: { qualityOfService: "atLeastOnce" } },
])("runs that end anywhere, even among records that share a position, stage each once: %j", async (options) => {
  const lab = await StreamLab.start({ ...options, recordsPerMessage: 3 });
  const positions = ["a", "a", "b", "c", "c", "c", "d"];
  lab.server.append(positions.map((pos, id) => insert(id, "new", { pos })));
  for (const _ of positions) await lab.read(1);
  expect(await lab.notes()).toEqual(positions.map((_, id) => `${id} new`));
});

test("a table's key survives a restart, though the server does not name it again", async () => {
  const lab = await StreamLab.start({ repeatsMetadata: false }, { map: { source: "SHOP.ITEM" } });
  const cart = { qual_table: "SHOP.CART" };
  lab.server.append([insert(1, "new", cart), insert(1), insert(2), insert(2, "new", cart), update(2, "changed", cart)]);
  await lab.read(3);
  lab.settings.map = undefined;
  await lab.read(2);
  expect(await lab.notes("bronze.shop.cart")).toEqual(["2 changed"]);
});

test.each<StreamOptions>([
  { refusesBy: "status" },
  { refusesBy: "closing" },
  { configuration: { qualityOfService: "atMostOnce" }, hidesConfiguration: true },
])("a saved position that is gone stops the run, until replayFrom says where to go on: %j", async (options) => {
  const lab = await StreamLab.start(options);
  const [, saved] = lab.server.append([insert(1), insert(2), insert(3), insert(4)]);
  await lab.read(2);
  lab.server.purge(3);
  expect(await lab.tryRead()).toMatchObject({
    staged: 0,
    errors: [{ kind: "input", message: expect.stringContaining(`${saved} (committed 2026-03-01T09:00:02`) }],
  });

  lab.configure({ replayFrom: "earliest" });
  await lab.read(1);
  expect(await lab.notes()).toEqual(["1 new", "2 new", "4 new"]);
  expect(lab.notices).toContain("if any, are missing");
});

test("it goes on if all before the saved position is purged", async () => {
  const lab = await StreamLab.start();
  lab.server.append([insert(1), insert(2), insert(3)]);
  await lab.read(2);
  lab.server.purge(1);
  await lab.read(1);
  expect(await lab.notes()).toEqual(["1 new", "2 new", "3 new"]);
});

test("a DDL that aborts is met again, and one that stops is not", async () => {
  const lab = await StreamLab.start({}, { ddl: "abort" });
  lab.server.append([insert(1), { op_type: "DDL", ddl: "alter table shop.item add (x number)" }, insert(2)]);
  for (const staged of [1, 0]) expect(await lab.tryRead()).toMatchObject({ staged, errors: [{ kind: "input" }] });
  lab.settings.ddl = "stop";
  expect(await lab.tryRead()).toMatchObject({ stopped: true, errors: [] });
  await lab.read(1);
  expect(await lab.notes()).toEqual(["1 new", "2 new"]);
});

test("a consistent point has no transaction that a run has ended within", async () => {
  const lab = await StreamLab.start();
  const marks = ["WHOLE", "BEGIN", "END"];
  lab.server.append(marks.map((trans_ind, id) => insert(id, "new", { trans_ind, xid: id === 0 ? "a" : "b" })));
  const rowsAtPoint = () =>
    lab.use(async (stagemerge) =>
      numberOf(await stagemerge.query("SELECT count(*) FROM bronze.shop.item", { consistent: true })),
    );
  await lab.read(2);
  expect([(await lab.notes()).length, await rowsAtPoint()]).toEqual([2, 1]);
  await lab.read(1);
  expect(await rowsAtPoint()).toBe(3);
});
