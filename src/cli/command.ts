import type { Command } from "commander";
import type { Stagemerge } from "../app/stagemerge.js";
import { terminal } from "./terminal.js";

/** Opens the stage that a command's `--config` names, for the length of `work`. */
export async function withStagemerge(command: Command, work: (stagemerge: Stagemerge) => Promise<void>): Promise<void> {
  // Loaded here, so that --help answers at once.
  const { Stagemerge } = await import("../app/stagemerge.js");
  const { config } = command.optsWithGlobals<{ config?: string }>();
  const stagemerge = await Stagemerge.open({ config, listen: (event) => terminal.listen(event) });
  try {
    await work(stagemerge);
  } finally {
    terminal.clear();
    await stagemerge.close();
  }
}

/** The text under a command's options in `--help`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
