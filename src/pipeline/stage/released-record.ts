import type { TableHead } from "../../model/manifest.js";
import type { StagedChange } from "../../model/staged-change.js";

/** Writes a staged change as a JSON record that a user can fix and load again. The decoder in `released.ts` reads it. */
export function releasedRecord(change: StagedChange, { source, epochs }: TableHead): string {
  const { operation, rank, ordinal, time, xid, commitNumber, snapshot, half, shape, ddl, before, after } = change;
  const kind = change.unranked ? "opaque" : (epochs[Number.parseInt(rank, 10) - 1]?.kind ?? "opaque");
  const position =
    change.position === undefined ? undefined : { kind, text: change.position, ordinal, commitOrdered: false };
  const statement = ddl && { statement: ddl.statement, dialect: ddl.dialect, fromDebezium: ddl.fromDebezium };
  const released = {
    table: source,
    operation,
    position,
    rank,
    time,
    xid,
    commitNumber,
    snapshot,
    splitsKeyChanges: half,
    shape,
    ddl: statement,
  };
  return `{"before":${before ?? null},"after":${after ?? null},"released":${JSON.stringify(released)}}`;
}
