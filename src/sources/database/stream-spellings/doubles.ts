import { exactNumber } from "../../../model/values/exact-json.js";
import type { Value } from "../../../model/values/value.js";
import { type Spelling, spelling } from "./spelling.js";

export const NUMBER = /^(-?\d[\d.eE+-]*|NaN|-?Infinity)$/;

export const DOUBLES: Spelling = spelling(NUMBER, (text) => javaNumber(Number(text)), "double");

/** A float or a double as Java writes it in JSON, such as `1.0` or `1.0E-4`. One that is not finite is a string. */
export function javaNumber(number: number): Value {
  if (!Number.isFinite(number)) return String(number);
  if (number === 0) return exactNumber(Object.is(number, -0) ? "-0.0" : "0.0");
  const isPlain = Math.abs(number) >= 1e-3 && Math.abs(number) < 1e7;
  const [digits = "", exponent] = (isPlain ? String(number) : number.toExponential()).split(/e\+?/);
  return exactNumber(`${digits.includes(".") ? digits : `${digits}.0`}${exponent ? `E${exponent}` : ""}`);
}
