// What the stage itself tells of the pipeline's health, whether or not a worker runs.

import { describeSlot, type SlotStatus } from "../capture/slot-status.js";
import type { StatusContext } from "../operations/status.js";
import { tablesInFreshness } from "./freshness/place.js";
import type { PartHealth } from "./health.js";
import type { Fault } from "./service.js";
import type { Records } from "./stage-records.js";

export const STAGE = { kind: "stage", name: "stage", title: "the stage" } as const;

/** An empty stage is a new one, unless the lake remembers tables that were merged from it. */
export async function findLostStage(context: StatusContext): Promise<Fault | undefined> {
  if (context.stage.known.number > 0) return undefined;
  const tables = await tablesInFreshness(context);
  // The first batch may have come meanwhile.
  if (tables.length === 0 || (await context.stage.newest()).number > 0) return undefined;
  const others = tables.length > 1 ? ` and ${tables.length - 1} more` : "";
  return {
    message: `${context.settings.stage.url} is gone or empty, although it has fed ${tables[0]}${others}`,
    fix: "Stop the workers, and put it back or mount it again. If it is lost for good, go on: each table is taken over as it is at its next change.",
  };
}

export function slotHealth(slot: SlotStatus): PartHealth {
  const { name, state, trouble } = slot;
  const part = { kind: "slot", name, title: "the replication slot", since: null } as const;
  if (!trouble) return { ...part, state, level: "ok", cause: describeSlot(slot), fix: null };
  const troubled = { ...part, cause: trouble.message, fix: trouble.fix };
  return state === "lost"
    ? { ...troubled, state, level: "down" }
    : { ...troubled, state: "out of reach", level: "warning" };
}

/** Warnings that stand until a person has dealt with the discards, and with the DDL that was not applied. */
export function recordWarnings({ discards, openDdl }: Records): PartHealth[] {
  const count = discards.reduce((sum, group) => sum + group.count, 0);
  const warnings: (PartHealth | false)[] = [
    count > 0 && {
      kind: "discards",
      name: "discards",
      title: `${count.toLocaleString("en")} ${count === 1 ? "record" : "records"}`,
      state: "discarded",
      level: "warning",
      since: earliest(discards),
      cause: "Discarded records are in no table",
      fix: "`stagemerge discards` lists them, and `stagemerge discards export` gives them to correct and load. `stagemerge discards clear ID` ends this warning.",
    },
    openDdl.length > 0 && {
      kind: "ddl",
      name: "ddl",
      title: `${openDdl.length.toLocaleString("en")} DDL ${openDdl.length === 1 ? "statement" : "statements"}`,
      state: "not applied",
      level: "warning",
      since: earliest(openDdl),
      cause: "The source has run DDL that its target has not had",
      fix: "`stagemerge ddl --open` lists it. Change the table by hand if it needs that, and run `stagemerge ddl ack ID`.",
    },
  ];
  return warnings.filter((warning) => warning !== false);
}

function earliest(records: { at?: string | null }[]): string | null {
  return records.flatMap(({ at }) => at ?? []).sort()[0] ?? null;
}
