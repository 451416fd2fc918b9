import type { TextSlice } from "./text-slice.js";

const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;
const CANONICAL = /^(?:0|-?[1-9]\d*|-?(?:0|[1-9]\d*)\.\d*[1-9])$/;

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

/** This is past the range of a double, and makes `1E+999999999` be refused instead of written out. */
const MAX_EXPONENT = 400;

/** A number's text in the canonical form of a `Cell`, or undefined if it is no number. */
export function plainDecimal(text: string): string | undefined {
  if (CANONICAL.test(text)) return text;
  const [, sign, whole = "", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  if (whole === "" && fraction === "") return undefined;
  if (Math.abs(Number(exponent)) > MAX_EXPONENT) return undefined;
  return placePoint(sign === "-", whole + fraction, fraction.length - Number(exponent));
}

export function fromUnscaled(unscaled: bigint, scale: number): string {
  return placePoint(unscaled < 0n, String(unscaled < 0n ? -unscaled : unscaled), scale);
}

/** Formats a decimal with all the digits of its scale, as the source would print it: `1.50`. */
export function withScale(unscaled: bigint, scale: number): string {
  if (scale <= 0) return fromUnscaled(unscaled, scale);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** Multiplies a canonical decimal by 10^`scale`. `plain` must have at most `scale` fraction digits. */
export function toUnscaled(plain: string, scale: number): bigint {
  const point = plain.indexOf(".");
  if (point < 0) return BigInt(plain + "0".repeat(scale));
  return BigInt(plain.slice(0, point) + plain.slice(point + 1).padEnd(scale, "0"));
}

/** Like `toUnscaled`, but returns a `number`, which is far quicker. Undefined if the result is not a safe integer. */
export function smallUnscaled({ bytes, start, end }: TextSlice, scale: number): number | undefined {
  const isNegative = bytes[start] === MINUS;
  let unscaled = 0;
  let zeros = scale;
  for (let at = isNegative ? start + 1 : start; at < end; at++) {
    const code = bytes[at] as number;
    if (code === POINT) zeros -= end - at - 1;
    else unscaled = unscaled * 10 + (code - ZERO);
  }
  for (; zeros > 0; zeros--) unscaled *= 10;
  return unscaled > Number.MAX_SAFE_INTEGER ? undefined : isNegative ? -unscaled : unscaled;
}

/** How many digits a canonical decimal needs before and after the point. */
export function digitsOf(plain: string): { whole: number; fraction: number } {
  const start = plain.startsWith("-") ? 1 : 0;
  const point = plain.indexOf(".");
  const whole = plain[start] === "0" ? 0 : (point < 0 ? plain.length : point) - start;
  return { whole, fraction: point < 0 ? 0 : plain.length - point - 1 };
}

/** Reads a big-endian two's-complement integer, the form of an unscaled decimal in Avro and Kafka Connect. */
export function fromTwosComplement(bytes: Buffer): bigint {
  if (bytes.length > 0 && bytes.length <= 6) return BigInt(bytes.readIntBE(0, bytes.length));
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString("hex")}`));
}

export function toTwosComplement(value: bigint, length: number): Buffer {
  const hex = BigInt.asUintN(length * 8, value).toString(16);
  return Buffer.from(hex.padStart(length * 2, "0"), "hex");
}

/** The shortest text that reads back as this 32-bit float. */
export function floatText(float: number): string {
  for (let digits = 1; digits < 9; digits++) {
    const short = Number(float.toPrecision(digits));
    if (Math.fround(short) === float) return String(short);
  }
  return String(Number(float.toPrecision(9)));
}

export function placePoint(negative: boolean, digits: string, scale: number): string {
  const padded = scale < 0 ? digits + "0".repeat(-scale) : digits.padStart(scale, "0");
  const point = padded.length - Math.max(scale, 0);
  let start = 0;
  let end = padded.length;
  while (start < point && padded[start] === "0") start++;
  while (end > point && padded[end - 1] === "0") end--;
  const magnitude = (padded.slice(start, point) || "0") + (end > point ? `.${padded.slice(point, end)}` : "");
  return negative && magnitude !== "0" ? `-${magnitude}` : magnitude;
}
