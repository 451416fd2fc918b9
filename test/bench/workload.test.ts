import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeChanges } from "../../bench/workload/changes.js";
import { columnsOf } from "../../bench/workload/columns.js";
import { checkDigest, digestOfParquet, expectedDigests } from "../../bench/workload/digest.js";
import { literal, withDuckDb } from "../../bench/workload/duckdb.js";
import type { Workload } from "../../bench/workload/history.js";
import { writeStartingRows } from "../../bench/workload/starting-rows.js";
import { scratchFolder } from "../support/scratch.js";

const WORKLOAD: Workload = { seed: 1, tables: 1, rows: 500, columns: 10, keys: "uniform", batches: [2000] };

async function generate(seed: number) {
  const file = join(scratchFolder(), "changes.jsonl");
  const history = await writeChanges({ ...WORKLOAD, seed }, () => file);
  return { file, history, text: readFileSync(file, "utf8") };
}

test("a seed fixes the changes, which are 30% inserts, 65% updates and 5% deletes", async () => {
  const { text } = await generate(1);
  expect((await generate(1)).text).toBe(text);
  expect((await generate(2)).text).not.toBe(text);
  for (const [operation, share] of Object.entries({ I: 0.3, U: 0.65, D: 0.05 })) {
    const count = text.split(`"op_type":"${operation}"`).length - 1;
    expect(Math.abs(count / 2000 - share)).toBeLessThan(0.025);
  }
});

test("the check passes the table that the JSON makes, and catches one wrong cell or row", async () => {
  const { file, history } = await generate(1);
  const [expected] = await expectedDigests(WORKLOAD, history);
  const folder = scratchFolder();
  await writeStartingRows(WORKLOAD, folder);
  const startingRows = join(folder, readdirSync(folder)[0] as string);
  const types = columnsOf(WORKLOAD).map(({ name, type }) => `${name} ${type}`);
  const image = `'STRUCT(${types.join(", ")})'`;

  const checkAfter = async (damage?: string): Promise<void> => {
    const table = join(folder, "table.parquet");
    await withDuckDb(async (db) => {
      await db.run(`CREATE TABLE changes AS SELECT op_type, pos, unnest(coalesce("after", "before"))
        FROM read_json(${literal(file)}, columns = {op_type: 'TEXT', pos: 'TEXT', "before": ${image}, "after": ${image}})`);
      await db.run(`CREATE TABLE t AS FROM ${literal(startingRows)} WHERE ID NOT IN (SELECT ID FROM changes)`);
      await db.run(`INSERT INTO t SELECT * EXCLUDE (op_type, pos) FROM changes
        QUALIFY pos = max(pos) OVER (PARTITION BY ID) AND op_type <> 'D'`);
      if (damage) await db.run(damage);
      await db.run(`COPY t TO ${literal(table)}`);
    });
    checkDigest("t", await digestOfParquet(WORKLOAD, [table]), expected);
  };

  await checkAfter();
  const oneRow = "WHERE ID = (SELECT min(ID) FROM t WHERE NOTE IS NULL)";
  for (const damage of [
    `UPDATE t SET AMOUNT = AMOUNT + 0.01 ${oneRow}`,
    `UPDATE t SET UPDATED_AT = UPDATED_AT + INTERVAL 1 MICROSECOND ${oneRow}`,
    `UPDATE t SET NOTE = '' ${oneRow}`,
    `INSERT INTO t FROM t ${oneRow}`,
  ]) {
    await expect(checkAfter(damage), damage).rejects.toThrow("t is wrong");
  }
});
