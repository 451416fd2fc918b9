import { readdirSync, writeFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import type { Difference } from "../../../src/index.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { insert, update } from "../../pipeline/records.js";
import { placesOf } from "../../support/all-values.js";
import { outage } from "../../support/memory-copy.js";
import { hasRedis, RedisServer } from "../../support/redis.js";
import { jsonLines, until } from "../../support/worker.js";
import { QUICK, watched } from "../monitor/support.js";
import { COPY_URL, CopyLab, ITEM } from "./copy-lab.js";

vi.mock("../../../src/targets/copies/open-copy.js");

const PLACE = "shop.item in postgresql://127.0.0.1:1/memory";

async function filled(...args: ConstructorParameters<typeof CopyLab>): Promise<CopyLab> {
  const lab = new CopyLab(...args);
  await lab.load(...["Ada Quill", "Bob", "Cy"].map((NAME, at) => insert(at + 1, { ID: at + 1, NAME })));
  lab.takeWrites();
  return lab;
}

describe("verify", () => {
  test("finds what was changed in a copy by hand, and --repair refills it", async () => {
    const lab = await filled();
    const verify = (options = {}) => lab.use((stagemerge) => stagemerge.verifyCopies("item", options));
    expect((await verify()).copies).toMatchObject([{ place: PLACE, tableRows: 3, copyRows: 3, differingRows: 0 }]);
    const { rows } = lab.copy.tables.get("shop.item");
    rows.set('["9"]', structuredClone(rows.get('["3"]')));
    rows.get('["9"]').cells.get("ID")[0] = "9";
    rows.get('["2"]').cells.get("NAME")[0] = "Rob";
    rows.delete('["1"]');

    const found: Difference[] = [];
    const { copies } = await verify({ onDifference: (difference: Difference) => void found.push(difference) });
    expect(copies).toMatchObject([{ differingRows: 3, isRepaired: false }]);
    expect(found.sort((a, b) => Number(a.key.ID) - Number(b.key.ID))).toEqual([
      { kind: "missing", key: { ID: "1" } },
      { kind: "different", key: { ID: "2" }, column: "NAME", source: "Bob", target: "Rob" },
      { kind: "extra", key: { ID: "9" } },
    ]);
    expect((await verify({ repair: true })).copies).toMatchObject([{ differingRows: 3, isRepaired: true }]);
    await lab.expectEqual();
  });

  test("leaves a copy that differs shown as drifted, until it is refilled", async () => {
    const lab = await filled();
    lab.copy.tables.get("shop.item").rows.delete('["1"]');
    await lab.use((stagemerge) => stagemerge.verifyCopies());
    await lab.load(insert(4, { ID: 4 }));
    const message = `${PLACE} was found to differ from ${ITEM} in 1 row`;
    expect(await lab.copyStatus()).toMatchObject([{ state: "drifted", problem: { message } }]);
    lab.copy.tables.clear();
    await lab.load();
    expect(await lab.copyStatus()).toMatchObject([{ state: "current", problem: null }]);
  });

  test("brings a copy the rows that another writer has changed in its table", async () => {
    const lab = await filled();
    const folder = `${lab.folder}/lake/bronze/shop/item`;
    const path = readdirSync(folder).find((name) => name.endsWith(".parquet"));
    const actions = [{ commitInfo: { operation: "DELETE" } }, { remove: { path, dataChange: true } }];
    writeFileSync(`${folder}/_delta_log/${"2".padStart(20, "0")}.json`, jsonLines(...actions), { flag: "wx" });
    expect((await lab.use((stagemerge) => stagemerge.verifyCopies())).copies).toMatchObject([{ tableRows: 0 }]);
    expect(await lab.expectEqual()).toBe(0);
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ otherWriter: { version: 2 } }]);
  });

  test("tells a wrong row from rows that change while it reads", async () => {
    const lab = await filled();
    lab.copy.tables.get("shop.item").rows.delete('["1"]');
    const read = lab.copy.read.bind(lab.copy);
    let pos = 10;
    lab.copy.read = async (table) => {
      await lab.load(update(++pos, { ID: 2, NAME: `Bob ${pos}` }), insert(++pos, { ID: pos }));
      return read(table);
    };
    const found: Difference[] = [];
    await lab.use((stagemerge) => stagemerge.verifyCopies(ITEM, { onDifference: (one) => void found.push(one) }));
    expect(found).toEqual([{ kind: "missing", key: { ID: "1" } }]);
  });
});

describe("erase", () => {
  test("takes a row and a column out of the copy", async () => {
    const lab = await filled();
    const { tables } = await lab.use((stagemerge) => stagemerge.erase(ITEM, { keys: [{ ID: "1" }] }));
    expect(tables).toMatchObject([{ copies: [PLACE], unreachedCopies: [] }]);
    expect(lab.takeWrites()).toEqual(["merge"]);
    expect(await lab.expectEqual()).toBe(2);
    await lab.use((stagemerge) => stagemerge.erase(ITEM, { columns: ["NAME"] }));
    expect(lab.copy.writes.find(({ kind }) => kind === "refill")).toMatchObject({ dropped: ["NAME"] });
    await lab.expectEqual();
    expect(await lab.copyStatus()).toMatchObject([{ state: "current" }]);
  });

  test("keeps no value in the stage for a copy that is down, and says that it has not reached it", async () => {
    const lab = await filled();
    await lab.loadWhileDown(update(4, { ID: 1, NAME: "Ada Quill" }));
    const result = await lab.whileDown((stagemerge) => stagemerge.erase(ITEM, { keys: [{ ID: "1" }] }));
    expect(result.tables).toMatchObject([{ unreachedCopies: [PLACE] }]);
    expect(await placesOf(["Ada Quill"], `${lab.folder}/.stagemerge`)).toEqual([]);
    await lab.load();
    expect(await lab.expectEqual()).toBe(2);
  });

  test("does not claim to have reached the copy of a dropped table", async () => {
    const lab = await filled();
    await lab.use((stagemerge) => stagemerge.drop(ITEM));
    const { tables } = await lab.use((stagemerge) => stagemerge.erase(ITEM, { keys: [{ ID: "1" }] }));
    expect(tables).toMatchObject([{ unreachedCopies: [PLACE] }]);
  });
});

test("doctor reaches each copy, and names what it would refuse, without writing", async () => {
  const lab = await filled({ copies: [] });
  const doctor = async (entry: object) => {
    const findings = await diagnose(() => checkSettings({ copies: [{ url: COPY_URL, ...entry }] }, lab.folder));
    return findings.filter(({ check }) => check === "copy").map(({ status, message }) => `${status}: ${message}`);
  };
  expect(await doctor({})).toEqual(["ok: postgresql://127.0.0.1:1/memory answers. Tables that it takes: 1"]);
  expect(await doctor({ tables: "bronze.hr.*" })).toEqual([expect.stringMatching(/^warning: .* no table is copied/)]);
  await lab.load(insert(4, { ID: 1 }, { table: "SHOP.BIN" }));
  expect(await doctor({ target: "public.all" })).toEqual(
    Array(2).fill(expect.stringMatching(/^failed: .* same target/)),
  );
  lab.copy.before = () => Promise.reject(outage());
  expect(await doctor({})).toEqual(["failed: postgresql://127.0.0.1:1/memory: the database does not answer"]);
  expect(lab.copy.writes).toEqual([]);
});

test("a run names a pattern in `tables` that matches no table", async () => {
  const lab = await filled({ copies: [{ url: COPY_URL, tables: ["shop.item", "shop.itme"] }] });
  expect(lab.events.filter((event) => event.type === "notice" && event.message.includes("the copy"))).toEqual([
    { type: "notice", message: "No table so far matches shop.itme, in the copy to postgresql://127.0.0.1:1/memory" },
  ]);
});

test("the page and the metrics show a copy that fails, and not its password", async () => {
  const lab = await filled({ monitor: QUICK });
  await lab.loadWhileDown(insert(4, { ID: 4 }));
  const monitor = await watched(lab);
  const labels = `table="${ITEM}",database="postgresql://127.0.0.1:1/memory",target="shop.item"`;
  await monitor.untilMetric(`stagemerge_copy_state{${labels},state="unreachable"} 1`);
  const page = await monitor.get("");
  expect(page).toContain("1 copy failing");
  expect(page).toContain("the database does not answer");
  expect(page + (await monitor.get("metrics"))).not.toContain("secret");
});

test("a paused table does not hide a copy that fails", async () => {
  const lab = await filled();
  await lab.loadWhileDown(insert(4, { ID: 4 }));
  const stagemerge = await lab.open();
  await stagemerge.pause(ITEM);
  expect((await stagemerge.health()).headline).toMatchObject({ level: "down", text: "1 copy failing" });
});

test.runIf(hasRedis)("workers that share a queue in Redis keep a copy current", async () => {
  const lab = new CopyLab({ queue: { url: (await RedisServer.start()).url } });
  lab.start();
  lab.start();
  for (const id of [1, 2, 3]) {
    lab.drop(`${id}.jsonl`, insert(id, { ID: id }));
    await until(() => lab.copy.rows("shop.item").length === id);
  }
  expect(lab.takeWrites()).toEqual(["refill", "merge", "merge"]);
  await lab.expectEqual();
});

test("a worker merges on while a copy hangs or is down, and the copy then catches up", async () => {
  const lab = new CopyLab();
  const worker = lab.start();
  lab.drop("1.jsonl", insert(1, { ID: 1 }));
  await until(() => lab.copy.rows("shop.item").length === 1);
  let end = () => {};
  const hanging = new Promise<void>((resolve) => (end = resolve));
  lab.copy.before = () => hanging.then(() => Promise.reject(outage()));
  for (const id of [2, 3]) {
    lab.drop(`${id}.jsonl`, insert(id, { ID: id }));
    await lab.merged(id);
  }
  end();
  await until(() => worker.events.some(({ type }) => type === "copy-failed"));
  lab.copy.before = () => {};
  await until(() => lab.copy.rows("shop.item").length === 3);
  expect(await worker.stop()).toEqual({ errors: [] });
  await lab.expectEqual();
});
