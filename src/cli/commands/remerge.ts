import { Option } from "commander";
import { StagemergeError } from "../../model/errors.js";
import { parseTimestamp } from "../../model/values/time.js";
import { CliCommand } from "../command.js";
import { print, printable } from "../output.js";
import { printCounts } from "../summary.js";
import { printBatches } from "./batches.js";

interface Options {
  from?: string;
  dryRun?: boolean;
  partial?: boolean;
  accept?: boolean;
  overlap: boolean;
}

export const remerge = new CliCommand("remerge")
  .summary("merge a table's kept batches again")
  .description(
    "Repairs the rows and columns that the kept batches hold, and rebuilds a table that was dropped or has lost a data file.",
  )
  .argument("<table>", "catalog.schema.table")
  .option("--from <batch|time>", "start at this batch, or with those staged since this time")
  .option("--dry-run", "show the batches and the SQL, and change nothing")
  .option("--partial", "rebuild a dropped table even if the kept batches lack some of its rows")
  .addOption(
    new Option("--accept", "take a table that was restored or replaced as it is").conflicts(["from", "partial"]),
  )
  .addOption(
    new Option(
      "--no-overlap",
      "merge the changes that hold a table which was taken over: it has not had them",
    ).conflicts(["from", "partial", "accept"]),
  )
  .examples(
    "stagemerge remerge bronze.shop.item",
    "stagemerge remerge bronze.shop.item --from 42 --dry-run",
    'stagemerge remerge bronze.shop.item --from "2026-03-01 09:00"',
  )
  .withStagemerge(async (stagemerge, table: string, { from, dryRun, ...rest }: Options) => {
    const options = {
      ...rest,
      from: from === undefined ? undefined : batchOrTime(from, stagemerge.settings.timeZone),
    };
    if (!dryRun) return printCounts({ [table]: await stagemerge.remerge(table, options) });
    const { batches, waiting, steps } = await stagemerge.previewRemerge(table, options);
    await print("Would merge again:");
    await printBatches(
      "table",
      (await stagemerge.batches(table)).filter((kept) => batches.some(({ batch }) => batch === kept.batch)),
    );
    await print(printable(`\n${steps.join("\n")}`, "\n"));
    if (waiting.length > 0) await print(`\nThen the waiting batches: ${waiting.map(({ batch }) => batch).join(", ")}`);
  });

function batchOrTime(text: string, timeZone: string): number | Date {
  if (/^\d+$/.test(text)) return Number(text);
  const instant = parseTimestamp(text, timeZone);
  if (instant) return new Date(Number(instant.micros / 1000n));
  throw new StagemergeError("config", `--from ${text} is neither a batch number nor a time`, {
    fix: "Write 42, 2026-03-01 or 2026-03-01T09:00:00Z.",
  });
}
