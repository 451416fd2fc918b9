import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { SettingsInput, Stagemerge } from "../../../src/index.js";
import { openCopy } from "../../../src/targets/copies/open-copy.js";
import { MemoryCopy, outage } from "../../support/memory-copy.js";
import { WorkerLab } from "../../support/worker.js";

export const ITEM = "bronze.shop.item";
export const COPY_URL = "postgresql://user:secret@127.0.0.1:1/memory";

/** A `Lab` whose copies go to a `MemoryCopy`. The test file must mock src/targets/copies/open-copy.ts. */
export class CopyLab extends WorkerLab {
  constructor(
    settings: SettingsInput = {},
    readonly copy = new MemoryCopy(),
  ) {
    super({ copies: [{ url: COPY_URL }], ...settings });
    vi.mocked(openCopy).mockResolvedValue(this.copy);
  }

  /** Runs a command while the copy's database is down, without waiting for it. */
  async whileDown<Result>(work: (stagemerge: Stagemerge) => Promise<Result>): Promise<Result> {
    this.copy.before = () => Promise.reject(outage());
    const result = await this.use((stagemerge) => {
      stagemerge.context.withRetry = (call) => call();
      return work(stagemerge);
    });
    this.copy.before = () => {};
    return result;
  }

  async loadWhileDown(...records: object[]): Promise<void> {
    const { errors } = await this.whileDown((stagemerge) => stagemerge.load([this.write(records)]));
    expect(errors).toMatchObject([{ kind: "transient", message: expect.stringContaining("is put off") }]);
  }

  async copyStatus() {
    return (await this.use((stagemerge) => stagemerge.status())).flatMap(({ copies }) => copies);
  }

  /** The kinds of the writes with rows since the last call. */
  takeWrites(): string[] {
    return this.copy.writes.splice(0).flatMap(({ kind }) => (kind === "mark" ? [] : kind));
  }

  foldedFiles(table = ITEM): string[] {
    const folder = join(this.folder, ".stagemerge", "tables", table, "folded");
    const paths = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
    return paths.filter((path) => /\.(parquet|avro)$/.test(path));
  }

  /** Compares every column, stagemerge's own included, and returns how many rows there are. */
  async expectEqual(table = ITEM, target = table.replace(/^\w+\./, "")): Promise<number> {
    const wanted: object[] = [];
    await this.use(async (stagemerge) => {
      const { columns, rows } = await stagemerge.query(`SELECT * FROM ${table}`);
      for await (const row of rows) wanted.push(Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])));
    });
    const sorted = (rows: object[]): string[] => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort();
    expect(sorted(this.copy.rows(target))).toEqual(sorted(wanted));
    return wanted.length;
  }
}
