import type { Trouble } from "../../model/capture.js";
import type { Finding } from "../../model/finding.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import type { Settings } from "../../settings/settings.js";
import { CaptureDatabase, type Server } from "../../sources/capture/database.js";
import { leftOutColumns, notOwned, troubleWith } from "../../sources/capture/publications.js";
import { obstaclesToSlot, SLOT_PREFIX, slotNameOf } from "../../sources/capture/slot.js";
import { describeSlot, slotStatus } from "../capture/slot-status.js";
import { openStage } from "../open-stage.js";

/** Checks what capture needs of the server, the user and each mapped table. It changes nothing at the source. */
export async function checkCapture(settings: Settings, login: DatabaseSettings): Promise<Finding[]> {
  const context = await openStage(settings);
  const name = await slotNameOf(context.stage.store);
  const [server, all] = await CaptureDatabase.use(
    login,
    async (open) => [await open.server(), await open.tables()] as const,
  );
  const slot = await slotStatus(context);
  // Routing depends on the newest manifest, which has just been read.
  const tables = all.filter(({ table }) => context.map.routes(table).length > 0);
  const found = (status: Finding["status"], troubles: (Trouble | false | undefined)[]): Finding[] =>
    troubles.flatMap((trouble) => (trouble ? { check: "capture", status, ...trouble } : []));
  const failures = found("failed", [
    ...obstaclesToSlot(server, name),
    ...tables.map((table) => (table.isOwned ? troubleWith(table) : notOwned(table))),
    slot?.trouble ?? undefined,
  ]);
  const warnings = found("warning", [...serverRisks(server, name), ...tables.map(leftOutColumns)]);
  if (failures.length > 0) return [...failures, ...warnings];
  const message = slot ? describeSlot(slot) : `The first run makes a slot. Tables to capture: ${tables.length}`;
  return [{ check: "capture", status: "ok", message }, ...warnings];
}

function serverRisks({ limitsSlotWal, slots }: Server, own: string | undefined): (Trouble | false)[] {
  const others = slots.filter(({ name, isActive }) => name.startsWith(SLOT_PREFIX) && name !== own && !isActive);
  return [
    !limitsSlotWal && {
      message: "While no worker runs, the slot can keep WAL until the source's disk is full",
      fix: "Set max_slot_wal_keep_size at the source, and alert on stagemerge_capture_retained_wal_bytes.",
    },
    ...others.map(({ name }) => ({
      message: `The slot ${name} belongs to another stage, and no worker is reading it`,
      fix: `If that stage is gone, run \`SELECT pg_drop_replication_slot('${name}'); DROP PUBLICATION ${name}, ${name}_inserts\` in its database.`,
    })),
  ];
}
