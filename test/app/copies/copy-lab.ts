import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { SettingsInput } from "../../../src/index.js";
import { openCopy } from "../../../src/targets/copies/open-copy.js";
import { Lab } from "../../support/lab.js";
import { MemoryCopy } from "../../support/memory-copy.js";

export const ITEM = "bronze.shop.item";
export const COPY_URL = "postgresql://user:secret@127.0.0.1:1/memory";

/** A `Lab` whose copies go to a `MemoryCopy`. The test file must mock src/targets/copies/open-copy.ts. */
export class CopyLab extends Lab {
  readonly copy = new MemoryCopy();

  constructor(settings: SettingsInput = {}) {
    super({ copies: [{ url: COPY_URL }], ...settings });
    vi.mocked(openCopy).mockResolvedValue(this.copy);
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
