// Prints each price change of SHOP.ITEM by transaction, and goes on where it left off.
// Run it beside a stagemerge.yaml that has `source.kafka` or `source.dataStream`.
import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { ExactNumber, Stagemerge } from "stagemerge";

const CHECKPOINT = "checkpoint.json";
const after = existsSync(CHECKPOINT) ? JSON.parse(await readFile(CHECKPOINT, "utf8")) : undefined;
const shown = (value) => (value instanceof ExactNumber ? value.text : value);

const stagemerge = await Stagemerge.open();
for await (const transaction of stagemerge.transactions({ tables: { "SHOP.ITEM": ["ID", "PRICE"] }, after })) {
  console.log(`Transaction ${transaction.id}`);
  for (const { after: row } of transaction.changes) {
    if (row && "PRICE" in row) console.log(`  Item ${shown(row.ID)} now costs ${shown(row.PRICE)}`);
  }
  await writeFile(`${CHECKPOINT}.new`, JSON.stringify(transaction.checkpoint));
  await rename(`${CHECKPOINT}.new`, CHECKPOINT);
}
