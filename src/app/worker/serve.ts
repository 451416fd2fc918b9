import type { Settings } from "../../settings/settings.js";
import { logEvent, logFailure, openLog } from "./log.js";
import { runWorker, type WorkerOptions } from "./run-worker.js";

/** Runs a worker with its log. False if it ended in failure. */
export async function serve(settings: Settings, options: Omit<WorkerOptions, "listen">): Promise<boolean> {
  const log = openLog(settings);
  const sources = Object.entries(settings.source).flatMap(([name, source]) => (source ? [name] : []));
  log.info({ event: "started", sources }, sources.length > 0 ? "started" : "started with no `source`: only merging");
  const errors = await runWorker(settings, { ...options, listen: (event) => logEvent(log, event) }).then(
    (result) => result.errors,
    (error: unknown) => [error],
  );
  for (const error of errors) logFailure(log, error);
  if (errors.length === 0) log.info({ event: "stopped" }, "stopped");
  return errors.length === 0;
}
