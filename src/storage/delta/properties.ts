// The properties of Delta's own that the settings may give to a table of the embedded engine.
import { StagemergeError } from "../../model/errors.js";
import { CHANGE_FEED, COLUMN_MAPPING, DELETION_VECTORS } from "../../model/layout.js";
import type { Metadata } from "./actions.js";

export const FILE_RETENTION = "delta.deletedFileRetentionDuration";
export const LOG_RETENTION = "delta.logRetentionDuration";
export const CHECKPOINT_INTERVAL = "delta.checkpointInterval";

const UNIT_SECONDS = { second: 1, minute: 60, hour: 3600, day: 86_400, week: 604_800 };
const INTERVAL_PART = /(\d+) +(second|minute|hour|day|week)s?/gi;

const BOOLEAN = { form: /^(true|false)$/i, example: "true" };
const INTERVAL = { form: new RegExp(`^(interval +)?(${INTERVAL_PART.source} *)+$`, "i"), example: "interval 30 days" };

/** Spark could not open a table whose value has another form. The last three only guide Spark's own writes. */
const KNOWN: Record<string, { form: RegExp; example: string }> = {
  [CHANGE_FEED]: BOOLEAN,
  [DELETION_VECTORS]: BOOLEAN,
  [COLUMN_MAPPING]: { form: /^(none|name|id)$/, example: "name" },
  [FILE_RETENTION]: INTERVAL,
  [LOG_RETENTION]: INTERVAL,
  [CHECKPOINT_INTERVAL]: { form: /^[1-9]\d{0,8}$/, example: "20" },
  "delta.dataSkippingNumIndexedCols": { form: /^(-1|\d{1,9})$/, example: "32" },
  "delta.autoOptimize.autoCompact": BOOLEAN,
  "delta.autoOptimize.optimizeWrite": BOOLEAN,
};

export function assertSettable(name: string, value: string): void {
  if (!/^delta\./i.test(name)) return;
  const known = KNOWN[name];
  if (!known) {
    throw new StagemergeError("engine", `the embedded engine does not implement the property ${name}`, {
      fix: `Take it out of \`tableProperties\`, or use Spark for this table. The embedded engine knows ${Object.keys(KNOWN).join(", ")}.`,
    });
  }
  if (known.form.test(value)) return;
  throw new StagemergeError("engine", `the property ${name} cannot be "${value}"`, {
    fix: `Give it a value such as "${known.example}" in \`tableProperties\`.`,
  });
}

/** A retention in milliseconds; undefined if the table does not set it. */
export function retentionOf({ configuration }: Metadata, property: string): number | undefined {
  const parts = [...(configuration?.[property] ?? "").matchAll(INTERVAL_PART)];
  const seconds = parts.map(([, count, unit = ""]) => Number(count) * UNIT_SECONDS[unit.toLowerCase() as "day"]);
  return seconds.length > 0 ? 1000 * seconds.reduce((sum, part) => sum + part) : undefined;
}
