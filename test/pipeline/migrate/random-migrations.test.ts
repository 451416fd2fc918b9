import { expect, test } from "vitest";
import { Random } from "../../differential/random.js";
import { ogg } from "../../support/lab.js";
import { until, WorkerLab } from "../../support/worker.js";
import { Binlog } from "./binlog.js";

const NAMES = ["a", "b", "c", "d"];

interface Table {
  /** The columns beside `id`. */
  columns: string[];
  rows: Map<number, Record<string, number>>;
}

/** Makes random changes and migrations, and keeps the tables as the source has them. */
class Source {
  readonly tables = new Map<string, Table>();
  readonly records: { ddl?: string }[] = [];
  private readonly log = new Binlog();
  private values = 0;

  constructor(private readonly random: Random) {}

  act(): void {
    const { random, tables, log, records } = this;
    const [name, other] = random.several(2, 2, () => random.pick([...tables.keys()]));
    const free = random.pick(NAMES.filter((one) => !tables.has(one)));
    const table = tables.get(name);
    const action = table ? random.pick(["rows", "rows", "rows", "add", "rename", "rotate", "again", "swap"]) : "create";
    if (action === "rows") this.changeRows(name, table);
    else if (action === "add") {
      const column = `c${this.values++}`;
      records.push(log.ddl(name, `ALTER TABLE ${name} ADD ${column} int DEFAULT 7`));
      table.columns.push(column);
      for (const row of table.rows.values()) row[column] = 7;
    } else if (action === "again") {
      records.push(log.ddl(name, `DROP TABLE ${name}`));
      this.create(name);
    } else if (action === "swap" && name !== other) this.rename(`${name} spare`, `${other} ${name}`, `spare ${other}`);
    else if (!free) return;
    else if (action === "create" || action === "swap") this.create(free);
    else this.rename(`${name} ${free}`);
    if (action !== "rotate") return;
    records.push(log.ddl(name, `CREATE TABLE ${name} LIKE ${free}`));
    tables.set(name, { columns: [...table.columns], rows: new Map() });
  }

  private create(name: string): void {
    const columns = ["v", `c${this.values++}`];
    const parts = columns.map((column) => `${column} int`);
    this.records.push(this.log.ddl(name, `CREATE TABLE ${name} (id int PRIMARY KEY, ${parts})`));
    this.tables.set(name, { columns, rows: new Map() });
  }

  private rename(...pairs: string[]): void {
    const whole = `RENAME TABLE ${pairs.map((pair) => pair.replace(" ", " TO "))}`;
    const sent = this.log.rename(...pairs);
    this.records.push(...(this.random.chance(0.5) ? sent : sent.map((record) => ({ ...record, ddl: whole }))));
    for (const [from, to] of pairs.map((pair) => pair.split(" "))) {
      this.tables.set(to, this.tables.get(from));
      this.tables.delete(from);
    }
  }

  private changeRows(name: string, { columns, rows }: Table): void {
    const { random, log, records } = this;
    for (const id of random.several(1, 4, () => random.integer(1, 4))) {
      const row = rows.get(id);
      if (!row) {
        rows.set(id, { id, ...Object.fromEntries(columns.map((column) => [column, this.values++])) });
        records.push(log.insert(name, { ...rows.get(id) }));
      } else if (random.chance(0.3)) {
        rows.delete(id);
        records.push(log.delete(name, { id }));
      } else {
        const changed = { id, [random.pick(columns)]: this.values++ };
        Object.assign(row, changed);
        records.push(log.update(name, changed));
      }
    }
  }
}

/** Rows come late or early, as where each table has its own topic. Statements keep their order. */
function deliver(records: { ddl?: string }[], random: Random): object[][] {
  const places = records.map((record, at) => at + (record.ddl || random.chance(0.7) ? 0 : random.integer(-6, 6) + 0.5));
  const sent = records.toSorted((a, b) => places[records.indexOf(a)] - places[records.indexOf(b)]);
  const cuts = [0, ...random.several(0, 3, () => random.integer(0, sent.length)).sort((a, b) => a - b), sent.length];
  return cuts.slice(1).map((end, at) => sent.slice(Math.max(cuts[at] - random.pick([0, 0, 8]), 0), end));
}

/** A worker merges while it follows a migration. The last file only shows that it has read the others. */
async function runWorker(lab: WorkerLab, files: object[][]): Promise<void> {
  for (const [at, records] of files.entries()) lab.drop(`${at}.jsonl`, ...records);
  lab.drop("9.jsonl", ogg("I", 1, { table: "OTHER.END", after: { id: 1 } }));
  const { events, result, stop } = lab.start();
  const isRead = () => events.some((event) => event.type === "merged" && event.table === "bronze.other.end");
  await Promise.race([until(isRead, 30_000), result]);
  expect((await stop()).errors.filter(({ kind }) => kind !== "held")).toEqual([]);
}

const { SEED = 0, RUNS = 8 } = process.env;

test.for(Array.from({ length: Number(RUNS) }, (_, run) => Number(SEED) + run))(
  "tables equal their source after random migrations, late rows and repeats: seed %i",
  async (seed) => {
    const random = new Random(`migrations ${seed}`);
    const source = new Source(random);
    for (let step = 0; step < 14; step++) source.act();
    const mode = random.pick(["mirror", "mirror", "soft-delete", "history"] as const);
    const lab = new WorkerLab({ map: { mode, keys: ["id"] } });
    const files = deliver(source.records, random);
    if (seed % 2 === 1) await runWorker(lab, files);
    else for (const records of files) await lab.tryLoad(...records);
    expect((await lab.tryLoad()).errors).toEqual([]);

    for (const [name, { columns, rows }] of source.tables) {
      if (random.chance(0.3)) await lab.use((stagemerge) => stagemerge.remerge(`bronze.shop.${name}`));
      const live = (await lab.rows(`bronze.shop.${name}`, ["_cdc_deleted", "_cdc_valid_to"])).filter(
        (row) => row._cdc_deleted !== "true" && !row._cdc_valid_to,
      );
      const text = (row: object) => ["id", ...columns].map((column) => row[column]).join(" ");
      expect(live.map(text).sort(), name).toEqual([...rows.values()].map(text).sort());
      if (mode === "mirror" && live[0]) expect(Object.keys(live[0]).sort()).toEqual(["id", ...columns].sort());
    }
  },
);
