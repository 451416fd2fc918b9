import { hash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { Cell } from "../../model/column.js";
import { Spill } from "../../storage/files/spill.js";

const RANGES = 2 ** 16;
const PART_CHARACTERS = 16 * 2 ** 20;

/** Reads one side of a comparison: the same rows each time it is called, in any order. A row starts with its key. */
type Side = () => AsyncIterable<Cell[]>;

/** The rows that the two sides have for one key, unless each side has exactly one and they are equal. */
export interface Mismatch {
  key: Cell[];
  source: Cell[][];
  target: Cell[][];
}

export interface Comparison {
  sourceRows: number;
  targetRows: number;
  mismatches: AsyncIterable<Mismatch>;
}

interface Checksums {
  rows: number;
  sums: BigUint64Array;
  sizes: Float64Array;
}

/**
 * Compares two tables without keeping either in memory. Keys are divided into ranges of their hash, so that no collation
 * matters, and each range gets a checksum that does not depend on the order of its rows. Only if checksums differ are the
 * sides read again, and the rows of those ranges compared, a few ranges at a time.
 */
export async function compareRows(source: Side, target: Side, keyCount: number): Promise<Comparison> {
  const ofSource = await checksumsOf(source, keyCount);
  const ofTarget = await checksumsOf(target, keyCount);
  const parts = partsToCompare(ofSource, ofTarget);
  return {
    sourceRows: ofSource.rows,
    targetRows: ofTarget.rows,
    mismatches: mismatchesIn(parts, { source, target }, keyCount),
  };
}

async function checksumsOf(side: Side, keyCount: number): Promise<Checksums> {
  const checksums = { rows: 0, sums: new BigUint64Array(RANGES), sizes: new Float64Array(RANGES) };
  for await (const row of side()) {
    const range = rangeOf(row, keyCount);
    const line = JSON.stringify(row);
    checksums.sums[range] = (checksums.sums[range] as bigint) + hash("sha256", line, "buffer").readBigUInt64LE();
    checksums.sizes[range] = (checksums.sizes[range] as number) + estimatedBytes(line);
    checksums.rows++;
  }
  return checksums;
}

/** Gives each range that differs the number of a part that fits in memory. */
function partsToCompare(a: Checksums, b: Checksums): Map<number, number> {
  const parts = new Map<number, number>();
  let size = 0;
  for (let range = 0; range < RANGES; range++) {
    if (a.sums[range] === b.sums[range]) continue;
    parts.set(range, Math.floor(size / PART_CHARACTERS));
    size += (a.sizes[range] as number) + (b.sizes[range] as number);
  }
  return parts;
}

async function* mismatchesIn(
  parts: Map<number, number>,
  sides: Record<"source" | "target", Side>,
  keyCount: number,
): AsyncIterable<Mismatch> {
  if (parts.size === 0) return;
  const spill = new Spill<string>();
  try {
    for (const [name, side] of Object.entries(sides)) {
      for await (const row of side()) {
        const part = parts.get(rangeOf(row, keyCount));
        if (part !== undefined) await spill.add(part, JSON.stringify([name, row]));
      }
    }
    for (const part of new Set(parts.values())) yield* mismatchesAmong(await spill.read(part), keyCount);
  } finally {
    await spill.remove();
  }
}

function mismatchesAmong(lines: string[], keyCount: number): Mismatch[] {
  const byKey = new Map<string, Mismatch>();
  for (const line of lines) {
    const [side, row] = JSON.parse(line) as ["source" | "target", Cell[]];
    const key = row.slice(0, keyCount);
    const rows = byKey.get(JSON.stringify(key)) ?? { key, source: [], target: [] };
    byKey.set(JSON.stringify(key), rows);
    rows[side].push(row);
  }
  return [...byKey.values()].filter(({ source, target }) => JSON.stringify(source) !== JSON.stringify(target));
}

function rangeOf(row: Cell[], keyCount: number): number {
  return crc32(JSON.stringify(row.slice(0, keyCount))) % RANGES;
}

/** A short row takes far more memory than its text. */
function estimatedBytes(line: string): number {
  return line.length + 100;
}
