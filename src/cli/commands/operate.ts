import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printList } from "../output.js";
import { remarksOn } from "../summary.js";
import { terminal } from "../terminal.js";

export const pause = new CliCommand("pause")
  .summary("stop merging into a table; its changes are still staged")
  .description("Stops merging into a table, in every worker, until `stagemerge resume`. Its changes are still staged.")
  .argument("<table>", "catalog.schema.table")
  .withStagemerge(async (stagemerge, table: string) => {
    await stagemerge.pause(table);
    terminal.say(`${table} is paused. A merge that is under way will finish.`);
  });

export const resume = new CliCommand("resume")
  .summary("merge into a paused table again")
  .description("Ends a pause. A worker, or the next load, merges what waits.")
  .argument("<table>", "catalog.schema.table")
  .withStagemerge(async (stagemerge, table: string) => {
    await stagemerge.resume(table);
    terminal.say(`${table} is resumed. A worker, or the next load, merges what waits.`);
  });

export const log = new CliCommand("log")
  .summary("list a table's merges, re-merges, releases and skips")
  .description("Lists all that was done to a table. Retention does not shorten this log.")
  .argument("<table>", "catalog.schema.table")
  .addOption(formatOption())
  .examples("stagemerge log bronze.shop.item --format jsonl")
  .withStagemerge(async (stagemerge, table: string, { format }: { format: OutputFormat }) =>
    printList(format, await stagemerge.log(table), {
      at: ["string", ({ at }) => at],
      event: ["string", ({ event }) => event],
      plan: ["bigint", ({ plan }) => plan],
      batches: ["string", ({ batches }) => batches && [...new Set(batches)].join("-")],
      inserts: ["bigint", ({ counts }) => counts?.insert],
      updates: ["bigint", ({ counts }) => counts?.update],
      deletes: ["bigint", ({ counts }) => counts?.delete],
      notes: ["string", ({ counts, detail }) => (counts ? remarksOn(counts) : detail)],
    }),
  );
