import { expect } from "vitest";
import type { Point, Stagemerge } from "../../src/index.js";

export const [CHECKING, SAVINGS] = ["bronze.bank.checking", "bronze.bank.savings"] as const;

const [ACCOUNTS, OPENING_BALANCE] = [5, 1000];

/** What both tables hold together after every transaction. */
export const TOTAL = 2 * ACCOUNTS * OPENING_BALANCE;

/** How a transaction's end shows. `plain` records do not show it. */
export type Dialect = "txind" | "xid" | "plain" | "debezium" | "debezium with metadata";

interface Write {
  table: "checking" | "savings";
  id: number;
  balance: number;
  isNew: boolean;
}

export type BankRecord = Record<string, unknown>;

/** A source whose transactions move money from one table to the other. Each row has the last transaction that wrote it. */
export class Bank {
  /** The sum of `checking` after each transaction, by its commit time. */
  readonly history = new Map<string, number>();
  transactions = 0;
  private readonly balances = { checking: [] as number[], savings: [] as number[] };
  private position = 100;

  constructor(
    private readonly dialect: Dialect = "txind",
    private seed = 1,
  ) {}

  /** The first transaction. */
  open(): BankRecord[] {
    const ids = Array.from({ length: ACCOUNTS }, (_, id) => id);
    const tables = ["checking", "savings"] as const;
    return this.commit(ids.flatMap((id) => tables.map((table) => this.write(table, id, OPENING_BALANCE))));
  }

  /** One transaction that takes from `checking` several times, and only then gives the sum to `savings`. */
  transfer(debits = 1): BankRecord[] {
    const amounts = Array.from({ length: debits }, () => 1 + this.below(9));
    const sum = amounts.reduce((total, amount) => total + amount, 0);
    const writes = amounts.map((amount) => this.write("checking", this.below(ACCOUNTS), -amount));
    return this.commit([...writes, this.write("savings", this.below(ACCOUNTS), sum)]);
  }

  transfers(count: number, mostDebits = 1): BankRecord[] {
    return Array.from({ length: count }, () => this.transfer(1 + this.below(mostDebits))).flat();
  }

  /** The commit time of a transaction, as a point shows it. */
  timeOf(transaction = this.transactions): string {
    return new Date(millisOf(transaction)).toISOString().replace("Z", "000Z");
  }

  below(limit: number): number {
    this.seed = (this.seed * 48271) % 2147483647;
    return this.seed % limit;
  }

  /** The source judges: a point must have what it had at the point's time. It may lack one of the tables. */
  async expectRight(stagemerge: Stagemerge, { time, versions }: Point): Promise<void> {
    const checking = this.history.get(time as string);
    expect(checking, `a transaction at ${time}`).toBeDefined();
    const sums = { [CHECKING]: checking as number, [SAVINGS]: TOTAL - (checking as number) };
    for (const table of [CHECKING, SAVINGS]) {
      if (versions[table] === undefined) continue;
      const sql = `SELECT sum(balance) FROM ${table} AT (VERSION => ${versions[table]})`;
      expect(await numberOf(await stagemerge.query(sql)), `${table} at ${time}`).toBe(sums[table]);
    }
  }

  private write(table: Write["table"], id: number, amount: number): Write {
    const old = this.balances[table][id];
    const balance = (old ?? 0) + amount;
    this.balances[table][id] = balance;
    return { table, id, balance, isNew: old === undefined };
  }

  private commit(writes: Write[]): BankRecord[] {
    const transaction = ++this.transactions;
    this.history.set(
      this.timeOf(),
      this.balances.checking.reduce((sum, balance) => sum + balance, 0),
    );
    const lastCommit = this.position++;
    const isDebezium = this.dialect.startsWith("debezium");
    const changes = writes.map((write, index) =>
      isDebezium ? this.debezium(write, index, lastCommit) : this.goldenGate(write, index, writes.length),
    );
    if (this.dialect !== "debezium with metadata") return changes;
    const marker = (status: string, lsn: number, event_count: number | null): BankRecord => ({
      status,
      id: `${transaction}:${lsn}`,
      event_count,
      data_collections: null,
      ts_ms: millisOf(transaction),
    });
    return [marker("BEGIN", lastCommit, null), ...changes, marker("END", this.position, writes.length)];
  }

  private goldenGate({ table, id, balance, isNew }: Write, index: number, count: number): BankRecord {
    const txind = index === 0 ? "BEGIN" : index === count - 1 ? "END" : "MIDDLE";
    return {
      table: `bank.${table}`,
      op_type: isNew ? "I" : "U",
      op_ts: this.timeOf().replace("T", " ").replace("Z", ""),
      pos: String(this.position++).padStart(20, "0"),
      primary_keys: ["id"],
      ...(this.dialect === "xid" && { xid: `1.${this.transactions}` }),
      ...(this.dialect === "txind" && { txind }),
      after: { id, balance },
    };
  }

  private debezium({ table, id, balance, isNew }: Write, index: number, lastCommit: number): BankRecord {
    const [lsn, txId] = [this.position++, this.transactions];
    const place = { sequence: `["${lastCommit}","${lsn}"]`, lsn, txId, ts_ms: millisOf(txId) };
    return {
      op: isNew ? "c" : "u",
      after: { id, balance },
      source: { connector: "postgresql", name: "bank", db: "bank", schema: "bank", table, ...place },
      ...(this.dialect !== "debezium" && { transaction: { id: `${txId}:${lsn}`, total_order: index + 1 } }),
    };
  }
}

function millisOf(transaction: number): number {
  return Date.UTC(2026, 2, 1, 9) + transaction * 1000;
}

export function totalSql(checking: string = CHECKING, savings: string = SAVINGS): string {
  return `SELECT (SELECT sum(balance) FROM ${checking}) + (SELECT sum(s.balance) FROM ${savings} s) AS total`;
}

export async function numberOf({ rows }: Awaited<ReturnType<Stagemerge["query"]>>): Promise<number> {
  for await (const [cell] of rows) return Number(cell);
  throw new Error("The query has no row");
}

/** Debezium's records name no key. */
export const BANK_MAP = [{ source: "bank.*", keys: ["id"], types: { id: "bigint", balance: "bigint" } }];
