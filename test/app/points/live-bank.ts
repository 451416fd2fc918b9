import { expect } from "vitest";
import type { Point, Stagemerge } from "../../../src/index.js";

const [ACCOUNTS, BALANCE] = [100, 1000];
export const TABLES = ["checking", "ledger", "savings"].map((name) => `bronze.public.${name}` as const);

export const SCHEMA = `
  CREATE TABLE checking (id int PRIMARY KEY, balance bigint NOT NULL);
  CREATE TABLE savings (LIKE checking INCLUDING ALL);
  CREATE TABLE ledger (number int PRIMARY KEY, amount bigint NOT NULL);
  INSERT INTO checking SELECT n, ${BALANCE} FROM generate_series(1, ${ACCOUNTS}) n;
  INSERT INTO savings TABLE checking;
  INSERT INTO ledger VALUES (1, 0)`;

/** One transaction, which takes 1 from each of several rows. The ledger numbers the transactions without gaps. */
export function transfer(number: number): string {
  const [first, count] = [1 + ((number * 37) % (ACCOUNTS - 50)), 1 + (number % 5 === 0 ? 40 : number % 3)];
  return `BEGIN;
    UPDATE checking SET balance = balance - 1 WHERE id >= ${first} AND id < ${first + count};
    INSERT INTO ledger VALUES (${number}, ${count});
    UPDATE savings SET balance = balance + ${count} WHERE id = ${first};
    COMMIT`;
}

/** Checks that the tables of a point have all rows, and the same transactions. Returns the number of the last one. */
export async function expectWhole(stagemerge: Stagemerge, { versions }: Point): Promise<number | undefined> {
  const read = async (table: (typeof TABLES)[number], columns: string) => {
    if (versions[table] === undefined) return undefined;
    const { rows } = await stagemerge.query(
      `SELECT count(*), ${columns} FROM ${table} AT (VERSION => ${versions[table]})`,
    );
    for await (const row of rows) return row.map(Number);
  };
  const [checking, ledger, savings] = await Promise.all([
    read("bronze.public.checking", `${ACCOUNTS * BALANCE} - sum(balance)`),
    read("bronze.public.ledger", "sum(amount), max(number)"),
    read("bronze.public.savings", `sum(balance) - ${ACCOUNTS * BALANCE}`),
  ]);
  const moved = [checking, ledger, savings].flatMap((row) => row?.[1] ?? []);
  expect(new Set(moved), JSON.stringify(versions)).toHaveLength(1);
  for (const row of [checking, savings]) if (row) expect(row[0]).toBe(ACCOUNTS);
  if (ledger) expect(ledger[0]).toBe(ledger[2]);
  return checking && savings && ledger?.[2];
}
