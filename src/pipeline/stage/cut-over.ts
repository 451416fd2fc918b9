import type { Change } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import type { TableName } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";

/** Recognises the changes that another loader has applied, by `afterScn`, and reports once for each table that it has some. */
export class CutOver {
  private readonly announced = new Set<TableName>();

  constructor(
    private readonly settings: Pick<Settings, "afterScn">,
    private readonly listen: Listener,
  ) {}

  wasApplied(change: Change, { rule, target }: Route): boolean {
    const afterScn = rule.afterScn ?? this.settings.afterScn;
    if (afterScn === undefined || !precedes(change, afterScn)) return false;
    if (this.announced.has(target)) return true;
    const message = `Passing over the changes of ${target} up to SCN ${afterScn}, as \`afterScn\` says`;
    this.listen({ type: "notice", message });
    this.announced.add(target);
    return true;
  }
}

function precedes(change: Change, afterScn: string): boolean {
  if (change.hasCommitScn && /^\d+$/.test(change.commitNumber ?? ""))
    return BigInt(change.commitNumber as string) <= BigInt(afterScn);
  // These are the rows of an initial load, which show the present.
  if (change.snapshot) return false;
  throw new StagemergeError("config", "the record has no Oracle commit SCN to compare with `afterScn`", {
    fix: "Have GoldenGate send `csn`, or Debezium `commit_scn`; or remove `afterScn`.",
  });
}
