import type { CaptureCheckpoint, Trouble } from "../../model/capture.js";
import { attemptId, sha256 } from "../../model/digest.js";
import type { Store } from "../../model/store.js";
import { getJson, putJson } from "../../storage/stores/json.js";
import type { Server } from "./database.js";
import { formatLsn } from "./lsn.js";

export const SLOT_PREFIX = "stagemerge_";

const NAME_FILE = "capture/slot.json";
const OLDEST_VERSION = 140_000;

export function publicationsOf(slot: string): [all: string, inserts: string] {
  return [slot, `${slot}_inserts`];
}

/** The name of a stage's slot. Undefined if the stage has never captured. */
export async function slotNameOf(store: Store): Promise<string | undefined> {
  return (await getJson<{ name: string }>(store, NAME_FILE))?.name;
}

/** Each stage has a name of its own, so that none can take another's changes. It is stored before the slot exists. */
export async function chooseSlotName(store: Store): Promise<string> {
  const known = await slotNameOf(store);
  if (known) return known;
  await putJson(store, NAME_FILE, { name: SLOT_PREFIX + sha256(attemptId()).slice(0, 12) });
  return chooseSlotName(store);
}

/** What keeps the server from giving this user a slot of this name. */
export function obstaclesToSlot(server: Server, name: string | undefined): Trouble[] {
  const { version, walLevel, isStandby, user, database, slots, maxSlots } = server;
  const hasPublications = name && publicationsOf(name).every((one) => server.publications.includes(one));
  const obstacles = [
    version < OLDEST_VERSION && {
      message: "Capture needs PostgreSQL 14 or later",
      fix: "Upgrade the server, or follow it with Debezium.",
    },
    walLevel !== "logical" && {
      message: `The source's wal_level is ${walLevel}, and capture needs logical`,
      fix: "Run `ALTER SYSTEM SET wal_level = logical`, or turn on your provider's logical replication, and restart the server.",
    },
    isStandby && {
      message: "`source.database` is a standby, on which no publication can be made",
      fix: "Give the primary's address in `source.database.url`.",
    },
    server.waitsForAnyStandby && {
      message: "The source's synchronous_standby_names has a *, so its commits would wait for capture as for a standby",
      fix: "Name the standbys in synchronous_standby_names in place of the *, and run `SELECT pg_reload_conf()`.",
    },
    !server.mayReplicate && {
      message: `The user ${user} may not replicate`,
      fix: `Run \`ALTER ROLE ${user} REPLICATION\`, or grant your provider's role for that.`,
    },
    !(server.mayCreate || hasPublications) && {
      message: `The user ${user} may not create a publication`,
      fix: `Run \`GRANT CREATE ON DATABASE ${database} TO ${user}\`.`,
    },
    slots.length >= maxSlots &&
      !slots.some((slot) => slot.name === name) && {
        message: `All ${maxSlots} replication slots of the source are taken`,
        fix: "Raise max_replication_slots and restart the server, or drop a slot that is no longer used.",
      },
  ];
  return obstacles.filter((obstacle) => obstacle !== false);
}

/** Why the slot can no longer bring all changes after the checkpoint. A slot is never confirmed beyond that. */
export function lossOf(server: Server, name: string, { lsn }: Pick<CaptureCheckpoint, "lsn">): Trouble | undefined {
  if (lsn === undefined) return undefined;
  const slot = server.slots.find((one) => one.name === name);
  if (!slot) return lost(name, "is gone, as after a failover or a restore");
  if (slot.isInvalid) return lost(name, "has been invalidated, as when it needs more WAL than max_slot_wal_keep_size");
  if (slot.confirmed === null || BigInt(slot.confirmed) > BigInt(lsn))
    return lost(
      name,
      `has been advanced or created again, and no longer has the changes after ${formatLsn(BigInt(lsn))}`,
    );
  const missing = publicationsOf(name).find((one) => !server.publications.includes(one));
  return missing === undefined ? undefined : lost(name, `has lost its publication ${missing}`);
}

export function lost(name: string, cause: string): Trouble {
  return {
    message: `The replication slot ${name} ${cause}. Changes since then cannot be read`,
    fix: "If `source.database.url` is right, run `stagemerge drop-slot` and then `stagemerge run`. That makes a new slot, and compares each table with its source to repair what it has missed.",
  };
}
