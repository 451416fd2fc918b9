// A stage with many tables knows much, and a batch changes little of it. So most manifests are partial: they store only
// the records that differ from their parent's. A whole manifest follows once the partial ones add up to its size, which
// keeps the average cost of a batch in proportion to the batch.

import { isDeepStrictEqual } from "node:util";
import { type Manifest, STAGE_FORMAT } from "../../model/manifest.js";

/** The parts of a manifest that can have a record for each table. */
const PARTS = ["heads", "sources", "repeatedHours"] as const;

/** What any manifest costs, counted in such records. */
const OVERHEAD = 6;

/** The form in which a manifest is stored. */
export function storedForm(manifest: Manifest, parent: Manifest): Manifest {
  const changed: Pick<Partial<Manifest>, (typeof PARTS)[number]> = {};
  let [records, total] = [(parent.partial?.records ?? 0) + OVERHEAD, 0];
  // A partial manifest cannot say that a record is gone, nor follow one of another format.
  let canBePartial = parent.number > 0 && parent.format === STAGE_FORMAT;
  for (const part of PARTS) {
    const [now, before] = [manifest[part] ?? {}, parent[part] ?? {}] as [Records, Records];
    const differing = Object.entries(now).filter(([name, record]) => !isDeepStrictEqual(record, before[name]));
    Object.assign(changed, { [part]: Object.fromEntries(differing) });
    canBePartial &&= Object.keys(before).every((name) => name in now);
    records += differing.length;
    total += Object.keys(now).length;
  }
  if (!canBePartial || records >= total) return { ...manifest, partial: undefined };
  return { ...manifest, ...changed, partial: { after: lastWhole(parent), records } };
}

type Records = Record<string, unknown>;

/** Completes the last of some partial manifests, which follow `known` in order. */
export function completed(known: Manifest, partials: Manifest[]): Manifest {
  const parts = PARTS.map((part) => [part, Object.assign({}, known[part], ...partials.map((one) => one[part]))]);
  return { ...(partials.at(-1) ?? known), ...Object.fromEntries(parts) };
}

/** The number of the oldest manifest that is needed to read this one. */
export function lastWhole({ partial, number }: Manifest): number {
  return partial?.after ?? number;
}
