// Reads the usual spellings of dates and times straight from bytes. `parseTimestamp` reads all the others.

import { daysOf } from "./calendar.js";
import type { TextSlice } from "./text-slice.js";

const [SPACE, DASH, POINT, ZERO, COLON, LETTER_T, LETTER_Z] = [0x20, 0x2d, 0x2e, 0x30, 0x3a, 0x54, 0x5a];
const DATE_LENGTH = "2026-03-01".length;
const TIME_LENGTH = "2026-03-01 09:15:02".length;

/** Beyond about this many days from 1970, a `number` would round the microseconds. */
const MOST_DAYS = 104_000;

/** The days since 1970 of `2026-03-01`. Undefined for any other spelling, and for a day that does not exist. */
export function daysIn({ bytes, start, end }: TextSlice): number | undefined {
  return end - start === DATE_LENGTH ? daysAt(bytes, start) : undefined;
}

/**
 * The microseconds since 1970 of `2026-03-01T09:15:02.5Z`, which may also have a space or a colon for its T. With
 * `needsZone` false, a time without the Z is in UTC too. Undefined for anything else, or where the result would round.
 */
export function microsIn({ bytes, start, end }: TextSlice, needsZone: boolean): number | undefined {
  const hasZone = bytes[end - 1] === LETTER_Z;
  const clockEnd = start + TIME_LENGTH;
  const fractionEnd = hasZone ? end - 1 : end;
  if (fractionEnd < clockEnd || (needsZone && !hasZone)) return undefined;
  const between = bytes[start + 10];
  if (between !== SPACE && between !== LETTER_T && between !== COLON) return undefined;
  if (bytes[start + 13] !== COLON || bytes[start + 16] !== COLON) return undefined;
  const days = daysAt(bytes, start);
  const hour = pairAt(bytes, start + 11);
  const minute = pairAt(bytes, start + 14);
  const second = pairAt(bytes, start + 17);
  if (days === undefined || Math.abs(days) > MOST_DAYS || hour > 23 || minute > 59 || second > 59) return undefined;
  const fraction = fractionEnd === clockEnd ? 0 : fractionAt(bytes, clockEnd, fractionEnd);
  return fraction === undefined ? undefined : (((days * 24 + hour) * 60 + minute) * 60 + second) * 1e6 + fraction;
}

/** Reads a point and its digits as microseconds. Any digit after the sixth must be 0. */
function fractionAt(bytes: Buffer, point: number, end: number): number | undefined {
  if (bytes[point] !== POINT || end === point + 1) return undefined;
  let micros = 0;
  for (let at = point + 1; at < end; at++) {
    const digit = (bytes[at] as number) - ZERO;
    if (digit < 0 || digit > (at - point > 6 ? 0 : 9)) return undefined;
    if (at - point <= 6) micros = micros * 10 + digit;
  }
  for (let digits = end - point - 1; digits < 6; digits++) micros *= 10;
  return micros;
}

function daysAt(bytes: Buffer, start: number): number | undefined {
  if (bytes[start + 4] !== DASH || bytes[start + 7] !== DASH) return undefined;
  const year = pairAt(bytes, start) * 100 + pairAt(bytes, start + 2);
  return year < 1 || year > 9999 ? undefined : daysOf(year, pairAt(bytes, start + 5), pairAt(bytes, start + 8));
}

/** The number that two digits make. Other bytes give one that is too large for any part of a time. */
function pairAt(bytes: Buffer, at: number): number {
  const tens = (bytes[at] as number) - ZERO;
  const ones = (bytes[at + 1] as number) - ZERO;
  return tens < 0 || tens > 9 || ones < 0 || ones > 9 ? 10_000 : tens * 10 + ones;
}
