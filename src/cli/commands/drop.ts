import { CliCommand } from "../command.js";
import { confirm } from "../confirm.js";
import { terminal } from "../terminal.js";

export const drop = new CliCommand("drop")
  .summary("drop a target table, so that it can be built anew")
  .description(
    "Drops a target table with its rows and its history. Its batches stay in the stage, and it is held until it is filled again.",
  )
  .argument("<table>", "catalog.schema.table")
  .option("--yes", "do not ask first")
  .examples("stagemerge drop bronze.shop.item")
  .withStagemerge(async (stagemerge, table: string, { yes }: { yes?: boolean }) => {
    if (!yes) {
      const { isRebuildable, fix } = await stagemerge.previewDrop(table);
      terminal.say(
        isRebuildable
          ? "The kept batches have every row of this table."
          : `The kept batches cannot bring back all rows of this table. ${fix}`,
      );
      await confirm(`Drop ${table}, with its rows and its history?`);
    }
    terminal.say(`${table} is dropped. ${(await stagemerge.drop(table)).fix}`);
  });
