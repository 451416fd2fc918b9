import type { Mode } from "../capture.js";
import type { Session, SourceType, SqlDatabase } from "../database.js";
import type { Random } from "../random.js";
import { changeRows, insertRows } from "../row-changes.js";
import { type DirectScene, STATEMENTS, statementsFor } from "./ddl.js";
import { DirectTable, type Identity } from "./table.js";

const KEYED_MODES: Mode[] = ["mirror", "mirror", "soft-delete", "history"];
const IDENTITIES: Identity[] = ["default", "default", "default", "full", "index"];

/** No other statement comes to the ids from here on. */
const BULK_IDS = 100_000;

/** Debezium's spelling of these loses leading zeros or the offset, so capture keeps the database's text. */
function asCaptured(type: SourceType): SourceType {
  return /^(varbit|timetz)/.test(type.sql) ? { ...type, family: "text", read: undefined } : type;
}

/** One seed's tables, and the random work on them. */
export class DirectWorkload {
  /** All that are drawn. The last is created only by `createLateTable`. */
  readonly drawn: DirectTable[];
  readonly tables: DirectTable[] = [];
  /** What has been tried, to be counted. */
  readonly kinds = new Set<string>();
  private readonly hasDdl: boolean;
  private largeTransactions = 0;

  constructor(
    private readonly database: SqlDatabase,
    private readonly random: Random,
  ) {
    const mayExceed = random.chance(0.25);
    const types = database.types.filter(({ exceedsDelta }) => mayExceed || !exceedsDelta).map(asCaptured);
    const table = (name: string, mode: Mode, hasKey: boolean, identity: Identity, isPartitioned = false) =>
      new DirectTable(database, types, random, { name, mode, hasKey, identity, isPartitioned });
    const keyed = (name: string, isPartitioned = false) =>
      table(name, random.pick(KEYED_MODES), true, random.pick(IDENTITIES), isPartitioned);
    this.drawn = [
      keyed("item"),
      keyed("sliced", true),
      table("heap", "mirror", false, "full", random.chance(0.3)),
      random.chance(0.5) ? table("log", "append", false, "full") : table("bare", "mirror", random.chance(0.5), "none"),
      keyed("late"),
    ];
    // Few tables have many TOASTed values by chance.
    const text = types.find(({ sql }) => sql === "text") as SourceType;
    const large = { ...text, values: text.values.slice(-3) };
    for (const one of this.drawn.slice(0, 2)) one.columns.push(one.newColumn(large));
    this.hasDdl = random.chance(0.75);
  }

  /** What the initial load finds. */
  async create(): Promise<void> {
    for (const table of this.drawn.slice(0, -1)) {
      await this.createTable(table);
      for (let left = this.random.integer(0, 8); left > 0; left--) await insertRows(this.scene(table));
    }
  }

  async createLateTable(): Promise<void> {
    const table = this.drawn.at(-1) as DirectTable;
    if (this.tables.includes(table)) return;
    await this.createTable(table);
    await insertRows(this.scene(table));
  }

  /** One transaction or a few, perhaps with DDL in them or before them. */
  async step(): Promise<void> {
    const { random, tables } = this;
    if (this.hasDdl && random.chance(0.2)) await this.inTransaction(() => this.define(random.pick(tables)));
    if (this.hasDdl && random.chance(0.04)) await this.vacuum(random.pick(tables));
    if (random.chance(0.06)) return this.largeTransaction(random.pick(tables));
    return random.chance(0.25) ? this.interleavedTransactions() : this.transaction(tables);
  }

  /** What `status` asks for, where a table has no replica identity. */
  async giveIdentity(table: DirectTable): Promise<void> {
    table.identity = "full";
    table.causesOfDoubt.add("it has had no replica identity");
    await table.applyIdentity(this.database.sessions[0]);
  }

  private async createTable(table: DirectTable): Promise<void> {
    await table.create(this.database.sessions[0]);
    this.tables.push(table);
    const { keys, identity, partitions, mode } = table;
    const kind = [mode, keys.length > 0 ? "with a key" : "without a key", partitions.length > 0 && "partitioned"];
    this.kinds.add(`table: ${kind.filter(Boolean).join(", ")}`).add(`replica identity: ${identity}`);
  }

  private async define(table: DirectTable): Promise<void> {
    for (;;) {
      const name = this.random.pick(statementsFor(table));
      if ((await STATEMENTS[name]?.(this.scene(table))) !== false) return void this.kinds.add(`DDL: ${name}`);
    }
  }

  private async vacuum(table: DirectTable): Promise<void> {
    table.renewFiles();
    this.kinds.add("DDL: VACUUM FULL");
    await this.database.sessions[0].run(`VACUUM FULL ${table.name}`);
  }

  private transaction(tables: DirectTable[]): Promise<void> {
    const { random } = this;
    return this.inTransaction(async () => {
      for (let left = random.integer(1, 4); left > 0; left--) {
        const table = random.pick(tables);
        if (random.chance(0.1)) await this.undone(table);
        await changeRows(this.scene(table));
        if (!this.hasDdl || !random.chance(0.04)) continue;
        this.kinds.add("transaction: DDL between its rows");
        await this.define(table);
        await changeRows(this.scene(table));
      }
    });
  }

  private async undone(table: DirectTable): Promise<void> {
    const { run } = this.database.sessions[0];
    const { writes } = table;
    await run("SAVEPOINT undone");
    await changeRows(this.scene(table));
    const also = [`TRUNCATE ${table.name}`, `ALTER TABLE ${table.name} ADD COLUMN undone integer DEFAULT 1`];
    if (this.random.chance(0.3)) await run(this.random.pick(also));
    await run("ROLLBACK TO SAVEPOINT undone");
    table.writes = writes;
    this.kinds.add("transaction: a savepoint that is rolled back");
  }

  /** The one that writes first ends last. They share no table, so neither waits for the other. */
  private async interleavedTransactions(): Promise<void> {
    const table = this.random.pick(this.tables);
    const outer = this.scene(table, this.database.sessions[1]);
    const { writes } = table;
    await outer.session.run("BEGIN");
    for (let left = this.random.integer(1, 2); left > 0; left--) {
      await changeRows(outer);
      await this.transaction(this.tables.filter((other) => other !== table));
    }
    await changeRows(outer);
    const end = this.random.chance(0.2) ? "ROLLBACK" : "COMMIT";
    await outer.session.run(end);
    if (end === "ROLLBACK") table.writes = writes;
    this.kinds.add(`transaction: interleaved, with ${end}`);
  }

  /** The server spills it to disk, and it fills several batches. Few of its rows stay, which keeps the later steps short. */
  private largeTransaction(table: DirectTable): Promise<void> {
    const { run } = this.database.sessions[0];
    const columns = table.allColumns.map(({ name }) => name);
    const row = table.drawRow(0).map((value, at) => (columns[at] === "id" ? "bulk_id" : value));
    const rows = row.some((value) => value.includes("SELECT")) ? 60 : this.random.integer(500, 1500);
    const first = BULK_IDS * ++this.largeTransactions;
    const where = `id BETWEEN ${first} AND ${first + BULK_IDS - 1}`;
    this.kinds.add("transaction: large");
    return this.inTransaction(async () => {
      const series = `generate_series(${first}, ${first + rows}) AS bulk_id`;
      table.writes += await run(`INSERT INTO ${table.name} (${columns}) SELECT ${row} FROM ${series}`);
      if (table.takesUpdates) table.writes += await run(`UPDATE ${table.name} SET id = id + 10000 WHERE ${where}`);
      await run(`DELETE FROM ${table.name} WHERE ${where} AND id % 1000 NOT IN (10, 30, 50)`);
    });
  }

  private async inTransaction(work: () => Promise<void>): Promise<void> {
    const { run } = this.database.sessions[0];
    await run("BEGIN");
    await work();
    await run("COMMIT");
  }

  private scene(table: DirectTable, session: Session = this.database.sessions[0]): DirectScene {
    return { database: this.database, session, table, random: this.random };
  }
}
