import type { DatumReader } from "../../decode/avro/datum-reader.js";

/** One of GoldenGate's schemas, and when it was sent to the schema topic. A file's has no time. */
export interface TableSchema {
  reader: DatumReader;
  sentAt: number | undefined;
  /** For a file's schema, the file and when it was written. */
  file?: { place: string; writtenAt: number };
  /** The id that it shares with any schema that differs only in a scale. Undefined if it has no decimal. */
  sharedId?: bigint;
}

export interface Choice {
  reader: DatumReader;
  /** Another schema may be the right one, and would give other values. */
  isDoubtful: boolean;
  /** The message is older than the schema, so it may have had one with another scale that is no longer to be found. */
  mayHaveOtherScale: boolean;
}

/**
 * GoldenGate's schemas, by the ids in its wrappers. A fingerprint does not cover logical types, so it stays the same
 * when a decimal's scale changes. Of such namesakes, a message has the one that was last sent before it.
 */
export class TableSchemas {
  /** The newest comes first. Those of files come last, in the order in which they were added. */
  private readonly byId = new Map<bigint, TableSchema[]>();

  /** Returns whether the schema is news. A Replicat sends its schemas again whenever it starts. */
  add(ids: bigint[], schema: TableSchema): boolean {
    let isNews = false;
    for (const id of ids) {
      const known = this.byId.get(id) ?? [];
      const isSame = ({ reader, file }: TableSchema): boolean =>
        reader.head === schema.reader.head &&
        file?.place === schema.file?.place &&
        (file?.writtenAt ?? 0) <= (schema.file?.writtenAt ?? 0);
      const inForce = inForceAt(withoutOverwritten(known, Number.POSITIVE_INFINITY), timeOf(schema));
      if (inForce.some(isSame)) continue;
      this.byId.set(id, [...known, schema].sort(newestFirst));
      isNews = true;
    }
    return isNews;
  }

  /** The schema of a message that was sent at `time`. */
  choose(id: bigint, time: number): Choice | undefined {
    const known = withoutOverwritten(this.byId.get(id) ?? [], time);
    if (known.length === 0) return undefined;
    // Within one millisecond, the message may have come before the schema or after it.
    const earlier = [...inForceAt(known, time), ...inForceAt(known, time - 1)];
    const candidates = earlier.length > 0 ? earlier : known.toReversed();
    const { reader, sharedId } = candidates[0] as TableSchema;
    const existed = ({ sentAt, file }: TableSchema): boolean => Math.floor(sentAt ?? file?.writtenAt ?? 0) <= time;
    return {
      reader,
      isDoubtful: candidates.some((other) => other.reader.head !== reader.head),
      mayHaveOtherScale: id === sharedId && !candidates.some(existed),
    };
  }
}

/**
 * A message that was sent after a file was overwritten has not the file's old schema. One from before may have either,
 * since the file may be a copy that was made later.
 */
function withoutOverwritten(known: TableSchema[], time: number): TableSchema[] {
  return known.filter(
    ({ file }, index) =>
      !file || !known.slice(index + 1).some((later) => later.file?.place === file.place && later.file.writtenAt < time),
  );
}

/** The schemas that were sent last, up to `time`. There are several only if their order is not known. */
function inForceAt(known: TableSchema[], time: number): TableSchema[] {
  const last = known.find((schema) => timeOf(schema) <= time);
  return known.filter((schema) => last && timeOf(schema) === timeOf(last));
}

function timeOf({ sentAt }: TableSchema): number {
  return sentAt ?? Number.MIN_SAFE_INTEGER;
}

function newestFirst(a: TableSchema, b: TableSchema): number {
  return timeOf(b) - timeOf(a);
}
