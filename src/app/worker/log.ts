import { destination, type Logger, pino } from "pino";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { PipelineEvent } from "../../model/events.js";
import type { Settings } from "../../settings/settings.js";

/** The worker's log: JSON lines on standard error, written at once so that an exit loses none. */
export function openLog({ log }: Settings): Logger {
  const formatters = { level: (level: string) => ({ level }) };
  return pino(
    { level: log.level, formatters, timestamp: pino.stdTimeFunctions.isoTime },
    destination({ fd: 2, sync: true }),
  );
}

export function logEvent(log: Logger, event: PipelineEvent): void {
  if (event.type === "notice") log.info({ event: "notice" }, event.message);
  else if (event.type === "held" || event.type === "copy-failed")
    log.error({ event: event.type, table: event.table, fix: event.error.fix }, event.error.message);
  else if (event.type === "retrying") log.warn({ event: "retrying", fix: event.error.fix }, event.error.message);
  else {
    const { type, ...fields } = event;
    log.info({ event: type, ...fields }, type);
  }
}

/** An error's `cause` is never logged: a client library may keep a password in it. */
export function logFailure(log: Logger, error: unknown): void {
  const details =
    error instanceof StagemergeError ? { kind: error.kind, fix: error.fix } : { stack: (error as Error)?.stack };
  log.fatal({ event: "failed", ...details }, messageOf(error));
}
