import { InvalidArgumentError, Option } from "commander";
import type { CliCommand } from "../command.js";

/** The options with which `snapshot` and `verify` read exports. */
export function withExportOptions(command: CliCommand): CliCommand {
  return command
    .option("--table <schema.table>", "the source table of the exports")
    .option("--dictionary <file>", "take keys and types from a CSV export of the source's dictionary")
    .addOption(new Option("--decimal <mark>", "the decimal mark in CSV").choices([".", ","]))
    .addOption(new Option("--date-order <order>", "how CSV means 01/02/2026").choices(["dmy", "mdy"]))
    .option("--first-year <year>", "two-digit years in CSV fall into the hundred years from this one", year)
    .option("--null <text>", "how CSV writes NULL in a text column")
    .option("--header-line <number>", "the line of the header in CSV", lineNumber)
    .addOption(
      new Option("--doubtful-lines <action>", "what to do with lines of CSV that may not be rows").choices([
        "keep",
        "skip",
      ]),
    )
    .addOption(new Option("--binary <encoding>", "how CSV writes binary values").choices(["hex", "base64"]));
}

function lineNumber(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a line from 1 to 9999.");
}

function year(text: string): number {
  if (/^[1-9]\d{3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a year such as 1950.");
}
