import { z } from "zod";
import { duration } from "../fields.js";

/** The settings that only a copy in PostgreSQL takes. Each must be optional, without a default. */
export const postgresqlCopyFields = {
  /** How long one statement may take. An hour unless it is set. */
  statementTimeout: duration.refine((millis) => millis > 0, "expected a duration above zero").optional(),
  /** What stands for each NUL character in a text, which PostgreSQL cannot store. Without it, such a text stops the copy. */
  replaceNul: z
    .string()
    .refine((text) => !text.includes("\0"), "expected a text without a NUL character")
    .optional(),
};
