import type { Zone } from "luxon";
import { MILLIS_PER_DAY, offsetAt } from "../../model/values/zones.js";
import type { ZoneShift } from "./exact-casts.js";

/** The years 1 to 9999, in milliseconds since 1970. */
const [EARLIEST, END] = [Date.parse("0001-01-01"), Date.parse("+010000-01-01")];

/** From the local time `from` on, the clocks are `offset` ahead of UTC. Both are in milliseconds. */
interface Span {
  from: number;
  /** Undefined for times that no column holds, as those that the clocks skip. */
  offset: number | undefined;
}

/**
 * Spells a zone's offsets on these days as SQL. DuckDB's own zones would not do: their rules may be of another year,
 * and they take the later of two equal times.
 */
export function zoneShift(zone: Zone, days: number[]): ZoneShift {
  const spanAt = (from: number): Span => {
    const { offset, skipped } = offsetAt(from, zone);
    const isInYears = from - offset >= EARLIEST && from - offset < END;
    return { from, offset: skipped || !isInYears ? undefined : offset };
  };
  // Clocks change at whole seconds, which halving finds.
  const changesBetween = (early: Span, late: Span): Span[] => {
    if (early.offset === late.offset) return [];
    if (late.from - early.from === 1000) return [late];
    const middle = spanAt(early.from + Math.floor((late.from - early.from) / 2000) * 1000);
    return [...changesBetween(early, middle), ...changesBetween(middle, late)];
  };
  const spans = days
    .toSorted((a, b) => a - b)
    .flatMap((day) => {
      const start = spanAt(day * MILLIS_PER_DAY);
      return [start, ...changesBetween(start, spanAt((day + 1) * MILLIS_PER_DAY - 1000))];
    })
    .filter(({ offset }, at, all) => at === 0 || all[at - 1]?.offset !== offset);
  return (micros) => (spans.length === 0 ? micros : `(${micros} - ${offsetAmong(spans, micros)})`);
}

/** A binary search, since a column of birthdays has hundreds of spans. */
function offsetAmong(spans: Span[], micros: string): string {
  const half = spans.length >> 1;
  const { from, offset } = spans[half] as Span;
  if (half === 0) return offset === undefined ? "error('not proven')" : `${offset}000::BIGINT`;
  const [earlier, later] = [spans.slice(0, half), spans.slice(half)].map((part) => offsetAmong(part, micros));
  return `CASE WHEN ${micros} < ${from}000 THEN ${earlier} ELSE ${later} END`;
}
