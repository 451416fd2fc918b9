import { z } from "zod";
import { count, duration, parsed, text } from "./fields.js";

const streamUrl = z
  .url({ protocol: /^wss?$/, error: "expected wss://HOST:PORT/services/v2/stream/NAME", abort: true })
  .refine((url) => !new URL(url).searchParams.has("begin"), "leave out ?begin=, and give the start in replayFrom")
  .refine((url) => !new URL(url).username, "leave out user:password@, and give them in user and password");

// `now` would mean another moment at each reconnection.
const start = parsed("a time such as 2026-03-01T09:00:00Z, a position, or earliest", (value) =>
  /^(now)?$/i.test(value) ? undefined : value,
);

export const dataStreamSettings = z
  .strictObject({
    url: streamUrl.optional(),
    host: z
      .string()
      .regex(/^([\w.-]+|\[[\da-f:]+\])$/i, "expected a host name or address alone; a whole URL goes in url")
      .optional(),
    port: count.max(65_535).optional(),
    stream: text.optional(),
    user: text.optional(),
    password: z.string({ error: "expected text: put it in quotes" }).optional(),
    ca: text.optional(),
    timeout: duration.prefault("1m"),
    replayFrom: start.optional(),
    acceptCutLobs: z.boolean().default(false),
  })
  .refine(
    ({ url, host, port, stream }) => (url ? (host ?? port ?? stream) === undefined : host && stream),
    "give either url, or host, port and stream",
  )
  .refine(({ user, password }) => (user === undefined) === (password === undefined), "give both user and password");

export type DataStreamSettings = z.output<typeof dataStreamSettings>;
