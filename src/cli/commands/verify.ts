import type { Stagemerge } from "../../app/stagemerge.js";
import type { Difference, VerifyOptions, VerifyResult } from "../../app/verify/verify.js";
import { StagemergeError } from "../../model/errors.js";
import { CliCommand } from "../command.js";
import { DIFFERENCES_SHOWN, printDifferences } from "../differences.js";
import { formatOption, type OutputFormat, print, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";
import { withExportOptions } from "./export-options.js";
import { verifyCopies } from "./verify-copies.js";

const OF_REPLICA = "The database is a replica, which may be behind, so no table is recorded as equal to its source.";

type Options = VerifyOptions & { format: OutputFormat; copies?: boolean };

export const verify = withExportOptions(
  new CliCommand("verify")
    .summary("compare tables with their source, and repair them")
    .description(
      "Lists the rows in which tables differ from source.database, or one table from an export, and copies from their tables. " +
        "Exits with 0 if none does, or all are repaired.",
    )
    .argument("[table]", "catalog.schema.table, or a pattern with * and ?; by default every table")
    .argument("[exports...]", "CSV or Parquet files, or folders of them; with none, source.database")
    .option("--repair", "stage the source's rows for the keys that differ, and refill the copies that differ")
    .option("--copies", "compare only the copies with their tables")
    .option(
      "--yes",
      "with --repair: also remove a large share of a table, copy a withheld column, or trust a replica or an export",
    )
    .addOption(formatOption()),
)
  .examples(
    "stagemerge verify",
    'stagemerge verify "bronze.shop.*" --repair',
    "stagemerge verify bronze.shop.item items.csv --format jsonl",
  )
  .withStagemerge(async (stagemerge, table: string | undefined, exports: string[], options: Options) => {
    const { copies, source } = stagemerge.settings;
    if (options.copies && exports.length > 0)
      throw new StagemergeError("config", "--copies compares copies with their tables, and takes no export", {
        fix: "Leave out --copies, or the export.",
      });
    if (options.copies || (copies.length > 0 && !source.database && exports.length === 0)) {
      if (await verifyCopies(stagemerge, table, options)) return;
      throw new StagemergeError("config", `There is no copy of ${table ?? "any table"} to compare`, {
        fix: "`stagemerge status` lists the tables and their copies.",
      });
    }
    if (table !== undefined && !/[*?]/.test(table)) await verifyOne(stagemerge, table, { ...options, exports });
    else await verifyMany(stagemerge, table, { ...options, exports });
    if (copies.length === 0) return;
    terminal.say("");
    await verifyCopies(stagemerge, table, options);
  });

async function verifyOne(stagemerge: Stagemerge, table: string, options: Options): Promise<void> {
  const shown: Difference[] = [];
  const onDifference = async (difference: Difference): Promise<void> => {
    if (options.format === "jsonl") await print(JSON.stringify(difference));
    else if (shown.length < DIFFERENCES_SHOWN) shown.push(difference);
  };
  const result = await stagemerge.verify(table, { ...options, onDifference });
  if (shown.length > 0) await printDifferences(shown, ["source", "table"]);
  conclude(result, Boolean(options.exports?.length));
}

async function verifyMany(stagemerge: Stagemerge, pattern: string | undefined, options: Options): Promise<void> {
  const isJson = options.format === "jsonl";
  const onDifference = (difference: Difference, table: string): Promise<void> =>
    print(JSON.stringify({ table, ...difference }));
  const { tables, skipped, errors } = await stagemerge.verifyAll(pattern, {
    ...options,
    ...(isJson && { onDifference }),
  });
  if (!isJson && tables.length > 0) {
    await printList("table", tables, {
      table: ["string", ({ table }) => table],
      result: ["string", resultOf],
      "source rows": ["bigint", ({ sourceRows }) => sourceRows],
      differing: ["bigint", ({ differingRows }) => differingRows],
      repaired: ["bigint", ({ repairedRows }) => repairedRows],
      "not compared": ["string", ({ notCompared }) => notCompared.join(", ")],
    });
  }
  for (const { table, reason } of skipped) terminal.say(`Skipped ${table}, as ${reason}.`);
  for (const error of [...tables.flatMap(({ obstacle }) => obstacle ?? []), ...errors]) terminal.fail(error);
  const count = (result: string): number => tables.filter((table) => resultOf(table) === result).length;
  terminal.say(
    `Equal: ${count("equal")}. Repaired: ${count("repaired")}. Different: ${count("differs")}. ` +
      `Failed: ${errors.length}. Skipped: ${skipped.length}.`,
  );
  if (tables.some(({ isOfReplica }) => isOfReplica)) terminal.say(OF_REPLICA);
  if (tables.length === 0) {
    terminal.say("Nothing was compared.");
    process.exitCode = 1;
  }
  if (count("differs") === 0) return;
  process.exitCode = 1;
  if (!options.repair) terminal.say("Give a table's name to see its rows, or add --repair to put them right.");
}

function resultOf({ differingRows, repairedRows, unfoundRows }: VerifyResult): string {
  if (unfoundRows > 0) return "differs";
  return differingRows === 0 ? "equal" : differingRows === repairedRows ? "repaired" : "differs";
}

function conclude(result: VerifyResult, isFromExport: boolean): void {
  const { table, sourceRows, targetRows, differingRows, repairedRows, changingRows, waitingBatches, notCompared } =
    result;
  if (notCompared.length > 0)
    terminal.say(`Not compared, as the source lacks them or spells them otherwise: ${notCompared.join(", ")}`);
  if (result.isOfReplica) terminal.say(OF_REPLICA);
  if (changingRows > 0) terminal.say(`Not judged, as the source went on changing them: ${plural(changingRows, "row")}`);
  if (result.unfoundRows > 0) {
    process.exitCode = 1;
    terminal.say(`Not judged, as the source does not find them by their key: ${plural(result.unfoundRows, "row")}`);
  } else if (differingRows === 0) terminal.say(`${table} equals its source, in ${plural(sourceRows, "row")}.`);
  if (repairedRows > 0) terminal.say(`Repaired ${plural(repairedRows, "row")} of ${table}.`);
  if (repairedRows === differingRows) return;

  process.exitCode = 1;
  const left = plural(differingRows - repairedRows, "row");
  const sizes = `It had ${plural(targetRows, "row")}, and its source ${sourceRows.toLocaleString("en")}.`;
  terminal.say(`${table} differs in ${left}. ${sizes}`);
  if (result.obstacle) terminal.fail(result.obstacle);
  else if (waitingBatches > 0)
    terminal.say(
      `${plural(waitingBatches, "batch")} waited to be merged, which may explain this. Verify again afterwards.`,
    );
  else if (!isFromExport) terminal.say(`\`stagemerge verify ${table} --repair\` puts it right.`);
  else
    terminal.say("If the export was made after the last change that is staged, add --repair --yes to take its rows.");
}
