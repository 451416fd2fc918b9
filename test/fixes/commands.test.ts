import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { program } from "../../src/cli/program.js";

const ROOT = join(import.meta.dirname, "../..");

/** `completeFix` adds the table to these, for all that a merge or an initial load reports. */
const GENERAL = ["remerge", "snapshot --replace"];
const COMPLETED = /^src\/(pipeline\/(commit|schema|fold)\/|targets\/spark\/rewrite|app\/operations\/drop)/;

/** Takes the actions away, so that parsing is all that happens. */
function disarm(command: Command): void {
  command.exitOverride().configureOutput({ writeErr: () => {} });
  if (command.commands.length === 0) command.action(() => {});
  for (const inner of command.commands) disarm(inner);
}

/** Why the CLI refuses these arguments, if it does. */
function refusalOf(command: string): string | undefined {
  try {
    program.parse(command.split(" "), { from: "user" });
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/** The commands in a file's texts, with a name for each `${…}`. Comments and help may name a command without running it. */
function commandsIn(file: string): string[] {
  const lines = readFileSync(join(ROOT, file), "utf8").split("\n");
  const code = lines.filter((line) => !/^\s*(\/\/|\/?\*|\.description\()/.test(line)).join("\n");
  return [...code.matchAll(/`stagemerge ([a-z][^`\n]*?)\\?`/g)].map(([, command = ""]) =>
    command
      .replace(/\$\{[^}]*"[^}]*\}/g, "")
      .replace(/(?<=\w)\$\{[^}]*\}/g, "")
      .replace(/\$\{[^}]*\}/g, "a.b.c"),
  );
}

disarm(program);

test("the parser refuses a command that lacks its table, and one that does not exist", () => {
  for (const command of [...GENERAL, "ddl skip", "mend a.b.c"]) expect(refusalOf(command)).toBeDefined();
});

test("every command that the source prints is one that the CLI takes", () => {
  const printed = ["src", "jobs"]
    .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name}`))
    // That file has patterns and pieces of commands, whose results tables.test.ts runs.
    .filter((file) => file.endsWith(".ts") && !file.endsWith("/complete-fix.ts"))
    .flatMap((file) => commandsIn(file).map((command) => ({ file, command })));
  expect(printed.length).toBeGreaterThan(50);
  const refused = printed
    .filter(({ file, command }) => !(COMPLETED.test(file) && GENERAL.includes(command)))
    .map((one) => ({ ...one, refusal: refusalOf(one.command) }))
    .filter(({ refusal }) => refusal);
  expect(refused).toEqual([]);
});
