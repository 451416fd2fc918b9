import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type PipelineEvent, type SettingsInput, Stagemerge } from "../../src/index.js";
import { scratchFolder } from "./scratch.js";

/** A GoldenGate record of SHOP.ITEM, whose key is ID. Its commit time follows its position. */
export function ogg(op_type: string, pos: number, fields: object = {}) {
  const op_ts = new Date(Date.UTC(2026, 2, 1, 9, 0, pos)).toISOString().replace("T", " ").replace("Z", "000");
  return { table: "SHOP.ITEM", op_type, op_ts, pos: String(pos).padStart(20, "0"), primary_keys: ["ID"], ...fields };
}

/** A stage and a lake in a scratch folder, driven through the library. Each call is a run of its own. */
export class Lab {
  readonly folder = scratchFolder();
  readonly events: PipelineEvent[] = [];
  private files = 0;

  constructor(public settings: SettingsInput = {}) {}

  async open(): Promise<Stagemerge> {
    const config = join(this.folder, "stagemerge.yaml");
    writeFileSync(config, JSON.stringify(this.settings));
    const stagemerge = await Stagemerge.open({ config, listen: (event) => this.events.push(event) });
    onTestFinished(() => stagemerge.close());
    return stagemerge;
  }

  async use<Result>(work: (stagemerge: Stagemerge) => Promise<Result>): Promise<Result> {
    const stagemerge = await this.open();
    return work(stagemerge).finally(() => stagemerge.close());
  }

  /** Records that are strings are written as they are. */
  write(records: (object | string)[], name = `${++this.files}.jsonl`): string {
    const path = join(this.folder, name);
    writeFileSync(
      path,
      records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join(""),
    );
    return path;
  }

  tryLoad(...records: (object | string)[]) {
    return this.use((stagemerge) => stagemerge.load(records.length > 0 ? [this.write(records)] : []));
  }

  async load(...records: (object | string)[]) {
    const result = await this.tryLoad(...records);
    if (result.errors[0]) throw result.errors[0];
    return result;
  }

  rows(table = "bronze.shop.item", own: string[] = []) {
    return this.use((stagemerge) => rowsOf(stagemerge, table, own));
  }
}

/** A table's rows as text cells, sorted, without the `_cdc_` columns but those in `own`. */
export async function rowsOf(stagemerge: Stagemerge, table: string, own: string[] = []) {
  const { columns, rows } = await stagemerge.query(`SELECT * FROM ${table}`);
  const objects: Record<string, string | null>[] = [];
  for await (const row of rows) {
    const cells = columns.map(({ name }, index) => [name, row[index]] as const);
    objects.push(Object.fromEntries(cells.filter(([name]) => !name.startsWith("_cdc_") || own.includes(name))));
  }
  return objects.sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b), "en", { numeric: true }));
}
