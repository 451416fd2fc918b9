import { InvalidArgumentError, Option } from "commander";
import type { ListedBatch, ListedChange } from "../../app/operations/batches.js";
import { StagemergeError } from "../../model/errors.js";
import { formatTimestamp } from "../../model/values/time.js";
import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printList } from "../output.js";

interface Options {
  show?: number;
  key?: Record<string, string>;
  format: OutputFormat;
}

export const batches = new CliCommand("batches")
  .summary("list staged batches, show one, or trace a key")
  .description("Lists the batches that the stage keeps, the records of one, or every kept change to one key.")
  .argument("[table]", "catalog.schema.table")
  .option("--show <batch>", "print the records of one batch", batchNumber)
  .addOption(
    new Option("--key <column=value>", "print the table's changes to one key; once for each key column")
      .argParser(keyPart)
      .conflicts("show"),
  )
  .addOption(formatOption())
  .examples(
    "stagemerge batches",
    "stagemerge batches --show 42 --format jsonl",
    "stagemerge batches bronze.shop.item --key ID=7",
  )
  .withStagemerge(async (stagemerge, table: string | undefined, { show, key, format }: Options) => {
    if (show !== undefined) return printChanges(format, stagemerge.records(show, table));
    if (!key) return printBatches(format, await stagemerge.batches(table));
    if (table) return printChanges(format, stagemerge.trace(table, key));
    throw new StagemergeError("config", "--key needs a table", {
      fix: "Write: stagemerge batches catalog.schema.table --key ID=7",
    });
  });

export function printBatches(format: OutputFormat, entries: ListedBatch[]): Promise<void> {
  return printList(format, entries, {
    batch: ["bigint", ({ batch }) => batch],
    table: ["string", ({ table }) => table],
    staged: ["string", ({ at }) => at],
    state: ["string", ({ plan }) => (plan ? "merged" : "waiting")],
    inserts: ["bigint", ({ counts }) => counts.insert],
    updates: ["bigint", ({ counts }) => counts.update],
    deletes: ["bigint", ({ counts }) => counts.delete],
    other: ["bigint", ({ counts }) => counts.truncate + counts.ddl],
    file: ["string", ({ file }) => file.path],
  });
}

function printChanges(format: OutputFormat, changes: AsyncIterable<ListedChange>): Promise<void> {
  return printList(format, changes, {
    batch: ["bigint", ({ batch }) => batch],
    table: ["string", ({ table }) => table],
    operation: ["string", ({ operation }) => operation],
    position: ["string", ({ position }) => position],
    time: ["string", ({ time }) => (time === undefined ? undefined : formatTimestamp(BigInt(time)))],
    place: ["string", ({ place }) => place],
    state: ["string", ({ fate }) => fate],
    before: ["json", ({ before }) => before],
    after: ["json", ({ after }) => after],
    ddl: ["string", ({ ddl }) => ddl?.statement],
  });
}

function batchNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a batch number.");
}

function keyPart(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Expected COLUMN=VALUE.");
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}
