import { Command } from "commander";
import type { Stagemerge } from "../app/stagemerge.js";
import { terminal } from "./terminal.js";

/** A commander command, with the two things that nearly all of ours have. */
export class CliCommand extends Command {
  /** Shows these command lines under the options in `--help`. */
  examples(...lines: string[]): this {
    return this.addHelpText("after", `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`);
  }

  /** Sets the action. It gets the stage that `--config` names, followed by the command's arguments and its options. */
  withStagemerge<Args extends unknown[]>(work: (stagemerge: Stagemerge, ...args: Args) => Promise<void>): this {
    return this.action(async (...args) => {
      // Loaded here, so that --help answers at once.
      const { Stagemerge } = await import("../app/stagemerge.js");
      const { config } = this.optsWithGlobals<{ config?: string }>();
      const stagemerge = await Stagemerge.open({ config, listen: (event) => terminal.listen(event) });
      try {
        await work(stagemerge, ...(args as Args));
      } finally {
        terminal.clear();
        await stagemerge.close();
      }
    });
  }
}
