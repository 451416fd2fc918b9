import type { Change, Position } from "../core/change.js";
import { StagemergeError } from "../core/errors.js";

/** Their commit numbers are not those of the change's own commit, or not numbers. */
const WITHOUT_SCN: ReadonlySet<Position["kind"] | undefined> = new Set(["postgresql", "mysql", "sqlserver"]);

/** Whether another tool has applied this change, by `afterScn`. A snapshot's rows are the present, not a change. */
export function precedesCutOver({ commitNumber, position, snapshot }: Change, afterScn: string): boolean {
  if (snapshot) return false;
  if (commitNumber !== undefined && /^\d+$/.test(commitNumber) && !WITHOUT_SCN.has(position?.kind))
    return BigInt(commitNumber) <= BigInt(afterScn);
  throw new StagemergeError("config", "the record has no Oracle commit SCN to compare with `afterScn`", {
    fix: "Have GoldenGate send `csn`, in the stream's `metaFields` or in `metaColumnsTemplate`; or remove `afterScn`.",
  });
}
