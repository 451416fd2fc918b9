import type { KeyColumn } from "../../model/engine.js";
import type { AddFile } from "./actions.js";
import { isNumeric } from "./statistics.js";

/** A key column under its physical name, with its type's name in Spark SQL. */
export interface TypedKey extends KeyColumn {
  type: string;
}

export type Bound = number | string;

interface Statistics {
  numRecords?: number;
  minValues?: Record<string, unknown>;
  maxValues?: Record<string, unknown>;
  nullCount?: Record<string, unknown>;
}

/** The relative error allowed in a bound. Bounds are compared as doubles, as which delta-rs also writes decimals. */
const NUMBER_SLACK = 1e-14;

/** Writers truncate times to the millisecond, and Spark drops the seconds of old zone offsets. */
const TIME_SLACK_MILLIS = 60_000;

/** Spark truncates a string after 32 UTF-16 units, even inside a character, and appends one that may be too low. */
const TRUSTED_PREFIX = /^.{0,31}/s;

const parsed = new WeakMap<AddFile, Statistics>();

export function statisticsOf(file: AddFile): Statistics {
  const statistics = parsed.get(file) ?? parseStatistics(file.stats);
  parsed.set(file, statistics);
  return statistics;
}

/** How many rows a file has that its deletion vector leaves. Undefined if it has no statistics. */
export function liveRowCount(file: AddFile): number | undefined {
  const { numRecords } = statisticsOf(file);
  return typeof numRecords === "number" ? numRecords - (file.deletionVector?.cardinality ?? 0) : undefined;
}

/** Whether a data file may hold any of the keys. False only if its statistics, whoever wrote them, rule that out. */
export function mayHold(file: AddFile, keys: TypedKey[]): boolean {
  const { minValues, maxValues, nullCount } = statisticsOf(file);
  return keys.every(({ name, type, hasNull, range }) => {
    if (!range || (hasNull && nullCount?.[name] !== 0)) return true;
    const [min, max] = [minValues?.[name], maxValues?.[name]];
    return compareBound(type, max, range.low) >= 0 && compareBound(type, min, range.high) <= 0;
  });
}

/**
 * Bounds that hold for all values of a file's column, whoever wrote its statistics; undefined where they give none.
 * A number is a double, and a time its milliseconds. A text may go on after its upper bound.
 */
export function safeBounds(file: AddFile, name: string, type: string): [Bound, Bound] | undefined {
  const { minValues, maxValues } = statisticsOf(file);
  const [min, max] = [minValues?.[name], maxValues?.[name]];
  if (type === "string")
    return typeof min === "string" && typeof max === "string" ? [trustedPrefix(min), trustedPrefix(max)] : undefined;
  const [low, high] = [numberOf(type, min), numberOf(type, max)];
  return Number.isFinite(low + high) ? [low - slackOf(type, low), high + slackOf(type, high)] : undefined;
}

/** Sorts files roughly by a column's least values, so that neighbours can be combined into one file. */
export function sortedBy(files: AddFile[], column: string): AddFile[] {
  const least = (file: AddFile): number | string => (statisticsOf(file).minValues?.[column] ?? "") as number | string;
  return files.toSorted((a, b) => Number(least(a) > least(b)) - Number(least(a) < least(b)));
}

function parseStatistics(text: string | undefined): Statistics {
  try {
    return JSON.parse(text ?? "{}");
  } catch {
    // Statistics are optional, and some writers put a bare NaN into them.
    return {};
  }
}

/** Negative or positive only if a file's bound is certainly below or above the cell. */
function compareBound(type: string, bound: unknown, cell: string): number {
  if (type === "string") return comparePrefix(bound, cell);
  const value = isNumeric(type) ? Number(cell) : Date.parse(cell);
  const difference = numberOf(type, bound) - value;
  return Math.abs(difference) > slackOf(type, value) ? difference : 0;
}

function slackOf(type: string, value: number): number {
  return isNumeric(type) ? Math.abs(value) * NUMBER_SLACK : TIME_SLACK_MILLIS;
}

function trustedPrefix(bound: string): string {
  return TRUSTED_PREFIX.exec(bound)?.[0].replace(/[\ud800-\udbff]$/, "") ?? "";
}

/** Compares in UTF-8 order, and only as far as the bound goes, since it may have been truncated. */
function comparePrefix(bound: unknown, cell: string): number {
  if (typeof bound !== "string") return 0;
  const prefix = Buffer.from(trustedPrefix(bound));
  return prefix.compare(Buffer.from(cell).subarray(0, prefix.length));
}

/** A bound as a number. It is NaN, which is neither below nor above anything, where the bound proves nothing. */
function numberOf(type: string, bound: unknown): number {
  if (typeof bound === "string" && (type === "date" || type === "timestamp")) {
    return /^\d{4}-\d\d-\d\d(T.*(Z|[+-]\d\d:\d\d))?$/.test(bound) ? Date.parse(bound) : Number.NaN;
  }
  // delta-rs caps the bounds of whole decimals at those of a 64-bit integer.
  return typeof bound === "number" && isNumeric(type) && Math.abs(bound) !== 2 ** 63 ? bound : Number.NaN;
}
