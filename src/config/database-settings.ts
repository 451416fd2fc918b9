import { z } from "zod";
import { count, text } from "./fields.js";

export const databaseSettings = z.strictObject({
  url: z
    .string()
    .regex(
      /^(postgres(ql)?|oracle(\+tcps)?):\/\/./,
      "expected postgresql://USER@HOST:5432/DATABASE or oracle://USER@HOST:1521/SERVICE",
    ),
  /** Spares a password the percent-encoding that it needs in a URL. */
  password: text.optional(),
  initialLoad: z.boolean().default(true),
  chunkRows: count.default(50_000),
  concurrency: count.default(4),
});

export type DatabaseSettings = z.output<typeof databaseSettings>;
