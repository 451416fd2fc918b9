import ms from "ms";
import { CliCommand } from "../command.js";
import { print, printable, printList } from "../output.js";
import { terminal } from "../terminal.js";

export const status = new CliCommand("status")
  .summary("show where each table stands")
  .description("Shows what each table has merged, what waits, and why a table is held. It reads the stage alone.")
  .option("--json", "print JSON")
  .examples("stagemerge status", "stagemerge status --json")
  .withStagemerge(async (stagemerge, { json }: { json?: boolean }) => {
    const tables = await stagemerge.status();
    if (json) return print(JSON.stringify({ tables }, null, 2));
    if (tables.length === 0) return terminal.say("Nothing is staged yet. Start with `stagemerge load FILE`.");
    await printList("table", tables, {
      table: ["string", ({ table }) => table],
      state: ["string", ({ state }) => state],
      inserts: ["bigint", ({ counts }) => counts.insert],
      updates: ["bigint", ({ counts }) => counts.update],
      deletes: ["bigint", ({ counts }) => counts.delete],
      "missing rows": ["bigint", ({ counts }) => counts.missing],
      "pending batches": ["bigint", ({ pendingBatches }) => pendingBatches],
      lag: ["string", ({ lagSeconds }) => ms(lagSeconds * 1000).replace(/^0ms$/, "0s")],
      "merged up to": ["string", ({ mergedUpTo }) => mergedUpTo?.replace(/\.\d+/, "")],
      "last merge": ["string", ({ lastMerge }) => lastMerge?.replace(/\.\d+/, "")],
    });
    for (const { table, otherWriter: write } of tables) {
      if (write)
        await print(
          printable(`\nAnother writer changed ${table} (${write.operation}, version ${write.version}).`, "\n"),
        );
    }
    for (const risk of tables.flatMap(({ risks }) => risks)) await print(printable(`\n${risk}`, "\n"));
    for (const { message, fix } of tables.flatMap(({ hold, doubt }) => hold ?? doubt ?? []))
      await print(printable(`\n${message}\nFix: ${fix}`, "\n"));
  });
