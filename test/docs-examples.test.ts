import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { program } from "../src/cli/program.js";
import { settingsSchema } from "../src/settings/settings.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const DOCS = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).map((name) => join("docs", name));
const PAGES = ["README.md", ...DOCS.filter((name) => name.endsWith(".md"))];

/** Each match of the pattern's first group in the pages. */
function examples(pattern: RegExp): { page: string; text: string }[] {
  return PAGES.flatMap((page) =>
    Array.from(readFileSync(join(ROOT, page), "utf8").matchAll(pattern), ([, text = ""]) => ({ page, text })),
  );
}

test("the settings that the docs show are valid", () => {
  // Left out are Prometheus's settings, and blocks that add to settings which they do not show.
  const blocks = examples(/```yaml\n(.*?)```/gs).filter(({ text }) => !/scrape_configs|# beside its other/.test(text));
  expect(blocks.length).toBeGreaterThan(40);
  const faults = blocks.flatMap(({ page, text }) => {
    const { error } = settingsSchema.safeParse(parse(text), { reportInput: true });
    // What a variable stands for is not known here.
    const issues = error?.issues.filter(({ input }) => !/^\$\{\w+\}$/.test(String(input))) ?? [];
    return issues.map(({ path, message }) => `${page}: ${path.join(".")}: ${message}`);
  });
  expect(faults).toEqual([]);
});

/** The command's name, or those of its options, if the command line does not have them. */
function unknownIn(line: string): string[] {
  const words = line.replace(/"[^"]*"|'[^']*'/g, "").split(/\s+/);
  const named = (parent: Command, name?: string) => parent.commands.find((command) => command.name() === name);
  const command = named(program, words[0]);
  if (!command) return [words[0] as string];
  const known = [program, command, ...command.commands].flatMap(({ options }) => options.map(({ long }) => long));
  return words.filter((word) => /^--[a-z]/.test(word) && word !== "--help" && !known.includes(word));
}

test("the commands and options that the docs show exist", () => {
  const inProse = examples(/`stagemerge ([a-z][^`\n]*)`/g).filter(({ text }) => !text.endsWith(":"));
  const inBlocks = examples(/```(?:sh|console)\n(.*?)```/gs).flatMap(({ page, text }) =>
    Array.from(text.matchAll(/^(?:\$ )?stagemerge ([a-z][^#&|>\n]*)/gm), ([, line = ""]) => ({ page, text: line })),
  );
  expect(Math.min(inProse.length, inBlocks.length)).toBeGreaterThan(40);
  const unknown = [...inProse, ...inBlocks].flatMap(({ page, text }) =>
    unknownIn(text).map((word) => `${page}: ${word}`),
  );
  expect(unknown).toEqual([]);
});
