import { Command, Option } from "commander";
import { count } from "./numbers.js";
import { writeChanges } from "./workload/changes.js";
import type { Workload } from "./workload/history.js";

await new Command("npm run bench:generate --")
  .description("Write the benchmark's GoldenGate JSON to a file, to profile with")
  .argument("<changes>", "how many changes", count)
  .argument("<file>", "where to write them")
  .option("--rows <count>", "rows that each table had before", count, 5_000_000)
  .option("--columns <count>", "columns of a table", count, 10)
  .option("--tables <count>", "tables", count, 1)
  .option("--seed <number>", "the same seed gives the same file", count, 1)
  .addOption(new Option("--keys <kind>", "keys that change").choices(["recent", "uniform"]).default("recent"))
  .action(async (changes: number, file: string, options: Omit<Workload, "batches">) => {
    await writeChanges({ ...options, batches: [changes] }, () => file);
  })
  .parseAsync();
