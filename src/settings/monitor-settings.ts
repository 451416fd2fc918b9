import { z } from "zod";
import type { TableName } from "../model/table-name.js";
import { duration, listOf, text } from "./fields.js";

const PORT = "expected a port from 0 to 65535, or off";
const TABLE = "expected catalog.schema.table, or off";

const off = z.literal(["off", false]).transform(() => "off" as const);

/** A port may be text, because a `${VAR}` always gives text. */
const port = z
  .union([z.int(), z.string().regex(/^\d+$/, PORT).transform(Number)])
  .refine((number) => number >= 0 && number <= 65535, PORT);

const table = z
  .string()
  .regex(/^\w+\.\w+\.\w+$/, TABLE)
  .transform((name) => name.toLowerCase() as TableName);

export const tableOrOff = z.union([off, table], TABLE);

export const monitorSettings = z
  .strictObject({
    host: text.default("127.0.0.1"),
    port: z.union([off, port], PORT).optional(),
    allowedHosts: listOf(
      z
        .string()
        .regex(/^[\w.-]+$/, "expected a host name, without scheme or port")
        .toLowerCase(),
    ).default([]),
    refresh: duration.refine((millis) => millis >= 100 && millis <= 3_600_000, "expected 100ms to 1h").prefault("1m"),
    maxSilence: duration.refine((millis) => millis >= 1000, "expected 1s or more").optional(),
    freshness: tableOrOff.optional(),
  })
  .prefault({});

export type MonitorSettings = z.output<typeof monitorSettings>;
