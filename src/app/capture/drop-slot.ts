import { CAPTURE_SOURCE, type CaptureCheckpoint, captureCheckpoint } from "../../model/capture.js";
import { StagemergeError } from "../../model/errors.js";
import { BatchWriter } from "../../pipeline/stage/batch-writer.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { CaptureDatabase } from "../../sources/capture/database.js";
import { Publications } from "../../sources/capture/publications.js";
import { slotNameOf } from "../../sources/capture/slot.js";
import { beginEpoch } from "../operations/epoch.js";

export interface DroppedSlot {
  name: string;
  /** False if the server had no such slot any more. */
  existed: boolean;
}

/** Removes all that capture has made at the source. If it is interrupted, it can be run again. */
export async function dropSlot(context: IntakeContext): Promise<DroppedSlot> {
  const name = await slotNameOf(context.stage.store);
  const settings = context.settings.source.database;
  if (!name || !settings) {
    throw new StagemergeError("config", name ? `No database is set for the slot ${name}` : "This stage has no slot", {
      fix: "Run it with the settings that had `source.database.capture: true`.",
    });
  }
  const existed = await CaptureDatabase.use(settings, async (database) => {
    const slot = (await database.server()).slots.find((one) => one.name === name);
    if (slot?.isActive) {
      throw new StagemergeError("config", `A worker is reading the slot ${name}`, {
        fix: "Stop the workers, and run it again.",
      });
    }
    if (slot) await database.query("SELECT pg_drop_replication_slot($1)", [name]);
    await new Publications(database, name).drop();
    return slot !== undefined;
  });
  await forgetPosition(context);
  return { name, existed };
}

/** The next slot may be on a restored server, whose positions are lower. So each table begins an epoch. */
async function forgetPosition(context: IntakeContext): Promise<void> {
  const { stage, map } = context;
  const stored = captureCheckpoint(await stage.newest());
  if (stored?.lsn === undefined) return;
  const { system, tables, dropped = [], statements } = stored;
  for (const source of [...Object.values(tables).map(({ table }) => table), ...dropped]) {
    for (const { target } of map.routes(source)) {
      const head = stage.knownHead(target);
      if (head) await beginEpoch(stage, { table: target, source: head.shards && source });
    }
  }
  const writer = await BatchWriter.open(context, { name: CAPTURE_SOURCE });
  await writer.commit({ checkpoint: { system, tables, dropped, statements } satisfies CaptureCheckpoint }, []);
}
