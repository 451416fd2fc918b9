// Makes cells of numbers that lie in memory as Parquet and DuckDB both keep them, with no object on the way.

const WORD = 2 ** 32;

/** Reads a little-endian 64-bit integer. It is a `number` where that is exact. */
export function longAt(view: DataView, at: number): number | bigint {
  const small = view.getInt32(at + 4, true) * WORD + view.getUint32(at, true);
  return Number.isSafeInteger(small) ? small : view.getBigInt64(at, true);
}

/** Up to 15 digits survive a double, which JavaScript prints without an exponent from 1e-6 on. Undefined beyond that. */
export function smallDecimal(unscaled: number, scale: number): string | undefined {
  if (Math.abs(unscaled) >= 1e15) return undefined;
  const value = unscaled / 10 ** scale;
  return scale <= 22 && (value === 0 || Math.abs(value) >= 1e-6) ? String(value) : undefined;
}

/** Neighbouring rows often have the same time. */
export function reusingLast<Value>(format: (value: Value) => string): (value: Value) => string {
  let last: Value | undefined;
  let text = "";
  return (value) => {
    if (value !== last) text = format(value);
    last = value;
    return text;
  };
}
