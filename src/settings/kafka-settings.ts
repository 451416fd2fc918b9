import { z } from "zod";
import { parseTimestamp } from "../model/values/time.js";
import { listOf, parsed, text, tlsFiles, word } from "./fields.js";

/** A list, or one text with commas as in Kafka's own `bootstrap.servers`. */
function commaList<Item extends z.ZodType<unknown, string>>(
  item: Item,
): z.ZodType<z.output<Item>[], string | string[]> {
  return listOf(text)
    .transform((texts) => texts.flatMap((one) => one.split(",").map((part) => part.trim())))
    .pipe(z.array(item).min(1) as z.ZodType<z.output<Item>[], string[]>);
}

// The text is not quoted in the message: a URL pasted here may hold a password.
const broker = z
  .string()
  .regex(/^([\w.-]+|\[[\da-f:]+\]):([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d)$/i, "expected HOST:PORT")
  .transform((address) => {
    const colon = address.lastIndexOf(":");
    return { host: address.slice(0, colon).replace(/[[\]]/g, ""), port: Number(address.slice(colon + 1)) };
  });

const topic = z.string().regex(/^[\w.*-]+$/, "expected a topic's name, in which * stands for any characters");

// As for a broker, the text is not quoted in a message.
const registryUrl = z
  .url({ protocol: /^https?$/, error: "expected https://HOST:PORT", abort: true })
  .refine((url) => !new URL(url).username, "leave out user:password@, and give them in username and password")
  .refine((url) => !/[?#]/.test(url), "expected a URL without ? or #")
  .transform((url) => url.replace(/\/+$/, ""));

const registrySettings = z
  .strictObject({
    url: commaList(registryUrl),
    username: text.optional(),
    password: z.string({ error: "expected text: put it in quotes" }).optional(),
    tls: tlsFiles.optional(),
  })
  .refine(({ username, password }) => !username === !password, "give both username and password");

export const kafkaSettings = z.strictObject({
  brokers: commaList(broker),
  topics: commaList(topic),
  group: text.default("stagemerge"),
  tls: z.union([z.boolean(), tlsFiles], "expected true, false, or the files ca, cert and key").optional(),
  sasl: z
    .strictObject({
      mechanism: word("plain", "scram-sha-256", "scram-sha-512").default("plain"),
      username: text,
      password: text,
    })
    .optional(),
  replayFrom: parsed("a time such as 2026-03-01T09:00:00Z", (time) => parseTimestamp(time, "UTC") && time).optional(),
  schemaRegistry: registrySettings.optional(),
  schemaTopic: topic.optional(),
  schemaFolder: listOf(text).optional(),
  discardUnknownSchemas: z.boolean().optional(),
});

export type KafkaSettings = z.output<typeof kafkaSettings>;
export type RegistrySettings = z.output<typeof registrySettings>;

export function readsAvro({ schemaRegistry, schemaTopic, schemaFolder }: KafkaSettings): boolean {
  return (schemaRegistry ?? schemaTopic ?? schemaFolder) !== undefined;
}
