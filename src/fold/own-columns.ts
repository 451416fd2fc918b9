import type { Mode } from "../config/settings.js";
import type { ColumnType } from "../core/column.js";

const EVERY_MODE = {
  _cdc_op: "string",
  _cdc_position: "string",
  _cdc_time: "timestamp",
  _cdc_merged_at: "timestamp",
} as const;

/** The columns that stagemerge adds to a table. */
export const OWN_COLUMNS = {
  mirror: EVERY_MODE,
  "soft-delete": { ...EVERY_MODE, _cdc_deleted: "boolean" },
  history: { ...EVERY_MODE, _cdc_valid_from: "timestamp", _cdc_valid_to: "timestamp", _cdc_change_id: "string" },
  append: { optype: "string", scn: "string", rsn: "string", ...EVERY_MODE, _cdc_change_id: "string" },
} as const satisfies Record<Mode, Record<string, ColumnType>>;

export type OwnName = { [M in Mode]: keyof (typeof OWN_COLUMNS)[M] }[Mode];
