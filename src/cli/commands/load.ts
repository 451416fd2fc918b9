import { CliCommand } from "../command.js";
import { printRun } from "../summary.js";
import { plural, terminal } from "../terminal.js";

export const load = new CliCommand("load")
  .summary("stage change files, merge them and exit")
  .description(
    "Stages GoldenGate JSON or Avro, or Debezium JSON, and merges it. Exits with 0 when all is merged. " +
      "Running it again does no harm.",
  )
  .argument("[paths...]", "files, folders, or - for standard input; with none, piped input and what waits in the stage")
  .option("--again", "read files even if they were loaded before")
  .examples(
    "stagemerge load changes.jsonl",
    "stagemerge load changes/ late.json.gz",
    "kcat -C -e -b localhost -t shop | stagemerge load -",
  )
  .withStagemerge(async (stagemerge, paths: string[], { again }: { again?: boolean }) => {
    const result = await stagemerge.load(paths.length > 0 || process.stdin.isTTY ? paths : ["-"], { again });
    if (result.alreadyLoaded > 0)
      terminal.say(`Skipped ${plural(result.alreadyLoaded, "record")} that an earlier run loaded.`);
    await printRun(result);
  });
