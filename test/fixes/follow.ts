// Does what a printed fix says, as a user would: pastes its YAML, and runs its commands in a shell.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { parse, stringify } from "yaml";
import { maintainJob } from "../../jobs/maintain.js";
import type { TableName } from "../../src/model/table-name.js";
import { CLI } from "../support/cli.js";
import type { Lab } from "../support/lab.js";

/** The fix of the one stop that loading these records meets. */
export async function fixOf(lab: Lab, ...records: object[]): Promise<string> {
  const { errors } = await lab.tryLoad(...records);
  expect(errors.map(({ message }) => message)).toHaveLength(1);
  return errors[0]?.fix as string;
}

/** Pastes the lines under a fix into the text of the settings, at the place that it names. */
export function paste(lab: Lab, fix: string): void {
  const [sentences = "", ...lines] = fix.split("\n");
  expect(sentences).toContain("Restart a running worker");
  const text = Object.keys(lab.settings).length > 0 ? stringify(lab.settings) : "";
  const pasted = `${lines.join("\n")}\n`;
  lab.settings = parse(
    sentences.endsWith("first in `map`:") ? text.replace(/^map:\n/m, (map) => map + pasted) : text + pasted,
  );
}

export function commandsIn(fix: string): string[] {
  return [...fix.matchAll(/`stagemerge ([^`]+)`/g)].map(([, command]) => command as string);
}

/** Runs the fix's commands that match, in their order, and answers yes. `exported` is the CSV that EXPORT stands for. */
export async function run(lab: Lab, fix: string, chosen: RegExp, exported = ""): Promise<void> {
  const commands = commandsIn(fix).filter((command) => chosen.test(command));
  expect(commands).not.toEqual([]);
  writeFileSync(join(lab.folder, "stagemerge.yaml"), stringify(lab.settings));
  writeFileSync(join(lab.folder, "export.csv"), exported);
  for (const command of commands) {
    const line = `echo yes | "$0" "$1" ${command.replace("EXPORT", "export.csv")}`;
    await promisify(execFile)("sh", ["-c", line, process.execPath, CLI], { cwd: lab.folder });
  }
}

export function expireBatches(lab: Lab, table: TableName): Promise<unknown> {
  return lab.use(async (stagemerge) => {
    const context = await stagemerge.withEngine();
    const stage = { ...context.settings.stage, retention: -1000 };
    return maintainJob({ ...context, settings: { ...context.settings, stage } }, table);
  });
}

/** A table's rows as one text, such as "1,a 2,b". */
export async function contents(lab: Lab, table = "bronze.shop.item"): Promise<string> {
  return (await lab.rows(table)).map((row) => Object.values(row).join()).join(" ");
}
