import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { Stagemerge } from "../../src/index.js";
import { Lab, rowsOf } from "../support/lab.js";
import { unpack } from "./archive.js";
import { type Fixture, settingsOf } from "./fixtures.js";
import { targetTable } from "./records.js";
import { commitTime, expectedRows, type Mode, type Step, spelled } from "./story.js";

/** A copy of a fixture, which this version works on through the library. */
export class Upgraded extends Lab {
  /** The steps that have reached the stage, under either version. */
  readonly sent: Step[];

  constructor(readonly fixture: Fixture) {
    super(settingsOf(fixture));
    this.sent = fixture.batches.flat();
    unpack(fixture.name, this.folder);
  }

  async rowsByMode(): Promise<Record<string, string[]>> {
    const own = ["_cdc_deleted", "_cdc_valid_from", "_cdc_valid_to"];
    return this.use(async (stagemerge) => {
      const tables: Record<string, string[]> = {};
      for (const mode of this.fixture.modes)
        tables[mode] = (await rowsOf(stagemerge, targetTable(mode), own)).map((row) => spelled(mode, row)).sort();
      return tables;
    });
  }

  /** Every table has the rows that follow from the steps that were sent. */
  async expectRows(when: string): Promise<void> {
    const { modes, source } = this.fixture;
    const expected = modes.map((mode) => [mode, expectedRows(mode, this.sent, source.isDebezium)]);
    expect(await this.rowsByMode(), when).toEqual(Object.fromEntries(expected));
  }

  /** Runs the worker until every table has merged the last of these steps. */
  async runThrough(steps: Step[]): Promise<void> {
    this.settings.stage = { ...this.settings.stage, rollInterval: "100ms" };
    const end = commitTime((steps.at(-1) as Step).transaction);
    await this.use(async (stagemerge) => {
      const stop = new AbortController();
      const run = stagemerge.run({ signal: stop.signal }).finally(() => stop.abort());
      const isThrough = async () =>
        (await stagemerge.status()).every(
          ({ state, mergedUpTo }) => state === "held" || Date.parse(mergedUpTo ?? "") === end,
        );
      await vi.waitUntil(() => stop.signal.aborted || isThrough(), 60_000).finally(() => stop.abort());
      expect((await run).errors).toEqual([]);
    });
    await this.load();
    this.sent.push(...steps);
  }

  /** Landed files are never merged, so there is nothing to merge again. */
  async remerge({ drop = false } = {}): Promise<void> {
    await this.eachTable(async (stagemerge, table, mode) => {
      if (mode === "landing") return;
      if (drop) this.drop(table);
      await stagemerge.remerge(table);
    });
  }

  drop(table: string): void {
    rmSync(join(this.folder, "lake", ...table.split(".")), { recursive: true });
  }

  eachTable(work: (stagemerge: Stagemerge, table: string, mode: Mode) => Promise<unknown>): Promise<void> {
    return this.use(async (stagemerge) => {
      for (const mode of this.fixture.modes) await work(stagemerge, targetTable(mode), mode);
    });
  }

  discards() {
    return this.use(async (stagemerge) => {
      const all = [];
      for await (const { discards } of stagemerge.discards()) all.push(...discards);
      return all;
    });
  }
}
