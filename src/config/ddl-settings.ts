import { z } from "zod";
import { listOf, tablePattern, text, word } from "./fields.js";

const ddlAction = word("apply", "report", "abort", "stop", "ignore");

const ddlRule = z.strictObject({
  operation: listOf(text).optional(),
  objectType: listOf(text).optional(),
  object: tablePattern.optional(),
  target: tablePattern.optional(),
  action: ddlAction,
});

/** One action for all DDL, or rules. */
export const ddlSettings = z
  .preprocess(
    (value: z.input<typeof ddlAction> | z.input<typeof ddlRule>[]) =>
      typeof value === "string" ? { action: value } : value,
    listOf(ddlRule),
  )
  .default([]);

/** `origin` says where a rule comes from, if not from the `ddl` setting. */
export type DdlRule = z.output<typeof ddlRule> & { origin?: string };
export type DdlAction = DdlRule["action"];
