import type { Change } from "../core/change.js";
import { StagemergeError } from "../core/errors.js";

/** Whether another tool has applied this change, by `afterScn`. */
export function precedesCutOver(change: Change, afterScn: string): boolean {
  const scn = commitScnOf(change);
  if (scn !== undefined) return scn <= BigInt(afterScn);
  // These are the rows that `stagemerge snapshot` reads, which show the present.
  if (change.snapshot) return false;
  throw new StagemergeError("config", "the record has no Oracle commit SCN to compare with `afterScn`", {
    fix: "Have GoldenGate send `csn`, or Debezium `commit_scn`; or remove `afterScn`.",
  });
}

function commitScnOf({ commitNumber = "", position, snapshot }: Change): bigint | undefined {
  const kind = position?.kind ?? "goldengate";
  // Without `commit_scn`, Debezium's number says when a change was written.
  const isScn = kind === "oracle" ? position?.commitOrdered || snapshot : kind === "goldengate" || kind === "opaque";
  return isScn && /^\d+$/.test(commitNumber) ? BigInt(commitNumber) : undefined;
}
