import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printRows } from "../output.js";

export const query = new CliCommand("query")
  .summary("run SQL on the tables")
  .description(
    "Runs SQL on the engine of its tables: Spark SQL, or DuckDB's on the embedded engine. Spark runs a query that has tables of both. Tables are catalog.schema.table.",
  )
  .argument("<sql>")
  .addOption(formatOption())
  .examples(
    'stagemerge query "SELECT * FROM bronze.shop.item"',
    'stagemerge query "SELECT count(*) AS n FROM bronze.shop.item" --format jsonl',
  )
  .withStagemerge(async (stagemerge, sql: string, { format }: { format: OutputFormat }) => {
    const { columns, rows } = await stagemerge.query(sql);
    await printRows(format, columns, rows);
  });
