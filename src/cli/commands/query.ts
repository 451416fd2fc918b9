import { Command } from "commander";
import { examples, withStagemerge } from "../command.js";
import { formatOption, type OutputFormat, printRows } from "../output.js";

export const query = new Command("query")
  .summary("run SQL on the tables")
  .description(
    "Runs SQL on the configured engine: Spark SQL, or DuckDB's on the embedded engine. Tables are catalog.schema.table.",
  )
  .argument("<sql>")
  .addOption(formatOption())
  .addHelpText(
    "after",
    examples(
      'stagemerge query "SELECT * FROM bronze.shop.item"',
      'stagemerge query "SELECT count(*) AS n FROM bronze.shop.item" --format jsonl',
    ),
  )
  .action((sql: string, { format }: { format: OutputFormat }, command: Command) =>
    withStagemerge(command, async (stagemerge) => {
      const { columns, rows } = await stagemerge.query(sql);
      await printRows(format, columns, rows);
    }),
  );
