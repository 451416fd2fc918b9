import { LRUCache } from "lru-cache";
import { FixedOffsetZone, IANAZone, type Zone } from "luxon";

export const MILLIS_PER_DAY = 86_400_000;
const MILLIS_PER_MINUTE = 60_000;

/** Caches a zone's offset for each day, or null near a change of the clocks, because asking a zone is slow. */
const steadyOffsets = new LRUCache<string, { offset: number | null }>({ maxSize: 50_000, sizeCalculation: () => 1 });

export function isTimeZone(name: string): boolean {
  return zoneNamed(name) !== undefined;
}

export function zoneNamed(name: string): Zone | undefined {
  if (name === "UTC" || name === "Z" || name === "z" || name === "GMT") return FixedOffsetZone.utcInstance;
  // Abbreviations such as IST or BST name several zones.
  if (!name.includes("/")) return FixedOffsetZone.parseSpecifier(`UTC${name}`) ?? undefined;
  const zone = IANAZone.create(name);
  return zone.isValid ? zone : undefined;
}

export type ZoneOffset = { offset: number; skipped: boolean; repeatsAfter?: number };

/** The offset at a local time, in milliseconds. A time that occurs twice or is skipped gets that before the change. */
export function offsetAt(wallClock: number, zone: Zone): ZoneOffset {
  const steady = zone.isUniversal ? offsetOf(zone, 0) : steadyOffset(zone, Math.floor(wallClock / MILLIS_PER_DAY));
  if (steady !== null) return { offset: steady, skipped: false };
  const before = offsetOf(zone, wallClock - MILLIS_PER_DAY);
  const after = offsetOf(zone, wallClock + MILLIS_PER_DAY);
  const skipped = offsetOf(zone, wallClock - after) !== after;
  if (offsetOf(zone, wallClock - before) === before)
    return { offset: before, skipped: false, repeatsAfter: skipped ? 0 : before - after };
  return { offset: skipped ? before : after, skipped };
}

/** A day's offset, or null if the clocks change near it. No zone has changed its clocks twice within three days. */
function steadyOffset(zone: Zone, day: number): number | null {
  const key = `${zone.name} ${day}`;
  let known = steadyOffsets.get(key);
  if (!known) {
    const [before, after] = [day - 1, day + 2].map((edge) => offsetOf(zone, edge * MILLIS_PER_DAY));
    known = { offset: before === after ? (before as number) : null };
    steadyOffsets.set(key, known);
  }
  return known.offset;
}

function offsetOf(zone: Zone, instant: number): number {
  return Math.round(zone.offset(instant) * MILLIS_PER_MINUTE);
}
