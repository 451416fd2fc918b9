import { Option } from "commander";
import { ENGINE_NAMES, type EngineName } from "../../model/engines.js";
import { CliCommand } from "../command.js";
import { terminal } from "../terminal.js";

export const move = new CliCommand("move")
  .summary("move a table to the other engine, or the stage and the lake to other places")
  .description(
    "Keeps the rows and the history, so that nothing is loaded again, and deletes no original. Workers stop until the settings are changed as it says. After a crash, run it again.",
  )
  .argument("[table]", "catalog.schema.table; by default all that the settings give to the engine of --to")
  .addOption(new Option("--to <engine>", "the engine that takes the table").choices(ENGINE_NAMES))
  .option("--stage <url>", "the new stage.url")
  .option("--lake <url>", "the new lake")
  .examples(
    "stagemerge move bronze.shop.item --to spark",
    "stagemerge move --stage s3://bucket/stage --lake s3://bucket/lake",
  )
  .withStagemerge(
    async (stagemerge, table: string | undefined, options: { to?: EngineName; stage?: string; lake?: string }) => {
      const { tables, changes } = await stagemerge.move({ table, ...options });
      terminal.say(tables.length > 0 ? `Moved: ${tables.join(", ")}` : "No table had to move.");
      for (const change of changes) terminal.say(change);
    },
  );

export const register = new CliCommand("register")
  .summary("check that Spark's catalog has the embedded engine's tables")
  .description(
    "New tables get their names by themselves. Run this when a name was taken or refused, or has been dropped on Spark.",
  )
  .withStagemerge(async (stagemerge) => {
    const { registered, errors } = await stagemerge.register();
    for (const table of registered) terminal.say(`${table} is in the catalog.`);
    for (const error of errors.slice(0, -1)) terminal.say(error.message);
    if (errors.length > 0) throw errors.at(-1);
  });
