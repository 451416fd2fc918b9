import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { messageOf, StagemergeError } from "../model/errors.js";
import { withDatabasePaths } from "./database-settings.js";
import { readSettingsFile } from "./read-file.js";
import { type Settings, settingsSchema } from "./settings.js";

const DEFAULT_FILES = ["stagemerge.yaml", "stagemerge.yml"];

type Path = PropertyKey[];

/** Reads `file`, or else the working folder's `stagemerge.yaml` if there is one. */
export async function loadSettings(file = DEFAULT_FILES.find((name) => existsSync(name))): Promise<Settings> {
  if (file === undefined) return checkSettings({});
  const text = await readSettingsFile(file, file, "Check the path, and that the file is saved as UTF-8.");
  const lineCounter = new LineCounter();
  // The parser does not take a lone CR for the end of a line, and would read a file as its first comment.
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), { lineCounter, prettyErrors: false, merge: true });
  const placeAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const placeOf = (path: Path): string => {
    const offset = (document.getIn(path, true) as { range?: number[] } | undefined)?.range?.[0];
    if (offset !== undefined) return placeAt(offset);
    return path.length > 0 ? placeOf(path.slice(0, -1)) : file;
  };

  const [syntaxError] = document.errors;
  if (syntaxError) throw notYaml(placeAt(syntaxError.pos[0]), syntaxError);
  let written: unknown;
  try {
    written = document.toJS();
  } catch (error) {
    throw notYaml(file, error);
  }
  return checkSettings(expand(written, [], placeOf) ?? {}, dirname(resolve(file)), placeOf);
}

export async function checkSettings(
  written: unknown,
  folder = process.cwd(),
  placeOf = (_: Path): string => "Settings",
): Promise<Settings> {
  const result = settingsSchema.safeParse(written);
  if (result.success) {
    const settings = { ...result.data, folder, notices: [] };
    if (settings.source.database) settings.source.database = withDatabasePaths(settings.source.database, folder);
    if (settings.replicat === undefined) return settings;
    return (await import("./replicat/apply-replicat.js")).applyReplicat(settings, written);
  }
  const problems = result.error.issues.map((issue) => describeIssue(issue, placeOf));
  const isAboutTypes = result.error.issues.some(({ path }) => path.includes("types"));
  const quoting = isAboutTypes ? ' Inside { } or [ ], quote a value that has a comma: "decimal(12,2)".' : "";
  throw new StagemergeError("config", problems.join("\n"), {
    fix: `docs/reference/settings.md lists the settings.${quoting}`,
  });
}

function describeIssue(issue: z.core.$ZodIssue, placeOf: (path: Path) => string): string {
  if (issue.code !== "unrecognized_keys")
    return `${placeOf(issue.path)}: ${issue.path.join(".") || "the file"}: ${issue.message}`;
  const paths = issue.keys.map((key) => [...issue.path, key]);
  return paths.map((path) => `${placeOf(path)}: unknown setting ${path.join(".")}`).join("\n");
}

function notYaml(place: string, cause: unknown): StagemergeError {
  return new StagemergeError("config", `${place}: not valid YAML: ${messageOf(cause)}`, {
    fix: 'Indent with spaces, and put quotes around values that start with * or hold ${…}, as in source: "*.*".',
    cause,
  });
}

/** Fills in `${VAR}` after parsing, so that a variable's value stays text, and drops settings that were left empty. */
function expand(value: unknown, path: Path, placeOf: (path: Path) => string): unknown {
  if (typeof value === "string") {
    return value.replace(/\$\{(\w+)\}/g, (_, name: string) => {
      const variable = process.env[name];
      if (variable !== undefined) return variable;
      throw new StagemergeError("config", `${placeOf(path)}: the environment variable ${name} is not set`, {
        fix: "Set it, or write the value in the file.",
      });
    });
  }
  if (Array.isArray(value)) return value.map((item, index) => expand(item, [...path, index], placeOf));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, member]) => [key, expand(member, [...path, key], placeOf)]);
  return Object.fromEntries(entries.map(([key, member]) => [key, member ?? undefined]));
}
