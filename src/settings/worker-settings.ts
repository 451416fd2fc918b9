import { z } from "zod";
import { StagemergeError } from "../model/errors.js";
import { count, duration, text, word } from "./fields.js";

/** The message does not quote the URL, which may hold a password. */
const redisUrl = z.url({
  protocol: /^rediss?$/,
  error: "expected redis://[USER:PASSWORD@]HOST[:PORT][/DB] or rediss://…, with special characters percent-encoded",
});

const lockDuration = duration.refine((millis) => millis >= 1000, "expected at least 1s").prefault("30s");

export const queueSettings = z.strictObject({ url: redisUrl, lockDuration });

const folder = z.strictObject({ url: text, cutOffAfter: duration.prefault("5m") });

export const folderSettings = z.preprocess(
  (written: string | z.input<typeof folder>) => (typeof written === "string" ? { url: written } : written),
  folder,
);

export const queueSourceSettings = z.strictObject({
  name: z.string().regex(/^[^:]+$/, "expected a queue name, which has no colon"),
  url: redisUrl.optional(),
  files: text.optional(),
  lockDuration,
});

export const logSettings = z.strictObject({ level: word("info", "warn", "error").default("info") }).prefault({});

/** Parses the command line's limits for a bounded run. */
export function parseLimits(maxEvents?: string, maxDuration?: string): { maxEvents?: number; maxDuration?: number } {
  const parse = (
    option: string,
    field: z.ZodType<number>,
    typed: string | undefined,
    fix: string,
  ): number | undefined => {
    const { success, data } = field.optional().safeParse(typed);
    if (!success) throw new StagemergeError("config", `${option} cannot be "${typed}"`, { fix });
    return data;
  };
  return {
    maxEvents: parse("--max-events", count, maxEvents, "Give a whole number above 0."),
    maxDuration: parse("--max-duration", duration, maxDuration, "Give a duration with its unit, such as 30s or 10m."),
  };
}
