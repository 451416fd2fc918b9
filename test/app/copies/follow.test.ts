import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { updateCopies } from "../../../src/app/copies/update-copies.js";
import { StagemergeError } from "../../../src/model/errors.js";
import { alter, backUp, insert, update } from "../../pipeline/records.js";
import { ogg } from "../../support/lab.js";
import { outage } from "../../support/memory-copy.js";
import { COPY_URL, CopyLab, ITEM } from "./copy-lab.js";

vi.mock("../../../src/targets/copies/open-copy.js");

const LAMP = insert(1, { ID: 1, NAME: "lamp", PRICE: 1.5 });
const DESK = insert(2, { ID: 2, NAME: "desk", PRICE: 2.5 });

async function filled(...args: ConstructorParameters<typeof CopyLab>): Promise<CopyLab> {
  const lab = new CopyLab(...args);
  await lab.load(LAMP, DESK);
  expect(lab.takeWrites()).toEqual(["refill"]);
  return lab;
}

describe("a copy", () => {
  test.each(["parquet", "avro"] as const)(
    "is filled once, and then gets each plan's net rows from %s",
    async (format) => {
      const lab = await filled({ stage: { format } });
      await lab.load(update(3, { ID: 1, PRICE: 2.5 }), ogg("D", 4, { before: { ID: 2 } }));
      expect(lab.copy.writes).toMatchObject([{ kind: "merge", rowCount: 2, partialColumns: ["NAME"] }]);
      expect(lab.copy.rows("shop.item")).toMatchObject([{ ID: "1", NAME: "lamp", PRICE: "2.5" }]);
      await lab.expectEqual();
      expect(lab.foldedFiles()).toEqual([]);
    },
  );

  test("follows a mirror without a key", async () => {
    const lab = await filled({ map: [{ keys: "none" }] });
    await lab.load({ ...LAMP, ...insert(3, LAMP.after) }, ogg("D", 4, { before: DESK.after }));
    expect(lab.copy.writes).toMatchObject([{ kind: "merge", table: { keys: ["_cdc_change_id"] } }]);
    expect(await lab.expectEqual()).toBe(2);
  });

  test("gets an added column by a merge, and any other change of columns by a refill", async () => {
    const lab = await filled();
    await lab.load(update(3, { ID: 1, SIZE: "L" }));
    expect(lab.copy.writes).toMatchObject([{ kind: "merge", added: ["SIZE"] }, { kind: "merge" }]);
    lab.takeWrites();
    await lab.load(alter(4, "rename column NAME to TITLE"), update(5, { ID: 2, TITLE: "table" }));
    expect(lab.copy.writes.at(-1)).toMatchObject({ kind: "refill", renamed: [{ from: "NAME", to: "TITLE" }] });
    await lab.expectEqual();
  });

  test("follows an initial load, whose plans have data files", async () => {
    const lab = new CopyLab();
    const path = lab.write(["ID,NAME,PRICE", "7,sofa,9.5", "8,,1"], "ITEM.csv");
    lab.settings.map = [{ keys: ["ID"], types: { ID: "bigint", PRICE: "decimal(9,2)" } }];
    await lab.use(async (stagemerge) => {
      const context = await stagemerge.withEngine();
      const { merge } = context.engine;
      // As a worker may, this fills the copy while the table is still empty.
      const spy = vi.spyOn(context.engine, "merge").mockImplementation(async (request) => {
        await updateCopies(context);
        return merge(request);
      });
      expect((await stagemerge.snapshot({ exports: [path], table: "SHOP.ITEM" })).errors).toEqual([]);
      expect(spy.mock.calls).toMatchObject([[{ files: { areDataFiles: true } }]]);
    });
    expect(lab.takeWrites()).toEqual(["refill", "merge"]);
    expect(await lab.expectEqual()).toBe(2);
  });

  test("keeps its rows while its table is dropped, and follows the re-merge", async () => {
    const lab = await filled();
    await lab.use((stagemerge) => stagemerge.drop(ITEM));
    await lab.tryLoad(insert(3, { ID: 3 }));
    expect(lab.copy.rows("shop.item")).toHaveLength(2);
    await lab.use((stagemerge) => stagemerge.remerge(ITEM));
    expect(await lab.expectEqual()).toBe(3);
  });

  test("is refilled if the stage and the lake are restored together, and then have other plans", async () => {
    const lab = await filled();
    const restores = [backUp(lab, "lake"), backUp(lab, ".stagemerge")];
    await lab.load(insert(3, { ID: 3 }));
    for (const restore of restores) restore();
    await lab.load(insert(4, { ID: 4 }));
    expect(await lab.expectEqual()).toBe(3);
  });

  test("is refilled only once if they are restored while it catches up", async () => {
    const lab = await filled();
    const restores = [backUp(lab, "lake"), backUp(lab, ".stagemerge")];
    await lab.loadWhileDown(insert(3, { ID: 3 }));
    lab.copy.before = () => {
      for (const restore of restores.splice(0)) restore();
      expect(lab.copy.writes.length).toBeLessThan(5);
    };
    expect(await lab.use(async (stagemerge) => updateCopies(await stagemerge.withEngine()))).toEqual([]);
    expect(await lab.expectEqual()).toBe(2);
  });

  test("waits for a table whose key no row has shown yet", async () => {
    const lab = new CopyLab();
    await lab.load(
      ogg("DDL", 1, { ddl: "CREATE TABLE SHOP.ITEM (ID NUMBER(9), NAME VARCHAR2(9))", primary_keys: undefined }),
    );
    expect(await lab.copyStatus()).toMatchObject([{ state: "waiting", pendingPlans: 0, lagSeconds: 0 }]);
    await lab.load(insert(2, { ID: 1, NAME: "lamp" }));
    expect(await lab.copyStatus()).toMatchObject([{ state: "current" }]);
    expect(await lab.expectEqual()).toBe(1);
  });

  test("gets masked values only, also of a column that is masked or excluded later", async () => {
    const lab = await filled();
    lab.settings.map = [{ maskColumns: { NAME: "redact" }, excludeColumns: ["PRICE"] }];
    await lab.tryLoad(insert(3, { ID: 3, NAME: "sofa", PRICE: 3.5 }));
    expect(JSON.stringify(lab.copy.rows("shop.item"))).not.toMatch(/lamp|desk|sofa|"\d\.5"/);
    expect(await lab.expectEqual()).toBe(3);
  });

  test("gets the plans that it lacks from a stage that has moved", async () => {
    const lab = await filled();
    await lab.loadWhileDown(insert(3, { ID: 3 }));
    await lab.use((stagemerge) => stagemerge.move({ stage: "new-stage", lake: "new-lake" }));
    for (const old of [".stagemerge", "lake"]) rmSync(join(lab.folder, old), { recursive: true });
    lab.settings = { ...lab.settings, stage: { url: "new-stage" }, lake: "new-lake" };
    await lab.load(insert(4, { ID: 4 }));
    expect(lab.takeWrites()).toEqual(["merge", "merge"]);
    expect(await lab.expectEqual()).toBe(4);
  });

  test.each(["a fill", "a fill that was cut off", "a comparison"])(
    "has %s after maintenance has removed the version of the last plan",
    async (step) => {
      const lab = new CopyLab({ engine: { deletionVectors: true }, stage: { retention: "1ms" } });
      const { copies } = lab.settings;
      if (step !== "a comparison") lab.settings.copies = [];
      await lab.load(LAMP, DESK, insert(3, { ID: 3 }));
      await lab.load(ogg("D", 4, { before: { ID: 3 } }));
      lab.settings.copies = copies;
      if (step === "a fill that was cut off") {
        lab.copy.before = (at) => at === "row" && Promise.reject(outage());
        await lab.use(async (one) => updateCopies({ ...(await one.withEngine()), withRetry: (call) => call() }));
        expect(lab.copy.writes).toMatchObject([{ kind: "mark" }]);
        lab.copy.before = () => {};
      }
      await lab.use(async (stagemerge) => {
        const { engine } = await stagemerge.withEngine();
        await engine.maintain(ITEM, new Date(Date.now() + 60_000), { purge: true });
      });
      const verified = await lab.use((stagemerge) => stagemerge.verifyCopies());
      expect(verified).toMatchObject({ errors: [], copies: [{ copyRows: 2, differingRows: 0 }] });
    },
  );

  test("goes on after its stage is lost", async () => {
    const lab = await filled();
    rmSync(join(lab.folder, ".stagemerge"), { recursive: true });
    await lab.load(insert(3, { ID: 3 }));
    expect(await lab.expectEqual()).toBe(3);
  });
});

describe("an outage of a copy", () => {
  test("holds up no merge, and is made up for plan by plan", async () => {
    const lab = await filled();
    await lab.loadWhileDown(insert(3, { ID: 3 }));
    await lab.loadWhileDown(update(4, { ID: 3, NAME: "sofa" }));
    await lab.use(async (stagemerge) => maintainJob(await stagemerge.withEngine(), ITEM));
    expect(lab.foldedFiles()).toHaveLength(2);
    expect(await lab.copyStatus()).toMatchObject([{ state: "unreachable", pendingPlans: 2 }]);
    await lab.load();
    expect(lab.takeWrites()).toEqual(["merge", "merge"]);
    expect(await lab.expectEqual()).toBe(3);
    expect(lab.foldedFiles()).toEqual([]);
    expect(await lab.copyStatus()).toMatchObject([{ state: "current", pendingPlans: 0, problem: null }]);
  });

  test("keeps the plans' rows no longer than the retention, after which the copy is refilled", async () => {
    const lab = await filled();
    await lab.loadWhileDown(insert(3, { ID: 3 }));
    expect(lab.foldedFiles()).toHaveLength(1);
    lab.settings = { ...lab.settings, stage: { retention: "1ms" } };
    await lab.use(async (stagemerge) => maintainJob(await stagemerge.withEngine(), ITEM));
    expect(lab.foldedFiles()).toEqual([]);
    await lab.load();
    expect(lab.takeWrites()).toEqual(["refill"]);
    expect(await lab.expectEqual()).toBe(3);
  });
});

describe("a stop", () => {
  test.each([
    ["Widen it by `types` in `map`.", /Restart a running worker.* end it with:\n {2}- source: "\*\.\*"$/],
    ["Give the copy another `target`.", /`target`\. Restart a running worker after you change the settings\.$/],
  ])("with the fix %s says that it needs a restart", async (fix, completed) => {
    const lab = await filled();
    lab.copy.before = () => {
      throw new StagemergeError("input", "NAME does not fit", { fix });
    };
    await lab.tryLoad(update(3, { ID: 1, NAME: "unfit" }));
    expect(await lab.copyStatus()).toMatchObject([{ problem: { fix: expect.stringMatching(completed) } }]);
  });

  test("leaves other tables alone, and ends once the source has corrected the value", async () => {
    const lab = await filled();
    lab.copy.before = (_, row) => {
      if (row?.cells.includes("unfit")) throw new StagemergeError("input", "NAME does not fit", { fix: "Widen it." });
    };
    const { errors } = await lab.tryLoad(
      update(3, { ID: 1, NAME: "unfit" }),
      insert(4, { ID: 1 }, { table: "SHOP.BIN" }),
    );
    const message = `The copy of ${ITEM} to shop.item in postgresql://127.0.0.1:1/memory is stopped: NAME does not fit`;
    expect(errors).toMatchObject([{ kind: "held", message, fix: "Widen it." }]);
    await lab.expectEqual("bronze.shop.bin");
    expect(await lab.copyStatus()).toMatchObject([{ state: "current" }, { state: "stopped", problem: { message } }]);
    expect((await lab.tryLoad(update(5, { ID: 2, NAME: "bench" }))).errors).toMatchObject([{ message }]);
    await lab.load(update(6, { ID: 1, NAME: "fit" }));
    await lab.expectEqual();
  });

  test("keeps a second table from a target that another has", async () => {
    const lab = await filled({ copies: [{ url: COPY_URL, target: "public.*", overwrite: true }] });
    const { errors } = await lab.tryLoad(insert(3, { ID: 9 }, { table: "HR.ITEM" }), insert(4, { ID: 3 }));
    expect(errors.map(({ message }) => message)).toEqual([
      expect.stringMatching(/^The copy of bronze.hr.item .* bronze.shop.item has the same target$/),
    ]);
    expect(await lab.expectEqual(ITEM, "public.item")).toBe(3);
  });

  test("keeps the rows of a table that has replaced another pipeline's copy", async () => {
    const { copy } = await filled();
    const inspect = copy.inspect.bind(copy);
    copy.inspect = async (name) => ({ ...(await inspect(name)), isLost: true });
    const { errors } = await new CopyLab({}, copy).tryLoad(insert(1, { ID: 7 }));
    expect(errors).toMatchObject([{ message: expect.stringContaining("rows that stagemerge has not written") }]);
    expect(copy.rows("shop.item")).toHaveLength(2);
  });

  test("keeps a copy out of its source table, however the default port is written", async () => {
    const lab = new CopyLab({
      source: { database: { url: "postgresql://reader@localhost/shop" } },
      copies: [{ url: "postgresql://writer@127.0.0.1:5432/shop", overwrite: true }],
    });
    const { errors } = await lab.tryLoad(LAMP);
    expect(errors).toMatchObject([{ message: expect.stringContaining("it is in the source database") }]);
  });

  test("keeps the rows that another pipeline has written, unless `overwrite` is set", async () => {
    const { copy } = await filled();
    const lab = new CopyLab({}, copy);
    const { errors } = await lab.tryLoad(insert(1, { ID: 7 }));
    expect(errors).toMatchObject([{ message: expect.stringContaining("rows from another Delta table of this name") }]);
    expect(copy.rows("shop.item")).toHaveLength(2);
    lab.settings.copies = [{ url: COPY_URL, overwrite: true }];
    await lab.load();
    expect(copy.rows("shop.item")).toMatchObject([{ ID: "7" }]);
  });
});
