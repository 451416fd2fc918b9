import { captureCheckpoint, type Trouble } from "../../model/capture.js";
import { messageOf, withFix } from "../../model/errors.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { lossOf, slotNameOf } from "../../sources/capture/slot.js";

/** A source that is down must not hold up a status. */
const TIMEOUT_MS = 3000;

export interface SlotStatus {
  name: string;
  state: "active" | "inactive" | "lost" | "unknown";
  /** How much WAL the source keeps for it. Null unless the source has told. */
  retainedBytes: number | null;
  /** Why it is `lost` or `unknown`. */
  trouble: Trouble | null;
}

/** Asks the source about the stage's slot, since WAL piles up just when no worker runs. Null if there is no slot. */
export async function slotStatus({
  stage,
  settings,
}: Pick<IntakeContext, "stage" | "settings">): Promise<SlotStatus | null> {
  const checkpoint = captureCheckpoint(await stage.newest());
  const name = checkpoint?.lsn === undefined ? undefined : await slotNameOf(stage.store);
  if (!name) return null;
  const unknown = (message: string): SlotStatus => {
    const trouble = {
      message: `The source cannot be asked about the replication slot ${name}: ${message}`,
      fix: "Check `source.database` and the network.",
    };
    return { name, state: "unknown", retainedBytes: null, trouble };
  };
  if (!settings.source.database) return unknown("`source.database` is not set");
  const { CaptureDatabase } = await import("../../sources/capture/database.js");
  const asking = CaptureDatabase.use(settings.source.database, (database) => database.server(), {
    timeoutMs: TIMEOUT_MS,
  });
  const server = await asking.catch(messageOf);
  if (typeof server === "string") return unknown(server);
  // A position is confirmed after its manifest, so the stage is read again after the slot.
  const loss = lossOf(server, name, captureCheckpoint(await stage.newest()) ?? {});
  const slot = server.slots.find((one) => one.name === name);
  const state = loss ? "lost" : slot?.isActive ? "active" : "inactive";
  return { name, state, retainedBytes: slot?.retainedBytes ?? null, trouble: loss ?? null };
}

export function describeSlot({ name, state, retainedBytes, trouble }: SlotStatus): string {
  if (trouble) return withFix(trouble);
  const retained = `The source keeps ${((retainedBytes ?? 0) / 1e6).toFixed(1)} MB of WAL for the replication slot ${name}`;
  return state === "active"
    ? `${retained}, which a worker is reading.`
    : `${retained}. No worker is reading it, so that grows until \`stagemerge run\` does, or \`stagemerge drop-slot\` removes it.`;
}
