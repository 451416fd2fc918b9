import type { Command } from "commander";
import { CliCommand } from "../command.js";

interface RunOptions {
  config?: string;
  maxEvents?: string;
  maxDuration?: string;
  untilCaughtUp?: boolean;
}

export const run = new CliCommand("run")
  .summary("stage and merge for as long as changes come")
  .description(
    "The worker: reads every source in the settings, merges what it stages, and logs JSON lines to standard error. " +
      "Any number may run with the same settings. SIGTERM or Ctrl-C stops it cleanly.",
  )
  .option("--until-caught-up", "exit once all that each source has now is merged")
  .option("--max-events <count>", "stop reading after this many changes, merge them and exit")
  .option("--max-duration <duration>", "stop reading after this long, such as 30s or 10m, merge and exit")
  .examples(
    "stagemerge run",
    "stagemerge run --until-caught-up",
    "stagemerge run --max-duration 10m --max-events 1000000",
  )
  .action(async (_: unknown, command: Command) => {
    const { config, maxEvents, maxDuration, untilCaughtUp } = command.optsWithGlobals<RunOptions>();
    const stop = new AbortController();
    for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => stop.abort());
    const [{ loadSettings }, { parseLimits }, { serve }] = await Promise.all([
      import("../../settings/load-settings.js"),
      import("../../settings/worker-settings.js"),
      import("../../app/worker/serve.js"),
    ]);
    const limits = parseLimits(maxEvents, maxDuration);
    const succeeded = await serve(await loadSettings(config), { ...limits, untilCaughtUp, signal: stop.signal });
    // A statement or a request that an outage has left hanging must not keep the process alive.
    process.exit(succeeded ? 0 : 1);
  });
