import { InvalidArgumentError, Option } from "commander";
import type { EraseResult } from "../../app/erase/erase.js";
import type { TableReport } from "../../app/erase/report.js";
import type { GivenKey } from "../../app/erase/request.js";
import { StagemergeError } from "../../model/errors.js";
import { CliCommand } from "../command.js";
import { confirm } from "../confirm.js";
import { plural, terminal } from "../terminal.js";

interface Options {
  key?: GivenKey[];
  keys?: string;
  column?: string[];
  dryRun?: boolean;
  lift?: boolean;
  yes?: boolean;
}

export const erase = new CliCommand("erase")
  .summary("remove rows or a column for good, from a table and from the stage")
  .description(
    "Removes rows or a column from a table, its old versions and all that the stage keeps, and keeps them out from then on. It shows what it will do, and asks first.",
  )
  .argument("<table>", "catalog.schema.table")
  .option("--key <column=value>", "once for each key column; a column that comes again begins the next key", keyPart)
  .option("--keys <file>", "a CSV file of keys, whose first line names the key's columns")
  .addOption(
    new Option("--column <name>", "a column to erase; may be given more than once")
      .argParser((name, earlier: string[] = []) => [...earlier, name])
      .conflicts(["key", "keys"]),
  )
  .option("--dry-run", "only show what would be done")
  .addOption(new Option("--lift", "let new changes to these keys or columns in again").conflicts("dryRun"))
  .option("--yes", "do not ask first")
  .examples(
    "stagemerge erase bronze.shop.customer --key ID=7",
    "stagemerge erase bronze.shop.line --key ORDER_ID=7 --key LINE=1 --key ORDER_ID=7 --key LINE=2",
    "stagemerge erase bronze.shop.customer --keys requests.csv --yes",
    "stagemerge erase bronze.shop.customer --column EMAIL",
  )
  .withStagemerge(async (stagemerge, table: string, { key, keys, column, dryRun, lift, yes }: Options) => {
    const options = { keys: key, keyFile: keys, columns: column };
    if (lift) {
      if (!yes) await confirm(`Let new changes to what was erased into ${table} again?`);
      await stagemerge.liftErasure(table, options);
      const when = column ? ", once its workers are restarted" : "";
      return terminal.say(
        `${table} takes these changes again${when}. \`stagemerge verify --repair\` loads what it lacks.`,
      );
    }
    if (dryRun || !yes) {
      show(await stagemerge.previewErase(table, options), "To be erased from");
      if (dryRun) return;
      await confirm("Erase this for good?");
    }
    const result = await stagemerge.erase(table, options);
    show(result, "Erased from");
    const left = result.tables.find(({ unreached }) => unreached);
    if (left) {
      throw new StagemergeError("store", `The old versions of ${left.table} still have what was erased`, {
        fix: "See docs/how-to/erase.md, under Spark.",
      });
    }
    const copies = result.tables.flatMap(({ unreachedCopies }) => unreachedCopies);
    if (copies.length > 0) {
      throw new StagemergeError("held", `What was erased may still be in ${copies.join(" and in ")}`, {
        fix: "It leaves a copy when that catches up, which `stagemerge status` shows. If the Delta table is dropped, drop the copy too.",
      });
    }
  });

function show({ tables, outOfReach }: EraseResult, heading: string): void {
  const lines = tables.flatMap((report) => [
    `${heading} ${report.table}:`,
    ...linesOf(report).map((line) => `  ${line}.`),
  ]);
  terminal.say([...lines, "Out of reach:", ...outOfReach.map((line) => `  ${line}.`)].join("\n"));
}

function linesOf({
  columns,
  keys,
  rows,
  changes,
  batches,
  landedFiles,
  discards,
  doubt,
  copies,
  unreachedCopies,
  costs,
}: TableReport): string[] {
  const inBatches = batches === 1 ? "1 batch" : `${batches} batches`;
  return [
    columns.length > 0
      ? `${columns.join(", ")}, in every row and in up to ${inBatches}`
      : `${plural(keys.named, "key")}, with ${plural(rows, "row")}, and ${plural(changes, "change")} in ${inBatches}`,
    keys.followed > 0 && `Key changes have given these rows ${plural(keys.followed, "other key")}, which this includes`,
    keys.unfound > 0 && `Nothing was found under ${plural(keys.unfound, "key")}, which will stay out all the same`,
    doubt && `The transaction at ${doubt} has passed a key on. Its rows count as two, so erase both if they are one`,
    landedFiles > 0 && `Values in ${plural(landedFiles, "landed file")}`,
    discards > 0 && `Values in ${plural(discards, "discard")}`,
    ...copies.filter((place) => !unreachedCopies.includes(place)).map((place) => `The same in the copy ${place}`),
    ...costs,
  ].filter((line) => typeof line === "string");
}

function keyPart(text: string, earlier: GivenKey[] = []): GivenKey[] {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Expected COLUMN=VALUE.");
  const [name, value] = [text.slice(0, equals).trim(), text.slice(equals + 1)];
  const last = earlier.at(-1);
  const isNext = !last || Object.keys(last).some((other) => other.toLowerCase() === name.toLowerCase());
  return isNext ? [...earlier, { [name]: value }] : [...earlier.slice(0, -1), { ...last, [name]: value }];
}
