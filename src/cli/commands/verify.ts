import type { Difference, VerifyOptions, VerifyResult } from "../../app/verify/verify.js";
import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, print, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";
import { withExportOptions } from "./export-options.js";

const DIFFERENCES_SHOWN = 100;

export const verify = withExportOptions(
  new CliCommand("verify")
    .summary("compare a table with its source")
    .description(
      "Lists the rows in which a table differs from source.database or an export. Exits with 0 if none does.",
    )
    .argument("<table>", "catalog.schema.table")
    .argument("[exports...]", "CSV or Parquet files, or folders of them; with none, source.database")
    .addOption(formatOption()),
)
  .examples("stagemerge verify bronze.shop.item", "stagemerge verify bronze.shop.item items.csv --format jsonl")
  .withStagemerge(
    async (stagemerge, table: string, exports: string[], options: VerifyOptions & { format: OutputFormat }) => {
      const shown: Difference[] = [];
      const onDifference = async (difference: Difference): Promise<void> => {
        if (options.format === "jsonl") await print(JSON.stringify(difference));
        else if (shown.length < DIFFERENCES_SHOWN) shown.push(difference);
      };
      const result = await stagemerge.verify(table, { ...options, exports, onDifference });
      if (shown.length > 0) await printDifferences(shown);
      conclude(table, result, exports.length > 0);
    },
  );

async function printDifferences(differences: Difference[]): Promise<void> {
  const shown = (cell: string | null | undefined): string | undefined =>
    cell === undefined ? cell : JSON.stringify(cell);
  await printList("table", differences, {
    key: [
      "string",
      ({ key }) =>
        Object.entries(key)
          .map(([name, cell]) => `${name}=${cell ?? "NULL"}`)
          .join(", "),
    ],
    row: ["string", ({ kind }) => kind],
    column: ["string", ({ column }) => column],
    source: ["string", ({ source }) => shown(source)],
    table: ["string", ({ target }) => shown(target)],
  });
  if (differences.length === DIFFERENCES_SHOWN)
    terminal.say("These are the first differences; --format jsonl lists all.");
}

function conclude(
  table: string,
  { sourceRows, targetRows, differingRows, waitingBatches, notCompared }: VerifyResult,
  isFromExport: boolean,
): void {
  if (notCompared.length > 0) terminal.say(`Not compared, as the source lacks them: ${notCompared.join(", ")}`);
  if (differingRows === 0) {
    terminal.say(`${table} equals its source, in ${plural(sourceRows, "row")}.`);
    return;
  }
  process.exitCode = 1;
  terminal.say(
    `${table} differs in ${plural(differingRows, "row")}. It has ${targetRows} rows, and its source ${sourceRows}.`,
  );
  terminal.say(
    waitingBatches > 0
      ? `${plural(waitingBatches, "batch")} waited to be merged, which may explain this. Verify again afterwards.`
      : `If the stream is not just behind, \`stagemerge snapshot ${isFromExport ? "EXPORT " : ""}--replace ${table}\` puts it right.`,
  );
}
