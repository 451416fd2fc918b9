// Bytes that a table holds as text, as `binary.handling.mode` sends them, and PostgreSQL's bit strings.
import { asRead, type Hints, type Spelling, type Spellings, spelling } from "./spelling.js";

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

const MODES = {
  base64: { ...asRead(BASE64), type: "binary" },
  "base64-url-safe": {
    ...spelling(/^[\w-]*={0,2}$/, (text) => text.replaceAll("+", "-").replaceAll("/", "_"), "binary"),
    read: (cell) => Buffer.from(cell, "base64url").toString("base64"),
  },
  hex: {
    spell: (text) => Buffer.from(text, "base64").toString("hex"),
    fits: (cell) => cell.length % 2 === 0 && /^[\da-f]*$/.test(cell),
    read: (cell) => Buffer.from(cell, "hex").toString("base64"),
  },
} satisfies Record<string, Spelling>;

/** The mode that a column's type stands for: only hex needs `string` declared, and only the default has no type yet. */
const PRESUMED: Partial<Record<Hints["typedBy"], keyof typeof MODES>> = { settings: "hex", nothing: "base64" };

/** Hex is valid Base64 of other bytes, so the form of a cell alone never decides. */
export function bytesSpellings({ binaryHandlingMode, typedBy }: Hints): Spellings {
  const name = binaryHandlingMode ?? PRESUMED[typedBy];
  const presumed: Spelling[] = name ? [{ ...MODES[name], isNamed: binaryHandlingMode !== undefined }] : [];
  const others = Object.values<Spelling>(MODES).filter((mode) => !name || mode !== MODES[name]);
  return { all: [...presumed, ...others.map((mode): Spelling => ({ ...mode, needs: "agreement" }))] };
}

const BITS = asRead(/^[01]*$/);

export const ONE_BIT: Spellings = { all: [spelling(/^(true|false)$/, (text) => text === "1", "boolean"), BITS] };

/** The number's bytes, with the lowest first. Leading zero bits are not sent. */
export const MANY_BITS: Spellings = { all: [spelling(BASE64, bitsAsBytes, "binary"), BITS] };

function bitsAsBytes(bits: string): string {
  const hex = BigInt(`0b0${bits}`).toString(16).replace(/^0$/, "");
  return Buffer.from(hex.length % 2 ? `0${hex}` : hex, "hex")
    .reverse()
    .toString("base64");
}
