import type { EncodedRows } from "../../model/loaded-rows.js";
import { addCounts, type Manifest, type TableHead } from "../../model/manifest.js";
import { batchFolder, type Stage } from "./stage.js";

/** Stores the rows for which a manifest's changes stand in, and returns the manifest as it is with those rows. */
export async function withLoadedRows(stage: Stage, manifest: Manifest, rows: EncodedRows): Promise<Manifest> {
  const { bytes, columns, segments, weight, traits } = rows;
  const [entry, ...others] = manifest.entries;
  if (!entry || others.length > 0 || entry.counts.insert !== segments.length)
    throw new Error("A batch of loaded rows must have one stand-in for each segment, and nothing else");
  const { table, batch, counts } = entry;
  const file = await stage.writeFile(`${batchFolder(batch)}/${table}.rows-${manifest.id}.parquet`, bytes);
  const more = { insert: segments.reduce((sum, count) => sum + count - 1, 0) };
  const head = manifest.heads[table] as TableHead;
  const grown = { counts: addCounts(head.counts, more), ...(traits && { traits: { ...traits, ...head.traits } }) };
  return {
    ...manifest,
    heads: { ...manifest.heads, [table]: { ...head, ...grown } },
    entries: [{ ...entry, counts: addCounts(counts, more), weight, loaded: { file, columns, segments } }],
  };
}
