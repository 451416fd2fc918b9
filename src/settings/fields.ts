import bytes from "bytes";
import ms, { type StringValue } from "ms";
import { z } from "zod";

/** A string that `parse` turns into a value, or into undefined if it is not what was `expected`. */
export function parsed<T>(expected: string, parse: (text: string) => T | undefined): z.ZodType<T, string> {
  return z.string({ error: `expected ${expected}` }).transform((text, context) => {
    const value = parse(text.trim());
    if (value === undefined) context.addIssue(`"${text}" is not ${expected}`);
    return value as T;
  });
}

/** A duration, parsed to milliseconds. A bare number is refused: it could be in any unit. */
export const duration = parsed("a duration such as 500ms, 30s, 3m, 1h or 7d", (text) =>
  /^[\d.]+ ?[a-z]+$/i.test(text) ? ms(text as StringValue) : undefined,
);

/** A size, parsed to bytes. */
export const size = parsed("a size such as 512KB or 64MB", (text) =>
  /^[\d.]+ ?[kmg]?b$/i.test(text) ? bytes(text) || undefined : undefined,
);

export const count = z.coerce.number().int().positive();

/** One of these words, in any letter case. */
export function word<const Words extends readonly [string, ...string[]]>(
  ...words: Words
): z.ZodType<Words[number], Words[number]> {
  const lowered = (value: unknown): unknown => (typeof value === "string" ? value.toLowerCase() : value);
  return z.preprocess(lowered, z.enum(words)) as unknown as z.ZodType<Words[number], Words[number]>;
}

/** A list, which may be written without brackets when it has one item. */
export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodType<z.output<Item>[], z.input<Item> | z.input<Item>[]> {
  const listed = (value: unknown): unknown => (Array.isArray(value) ? value : [value]);
  return z.preprocess(listed, z.array(item)) as unknown as z.ZodType<z.output<Item>[], z.input<Item> | z.input<Item>[]>;
}

export const text = z.string().min(1);

export const tablePattern = z
  .string()
  .regex(/^[^.]+(\.[^.]+){1,2}$/, "expected SCHEMA.TABLE or CONTAINER.SCHEMA.TABLE");

/** The paths of PEM files: the authority to trust, and a client's certificate with its key. */
export const tlsFiles = z
  .strictObject({ ca: text.optional(), cert: text.optional(), key: text.optional() })
  .refine(({ cert, key }) => !cert === !key, "expected both cert and key, or neither");
