// Makes cells of numbers that lie in memory as Parquet and DuckDB both keep them, with no object on the way.

import { placePoint } from "../model/values/decimal.js";

const WORD = 2 ** 32;

/** Reads a little-endian 64-bit integer. It is a `number` where that is exact. */
export function longAt(view: DataView, at: number): number | bigint {
  const small = view.getInt32(at + 4, true) * WORD + view.getUint32(at, true);
  return Number.isSafeInteger(small) ? small : view.getBigInt64(at, true);
}

/** Undefined if `unscaled` is too large to be exact. */
export function smallDecimal(unscaled: number, scale: number): string | undefined {
  return Number.isSafeInteger(unscaled) ? placePoint(unscaled < 0, String(Math.abs(unscaled)), scale) : undefined;
}

/** Neighbouring rows often have the same time. */
export function reusingLast<Value, Result>(convert: (value: Value) => Result): (value: Value) => Result {
  let last: Value | undefined;
  let result: Result;
  return (value) => {
    if (value !== last) result = convert(value);
    last = value;
    return result;
  };
}
