import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printList } from "../output.js";
import { terminal } from "../terminal.js";

const list = new CliCommand("list")
  .description("list each DDL with the rule that decided it")
  .addOption(formatOption())
  .withStagemerge(async (stagemerge, { format }: { format: OutputFormat }) =>
    printList(format, await stagemerge.ddlReports(), {
      id: ["string", ({ id }) => id],
      at: ["string", ({ at }) => at],
      table: ["string", ({ table }) => table],
      position: ["string", ({ position }) => position],
      action: ["string", ({ action }) => action],
      rule: ["string", ({ rule }) => rule],
      statement: ["string", ({ statement }) => statement],
    }),
  );

const skip = new CliCommand("skip")
  .description("skip one DDL that aborts the run or holds its table")
  .argument("<id>", "from the message, or from `stagemerge ddl`")
  .withStagemerge(async (stagemerge, id: string) => {
    terminal.say(`The next run skips: ${(await stagemerge.skipDdl(id)).statement}`);
  });

export const ddl = new CliCommand("ddl")
  .summary("show the DDL report, or skip one DDL")
  .description("Lists the DDL statements that the sources sent, or skips one.")
  .addCommand(list, { isDefault: true })
  .addCommand(skip)
  .examples("stagemerge ddl", "stagemerge ddl skip 3f9a1c0b77de");
