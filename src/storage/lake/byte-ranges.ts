/** The bytes from `start` up to, but not including, `end`. */
export interface ByteRange {
  start: number;
  end: number;
}

/** Sorts ranges, and joins those that overlap or lie at most `gap` bytes apart. */
export function joined(ranges: ByteRange[], gap = 0): ByteRange[] {
  const result: ByteRange[] = [];
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start <= last.end + gap) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}

/** The parts of `wanted` that are outside `present`, which must be `joined`. */
export function without(wanted: ByteRange, present: ByteRange[]): ByteRange[] {
  const missing: ByteRange[] = [];
  let { start } = wanted;
  for (const range of present) {
    if (range.start >= wanted.end) break;
    if (range.start > start) missing.push({ start, end: range.start });
    start = Math.max(start, range.end);
  }
  return start < wanted.end ? [...missing, { start, end: wanted.end }] : missing;
}

export function inPiecesOf(most: number, { start, end }: ByteRange): ByteRange[] {
  return Array.from({ length: Math.ceil((end - start) / most) }, (_, index) => ({
    start: start + index * most,
    end: Math.min(start + (index + 1) * most, end),
  }));
}
