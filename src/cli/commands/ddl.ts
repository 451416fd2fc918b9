import { StagemergeError } from "../../model/errors.js";
import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";

const list = new CliCommand("list")
  .description("list each DDL with the rule that decided it")
  .option("--open", "only those that were not applied and still need a person")
  .addOption(formatOption())
  .withStagemerge(async (stagemerge, { open, format }: { open?: boolean; format: OutputFormat }) =>
    printList(format, await (open ? stagemerge.ddlAwaitingReview() : stagemerge.ddlReports()), {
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

const ack = new CliCommand("ack")
  .description("end the warning about DDL that was not applied, once you have dealt with it")
  .argument("[ids...]", "from the status page, or from `stagemerge ddl --open`")
  .option("--all", "every statement that needs a person now")
  .withStagemerge(async (stagemerge, given: string[], { all = false }: { all?: boolean }) => {
    if (all === given.length > 0)
      throw new StagemergeError("config", "Give either ids or --all", {
        fix: "`stagemerge ddl --open` lists the ids.",
      });
    const ids = all ? (await stagemerge.ddlAwaitingReview()).map(({ id }) => id) : [...new Set(given)];
    await stagemerge.acknowledgeDdl(ids);
    terminal.say(`Acknowledged ${plural(ids.length, "statement")}.`);
  });

export const ddl = new CliCommand("ddl")
  .summary("show the DDL report, or skip or acknowledge DDL")
  .description(
    "Lists the DDL statements that the sources sent, skips one, or acknowledges those that were not applied.",
  )
  .addCommand(list, { isDefault: true })
  .addCommand(skip)
  .addCommand(ack)
  .examples("stagemerge ddl", "stagemerge ddl skip 3f9a1c0b77de", "stagemerge ddl ack 3f9a1c0b77de");
