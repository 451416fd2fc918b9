import { CliCommand } from "../command.js";
import { confirm } from "../confirm.js";
import { terminal } from "../terminal.js";

export const dropSlot = new CliCommand("drop-slot")
  .summary("remove capture's slot and publications from PostgreSQL")
  .description(
    "Removes the replication slot and the publications that capture has made, so that the source keeps no WAL for them. The tables stay. A later run makes a new slot, and repairs what they have missed.",
  )
  .option("--yes", "do not ask first")
  .examples("stagemerge drop-slot")
  .withStagemerge(async (stagemerge, { yes }: { yes?: boolean }) => {
    if (!yes) await confirm("Drop the slot, with the changes that have not been read from it?");
    const { name, existed } = await stagemerge.dropSlot();
    terminal.say(
      existed
        ? `The slot ${name} and its publications are removed.`
        : `This server has no slot ${name}. The stage has forgotten it, and its publications are removed.`,
    );
  });
