import { type Command, Option } from "commander";
import { CONNECTOR_CLASSES, type ConnectorName } from "../../app/connector-config/debezium-settings.js";
import type { TargetPreview } from "../../app/init/preview.js";
import { withFix } from "../../model/errors.js";
import { sqlFile } from "../../model/sql-template.js";
import { CliCommand } from "../command.js";
import { print, printable } from "../output.js";
import { plural, terminal } from "../terminal.js";

const TABLES_NAMED = 5;

interface Options {
  config?: string;
  dryRun?: boolean;
  dictionarySql?: string;
  debezium?: ConnectorName;
}

export const init = new CliCommand("init")
  .summary("write a commented stagemerge.yaml")
  .description(
    "Writes settings with the keys and types of every table that the inputs show. It never overwrites a file.",
  )
  .argument("[inputs...]", "change records, a Replicat's .prm file, a .csv export of the dictionary, a database URL")
  .option("--dry-run", "print each target's DDL, after any conflicts with tables that exist; change nothing")
  .addOption(
    new Option("--dictionary-sql <database>", "print the query that exports the dictionary").choices([
      "oracle",
      "postgresql",
      "mysql",
      "mariadb",
    ]),
  )
  .addOption(
    new Option(
      "--debezium <database>",
      "also write debezium.json, a connector's configuration with safe values",
    ).choices(Object.keys(CONNECTOR_CLASSES)),
  )
  .examples(
    "stagemerge init sample.jsonl",
    "stagemerge init postgresql://user@db.example.com/shop",
    "stagemerge init rlake.prm oracle://reader@db.example.com:1521/pdb1",
    "stagemerge init dictionary.csv --dry-run",
  )
  .action(async (inputs: string[], _: Options, command: Command) => {
    const { config, dryRun, dictionarySql, debezium } = command.optsWithGlobals<Options>();
    const kind = dictionarySql === "mariadb" ? "mysql" : dictionarySql;
    if (kind) return print(`${sqlFile(`source/${kind}-dictionary`)};`);
    const setup = await import("../../app/init/init.js");
    if (dryRun) return printPreviews(await setup.previewInit({ inputs, config }));
    const result = await setup.init({ inputs, config, debezium });
    const { file, tables, connectorFile, captures, obstacles, tableTroubles } = result;
    terminal.say(`Wrote ${file}, with ${plural(tables, "table")}. Read its comments: guesses are not in force.`);
    if (connectorFile) terminal.say(`Wrote ${connectorFile} for Kafka Connect. Fill in what is in capitals.`);
    if (captures) terminal.say("`stagemerge run` loads the tables, and then follows their changes.");
    if (obstacles.length > 0)
      terminal.say(`To follow the database without Debezium, put this right, delete ${file} and run init again:`);
    for (const trouble of [...obstacles, ...tableTroubles.slice(0, TABLES_NAMED)]) terminal.say(withFix(trouble));
    const unnamed = tableTroubles.length - TABLES_NAMED;
    if (unnamed > 0)
      terminal.say(
        `Capture has such trouble with ${plural(unnamed, "more table")}, which \`stagemerge doctor\` lists.`,
      );
  });

async function printPreviews(previews: TargetPreview[]): Promise<void> {
  for (const { table, conflicts } of previews) {
    for (const conflict of conflicts) terminal.say(`${table}: ${conflict}`);
    if (conflicts.length > 0) process.exitCode = 1;
  }
  for (const { table, ddl } of previews)
    await print(ddl ? `${printable(ddl, "\n")};\n` : `-- ${table} has no columns to add.\n`);
}
