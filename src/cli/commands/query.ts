import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printRows } from "../output.js";
import { terminal } from "../terminal.js";

export const query = new CliCommand("query")
  .summary("run SQL on the tables")
  .description(
    "Runs SQL on the engine of its tables: Spark SQL, or DuckDB's on the embedded engine. Spark runs a query that has tables of both. Tables are catalog.schema.table.",
  )
  .argument("<sql>")
  .option("--consistent", "read all tables as of the end of one transaction: the newest consistent point that has them")
  .addOption(formatOption())
  .examples(
    'stagemerge query "SELECT * FROM bronze.shop.item"',
    'stagemerge query "SELECT count(*) AS n FROM bronze.shop.item" --format jsonl',
    'stagemerge query --consistent "SELECT count(*) FROM bronze.shop.orders JOIN bronze.shop.line USING (ORDER_ID)"',
  )
  .withStagemerge(
    async (stagemerge, sql: string, { format, consistent }: { format: OutputFormat; consistent?: boolean }) => {
      const { columns, rows, point } = await stagemerge.query(sql, { consistent });
      if (point) {
        const { nameOf } = await import("../../app/points/point-status.js");
        terminal.say(`Reading at the consistent point ${nameOf(point)}.`);
      }
      await printRows(format, columns, rows);
    },
  );
