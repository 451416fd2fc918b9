import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeJob } from "../../../jobs/merge.js";
import { remergeJob } from "../../../jobs/remerge.js";
import { TableCopy } from "../../../src/app/copies/table-copy.js";
import type { CopyTarget } from "../../../src/model/copy.js";
import { isKind, StagemergeError } from "../../../src/model/errors.js";
import type { MergeContext } from "../../../src/pipeline/commit/merge-context.js";
import { copiesOfTable } from "../../../src/settings/copies/copied-tables.js";
import { stageRecords } from "../../exactness/delivery.js";
import { inMemory, type Memory } from "../../exactness/in-memory.js";
import { histories, SourceModel } from "../../exactness/source-model.js";
import { MemoryCopy, outage } from "../../support/memory-copy.js";
import { search } from "../../support/size.js";

const TABLE = "bronze.shop.item";

/** What follows a merge. `step` counts the steps of a worker's calls to the copy, each row being one. */
const event = fc.oneof(
  { weight: 5, arbitrary: fc.record({ kind: fc.constantFrom("copy", "two workers copy", "nothing", "thaw") }) },
  { weight: 4, arbitrary: fc.record({ kind: fc.constantFrom("kill", "freeze"), step: fc.nat(14) }) },
  {
    weight: 2,
    arbitrary: fc.record({
      kind: fc.constantFrom("back up", "back up", "restore copy", "restore table", "restore stage", "lose copy"),
    }),
  },
  { weight: 1, arbitrary: fc.record({ kind: fc.constantFrom("lose rows", "re-merge") }) },
);

/** The pipeline in memory, with what only copies need of a store and an engine. */
async function open(memory: Memory, mode: string): Promise<MergeContext> {
  const context = await inMemory(
    { map: [{ keys: ["ID"], mode }], copies: [{ url: "postgresql://memory/db" }] },
    memory,
  );
  const { objects, versions } = memory;
  const { engine } = context;
  context.stage.store.put = async (path, bytes) => void objects.set(path, Buffer.from(bytes));
  const query = async (sql: string) => {
    const [, names, version] = /^SELECT (.*) FROM \S+ @(\d+)/.exec(sql) ?? [];
    if (!names) return engine.query(sql);
    const stored = versions[Number(version)];
    if (!stored) throw new StagemergeError("engine", `the table has no version ${version}`);
    const rows = stored.rows.map((row) => JSON.parse(`[${names}]`).map((name) => row[name] ?? null));
    return { columns: [], rows };
  };
  const capabilities = { ...engine.capabilitiesOf(TABLE), atVersion: (version: number) => `@${version}` };
  return { ...context, engine: { ...engine, query, capabilitiesOf: () => capabilities } };
}

test("a copy ends equal to its table, whatever is killed, frozen, lost or restored on the way", async () => {
  const kinds = { merge: 0, refill: 0, mark: 0 };
  const events = fc.array(fc.array(event, { maxLength: 3 }), { minLength: 1, maxLength: 24, size: "max" });
  const property = fc.asyncProperty(histories, events, async (history, plot) => {
    const memory: Memory = { objects: new Map(), versions: [] };
    const database = new MemoryCopy();
    const refuseEndless = () => expect(database.writes.length, "writes without end").toBeLessThan(1000);
    database.before = refuseEndless;
    let context = await open(memory, history.mode);
    const [copy] = copiesOfTable(context.settings, TABLE);
    const catchUp = (target: CopyTarget = database) => new TableCopy(context, copy, target).catchUp();
    let frozen: { thaw(survives: boolean): void; ended: Promise<unknown> }[] = [];
    const thawAll = async (survives: boolean) => {
      for (const { thaw } of frozen) thaw(survives);
      await Promise.all(frozen.map(({ ended }) => ended));
      frozen = [];
    };
    /** Runs a worker up to its `step`, where it dies or freezes. */
    const interrupt = async (step: number, freezes: boolean) => {
      let thaw = (_: boolean) => {};
      let hasFrozen = () => {};
      const freezing = new Promise<void>((resolve) => (hasFrozen = resolve));
      const worker = database.connect(async () => {
        refuseEndless();
        if (step-- !== 0) return;
        const survives = freezes && new Promise<boolean>((resolve) => (thaw = resolve));
        if (freezes) hasFrozen();
        if (!(await survives)) throw outage();
      });
      const ended = catchUp(worker).catch((error) => isKind(error, "transient", "held") || Promise.reject(error));
      frozen.push({ thaw: (survives) => thaw(survives), ended });
      await Promise.race([ended, freezing]);
    };

    let backup: (Memory & { copy: Pick<MemoryCopy, "tables" | "marks"> }) | undefined;
    for (const [index, texts] of new SourceModel(history).transactions.entries()) {
      await stageRecords(context, texts).catch(() => fc.pre(false));
      await mergeJob(context, TABLE);
      for (const { kind, step } of plot[index % plot.length] as { kind: string; step?: number }[]) {
        if (kind === "copy") await catchUp();
        else if (kind === "two workers copy") await Promise.all([catchUp(), catchUp()]);
        else if (kind === "kill" || kind === "freeze") await interrupt(step, kind === "freeze");
        else if (kind === "thaw") await thawAll(true);
        else if (kind === "lose copy") database.tables.clear();
        else if (kind === "re-merge") await remergeJob(context, TABLE, {}).catch(() => fc.pre(false));
        else if (kind === "lose rows") {
          for (const path of memory.objects.keys()) if (path.includes("/folded/")) memory.objects.delete(path);
        } else if (kind === "back up") {
          const { tables, marks } = database;
          backup = {
            objects: new Map(memory.objects),
            versions: [...memory.versions],
            copy: structuredClone({ tables, marks }),
          };
        } else if (backup && kind.startsWith("restore")) {
          if (kind === "restore copy") await thawAll(false);
          if (kind === "restore copy") Object.assign(database, backup.copy);
          // These are restored in place, where a frozen worker will find them.
          else if (kind === "restore table") memory.versions.splice(0, Infinity, ...backup.versions);
          else {
            memory.objects.clear();
            for (const [path, bytes] of backup.objects) memory.objects.set(path, bytes);
          }
          backup = undefined;
          context = await open(memory, history.mode);
          await mergeJob(context, TABLE);
        }
      }
    }

    // A worker that wakes up last must leave the copy as it is.
    expect(await catchUp()).toBe("current");
    await thawAll(true);
    const { columns, rows } = memory.versions.at(-1);
    const lines = (all: object[]) =>
      all.map((row) => JSON.stringify(columns.map(({ name }) => row[name] ?? null))).sort();
    expect(lines(database.rows("shop.item"))).toEqual(lines(rows));
    expect([...database.tables.get("shop.item").columns].sort()).toEqual(columns.map(({ name }) => name).sort());
    for (const { kind } of database.writes) kinds[kind]++;
  });
  await fc.assert(property, search(50, 3000));
  expect(kinds.merge).toBeGreaterThan(kinds.refill / 2);
}, 1_800_000);
