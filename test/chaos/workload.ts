import pg from "pg";
import { onTestFinished } from "vitest";
import type { Dice } from "./dice.js";

/** Its changes meet the same ids again, so that one which is lost or late leaves a wrong row. */
const ITEM = "item (id bigint PRIMARY KEY, name text, price numeric(12, 2), story text)";
/** The only table that is truncated or gets a default. Both refill its copies, which would cover up an earlier mistake. */
const BASKET = "basket (owner int, slot int, name text, PRIMARY KEY (owner, slot))";
/** No key, and so few values that most rows have a twin. */
const HEAP = "heap (kind int, name text)";
/** For `mode: append`, where each repeat is a row too many. */
const LEDGER = "ledger (id bigserial PRIMARY KEY, name text)";

/** Every row has this, so that a relay can tell a copy's rows from its other requests. */
const NAME = "'written by ' || txid_current()";
/** It is stored outside its row, and an update that leaves it alone does not send it. */
const STORY = "repeat(md5(txid_current()::text), 100)";

const LOCK_TIMEOUT = "55P03";

/** An application that keeps writing to PostgreSQL through two sessions. It keeps no model, as the database judges. */
export class Workload {
  readonly tables = ["item", "basket", "heap", "ledger"];
  readonly counts = { transactions: 0, rows: 0, "key changes": 0, deletes: 0, truncates: 0, "added columns": 0 };
  private readonly addedColumns: string[] = [];
  private readonly wishes: string[] = [];
  private sessions: { quick: pg.Client; slow: pg.Client } | undefined;

  constructor(
    private readonly url: string,
    private readonly dice: Dice,
  ) {
    onTestFinished(() => this.disconnect());
  }

  /** The statements that make the tables, with rows for the initial load. */
  get schema(): string {
    return `${[ITEM, BASKET, HEAP, LEDGER].map((table) => `CREATE TABLE ${table};`).join("")}
      ALTER TABLE item ALTER story SET STORAGE EXTERNAL;
      ALTER TABLE heap REPLICA IDENTITY FULL;
      INSERT INTO item SELECT n * 2, ${NAME}, n / 4.0, CASE WHEN n % 10 = 0 THEN ${STORY} END FROM generate_series(0, 499) n;
      INSERT INTO basket SELECT n % 7, n, ${NAME} FROM generate_series(0, 19) n;
      INSERT INTO heap SELECT n % 3, 'written by hand' FROM generate_series(0, 19) n;
      INSERT INTO ledger (name) SELECT ${NAME} FROM generate_series(0, 19)`;
  }

  /** Like `addColumn` and `addTable`, it happens among the next changes. */
  truncate(): void {
    this.wishes.push("TRUNCATE basket");
  }

  addColumn(table: "item" | "basket"): void {
    const name = `c${this.addedColumns.length}_${table}`;
    this.addedColumns.push(name);
    this.wishes.push(`ALTER TABLE ${table} ADD ${name} int ${table === "basket" ? "DEFAULT 7" : ""}`);
  }

  /** A table that has its rows before it can be published, and so needs a load. */
  addTable(): void {
    const name = `basket_${this.tables.length}`;
    this.tables.push(name);
    this.wishes.push(`CREATE TABLE ${BASKET.replace("basket", name)};
      INSERT INTO ${name} SELECT n % 7, n, ${NAME} FROM generate_series(0, 499) n`);
  }

  /** The slow session's transaction stays open until the next call, so it commits after changes that it precedes. */
  async change(): Promise<void> {
    const { dice } = this;
    try {
      const { quick, slow } = this.sessions ?? (await this.connect());
      await this.run(slow, dice.below(8) === 0 ? "ROLLBACK" : "COMMIT");
      if (dice.below(60) === 0) this.truncate();
      if (dice.below(200) === 0) this.addColumn("basket");
      await this.grantWishes(quick);
      const rows = dice.below(100) === 0 ? 1000 : 1;
      await this.run(slow, `BEGIN; INSERT INTO ledger (name) SELECT ${NAME} FROM generate_series(1, ${rows})`);
      for (let left = 1 + dice.below(3); left > 0; left--) await this.run(quick, this.transaction());
    } catch (error) {
      const { code = "" } = error as { code?: string };
      // A worker that is frozen in a load holds a lock. Any other answer of a running server is a fault of this test.
      if (code === LOCK_TIMEOUT) return;
      if (error instanceof pg.DatabaseError && !code.startsWith("57P")) throw error;
      await this.disconnect();
    }
  }

  /** Leaves nothing open or wished for. The server must be running. */
  async settle(): Promise<void> {
    await this.disconnect();
    await this.grantWishes((await this.connect()).quick);
  }

  private transaction(): string {
    const baskets = this.tables.filter((table) => table.startsWith("basket"));
    const items = Array.from({ length: 1 + this.dice.below(5) }, () => this.itemChange());
    return [...items, ...baskets.map((table) => this.basketChange(table)), this.heapChange()].join(";");
  }

  private itemChange(): string {
    const { dice } = this;
    // The range grows, so that later changes do not cover up every earlier mistake.
    const anyId = (): number => dice.below(1000 + this.counts.transactions);
    const [id, other] = [anyId(), anyId()];
    const row = `id = (SELECT min(id) FROM item WHERE id >= ${id})`;
    const added = this.addedColumns.filter((name) => name.endsWith("item"));
    return dice.pick([
      `INSERT INTO item VALUES (${id}, ${NAME}, ${other}.25, ${STORY}) ON CONFLICT DO NOTHING`,
      `INSERT INTO item VALUES (${id}, ${NAME}) ON CONFLICT DO NOTHING`,
      `UPDATE item SET name = ${NAME}, ${dice.pick(["price", ...added])} = ${dice.pick([other, "NULL"])} WHERE ${row}`,
      `UPDATE item SET price = price + 1 WHERE id BETWEEN ${id} AND ${id + 20}`,
      `UPDATE item SET id = ${other} WHERE ${row} AND NOT EXISTS (SELECT FROM item WHERE id = ${other})`,
      `DELETE FROM item WHERE ${row}`,
    ]);
  }

  private basketChange(table: string): string {
    const [owner, slot, other] = [this.dice.below(7), this.dice.below(500), this.dice.below(500)];
    const row = `owner = ${owner} AND slot = (SELECT max(slot) FROM ${table} WHERE owner = ${owner} AND slot <= ${slot})`;
    const upsert = `INSERT INTO ${table} VALUES (${owner}, ${slot}, ${NAME}) ON CONFLICT (owner, slot) DO UPDATE SET name = excluded.name`;
    const isFree = `NOT EXISTS (SELECT FROM ${table} WHERE owner = ${owner} AND slot = ${other})`;
    const move = `UPDATE ${table} SET slot = ${other} WHERE ${row} AND ${isFree}`;
    return this.dice.pick([upsert, upsert, move, `DELETE FROM ${table} WHERE ${row}`]);
  }

  private heapChange(): string {
    const { dice } = this;
    const row = `ctid = (SELECT min(ctid) FROM heap WHERE kind = ${dice.below(3)})`;
    return dice.pick([
      `INSERT INTO heap VALUES (${dice.below(3)}, ${dice.pick(["'written by hand'", "NULL"])})`,
      `UPDATE heap SET kind = ${dice.below(3)} WHERE ${row}`,
      `DELETE FROM heap WHERE ${row}`,
    ]);
  }

  private async grantWishes(session: pg.Client): Promise<void> {
    for (; this.wishes[0]; this.wishes.shift())
      await this.run(session, this.wishes[0]).catch((error: { code?: string }) => {
        // The column or the table exists: the server crashed between the commit and its answer.
        if (error.code !== "42701" && error.code !== "42P07") throw error;
      });
  }

  private async run(session: pg.Client, sql: string): Promise<void> {
    const { counts } = this;
    const statements = sql.split(";");
    for (const [at, { command, rowCount }] of [await session.query(sql)].flat().entries()) {
      const rows = rowCount ?? 0;
      counts.rows += rows;
      if (command === "DELETE") counts.deletes += rows;
      if (command === "TRUNCATE") counts.truncates++;
      if (command === "ALTER") counts["added columns"]++;
      if (/SET (id|slot) =/.test(statements[at] as string)) counts["key changes"] += rows;
    }
    if (!/^(BEGIN|ROLLBACK)/.test(sql)) counts.transactions++;
  }

  private async connect(): Promise<{ quick: pg.Client; slow: pg.Client }> {
    const session = () => new pg.Client({ connectionString: this.url, lock_timeout: 500 }).on("error", () => {});
    const sessions = { quick: session(), slow: session() };
    this.sessions = sessions;
    await Promise.all([sessions.quick.connect(), sessions.slow.connect()]);
    return sessions;
  }

  private async disconnect(): Promise<void> {
    const sessions = Object.values(this.sessions ?? {});
    this.sessions = undefined;
    await Promise.all(sessions.map((session) => session.end()));
  }
}
