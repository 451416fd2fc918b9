import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import type { Lab } from "../../support/lab.js";
import { jsonLines } from "../../support/worker.js";

export const bare = (V: string) => ({ table: "SHOP.ITEM", op_type: "U", primary_keys: ["ID"], after: { ID: 1, V } });
export const lines = (values: string) => jsonLines(...[...values].map(bare));

/** A folder of logs, in which each letter stands for a record without a position or a time. */
export class Logs {
  constructor(
    readonly lab: Lab,
    readonly folder = join(lab.folder, "in"),
  ) {
    mkdirSync(folder, { recursive: true });
  }

  path = (name: string) => join(this.folder, name);

  write(name: string, values: string, minutesAgo?: number) {
    writeFileSync(this.path(name), name.endsWith(".gz") ? gzipSync(lines(values)) : lines(values));
    const time = Date.now() / 1000 - (minutesAgo ?? 0) * 60;
    if (minutesAgo !== undefined) utimesSync(this.path(name), time, time);
  }

  append = (name: string, values: string) => appendFileSync(this.path(name), lines(values));
  move = (from: string, to: string) => renameSync(this.path(from), this.path(to));

  /** As logrotate does with `compress` and `delaycompress`, keeping three files. */
  rotate(how: string) {
    const has = (name: string) => readdirSync(this.folder).includes(name);
    if (has("x.log.2.gz")) this.move("x.log.2.gz", "x.log.3.gz");
    if (has("x.log.1")) writeFileSync(this.path("x.log.2.gz"), gzipSync(readFileSync(this.path("x.log.1"))));
    rmSync(this.path("x.log.1"), { force: true });
    if (how === "copytruncate") copyFileSync(this.path("x.log"), this.path("x.log.1"));
    else this.move("x.log", "x.log.1");
    this.write("x.log", "");
  }

  tryLoad = (names = [""], again = false) => this.lab.use((one) => one.load(names.map(this.path), { again }));

  async load(names?: string[], again?: boolean) {
    expect((await this.tryLoad(names, again)).errors).toEqual([]);
  }

  /** The values in the table; in an append table, in the order in which they were staged. */
  async values() {
    const rows = await this.lab.rows(undefined, ["_cdc_change_id"]);
    rows.sort((a, b) => String(a._cdc_change_id).localeCompare(String(b._cdc_change_id)));
    return rows.map(({ V }) => V).join("");
  }
}
