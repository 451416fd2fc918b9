/** A JSON number whose text a JavaScript number would not print back: `10.50`, `1E+60`, `9007199254740993`. */
export class ExactNumber {
  constructor(readonly text: string) {}
}

/** JSON in which no number has lost a digit. A plain `number` prints as the source wrote it. */
export type Value = null | boolean | number | string | ExactNumber | Value[] | ValueObject;

/** A JSON object. Read it with `Object.hasOwn` or by iterating: a column may be called `__proto__` or `constructor`. */
export interface ValueObject {
  [name: string]: Value;
}

export function isValueObject(value: Value | undefined): value is ValueObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** The text of a number of either kind, or undefined for any other value. */
export function numberText(value: Value | undefined): string | undefined {
  if (typeof value === "number") return String(value);
  return value instanceof ExactNumber ? value.text : undefined;
}

/** Reads a metadata field that may be a string or a number. An empty string counts as missing. */
export function textOf(value: Value | undefined): string | undefined {
  return typeof value === "string" ? value || undefined : numberText(value);
}
