import { type ColumnType, decimalOf, isInteger, MAX_PRECISION } from "../column.js";

/** How many digits values have before and after the point. */
export interface Digits {
  whole: number;
  fraction: number;
}

const INTEGER_DIGITS: Partial<Record<ColumnType, number>> = { tinyint: 3, smallint: 5, int: 10, bigint: 19 };

export const WIDER_TYPES: Partial<Record<ColumnType, ColumnType>> = { float: "double", date: "timestamp" };

/** Each change of scale rewrites the table, so the scale grows in few, large steps. */
const SCALE_STEPS = [0, 10, 18, 28, 38];

/** The most digits that an exact number type holds; undefined for other types. */
export function capacityOf(type: ColumnType): Digits | undefined {
  const decimal = decimalOf(type);
  if (decimal) return { whole: decimal.precision - decimal.scale, fraction: decimal.scale };
  const whole = INTEGER_DIGITS[type];
  return whole === undefined ? undefined : { whole, fraction: 0 };
}

export function covers(outer: Digits, inner: Digits): boolean {
  return outer.whole >= inner.whole && outer.fraction >= inner.fraction;
}

export function widest(a: Digits, b: Digits): Digits {
  return { whole: Math.max(a.whole, b.whole), fraction: Math.max(a.fraction, b.fraction) };
}

/** The DECIMAL(38, s) for inferred numbers with these digits, if there is one. */
export function inferredDecimal({ whole, fraction }: Digits): ColumnType | undefined {
  if (whole + fraction > MAX_PRECISION) return undefined;
  const step = SCALE_STEPS.find((scale) => scale >= fraction) ?? MAX_PRECISION;
  return `decimal(${MAX_PRECISION},${Math.min(step, MAX_PRECISION - whole)})`;
}

/** Whether an engine can convert a column by itself, without loss. `held` says what the values need, if known. */
export function convertsExactly(from: ColumnType, to: ColumnType, held = capacityOf(from)): boolean {
  if (from === to || (from === "float" && to === "double")) return true;
  if (to === "string") return held !== undefined || from === "boolean";
  const capacity = capacityOf(to);
  if (!held || !capacity) return false;
  if (!isInteger(to)) return covers(capacity, held);
  // An integer type holds only some of the numbers with its most digits.
  return (
    held.fraction === 0 &&
    (held.whole < capacity.whole || (isInteger(from) && covers(capacity, capacityOf(from) as Digits)))
  );
}

/** The narrowest type of their own family that holds all values of both, if there is one. */
export function commonType(a: ColumnType, b: ColumnType): ColumnType | undefined {
  if (a === b) return a;
  const wider = WIDER_TYPES[a] === b ? b : WIDER_TYPES[b] === a ? a : undefined;
  if (wider) return wider;
  const [first, second] = [capacityOf(a), capacityOf(b)];
  if (!first || !second) return undefined;
  if (convertsExactly(b, a)) return a;
  if (convertsExactly(a, b)) return b;
  const { whole, fraction } = widest(first, second);
  return whole + fraction <= MAX_PRECISION ? `decimal(${whole + fraction},${fraction})` : undefined;
}
