import pLimit from "p-limit";
import { z } from "zod";
import { isKind } from "../../model/errors.js";
import { type Store, TABLES_AT_ONCE } from "../../model/store.js";
import { listed } from "../../storage/stores/bulk.js";
import { getJson } from "../../storage/stores/json.js";
import type { PartHealth } from "./health.js";
import type { Fault } from "./service.js";

/** How a worker ended: it was told to stop, it reached the limit of its run, or an error ended it. */
export type Ending = { how: "stopped" | "finished" } | { how: "failed"; fault: Fault };

/** What a worker leaves in the stage, so that other processes know its health. It replaces its record as it runs. */
export interface WorkerRecord {
  id: string;
  /** Its process and machine, for people. */
  name: string;
  startedAt: string;
  at: string;
  /** It promises to write again before this time. A worker that has ended has `at` here. */
  until: string;
  ending?: Ending;
  services: PartHealth[];
}

const FOLDER = "workers";

const time = z.iso.datetime();
const outline = z.object({ id: z.string(), startedAt: time, at: time, until: time, services: z.array(z.object({})) });

export function endingOf(errors: unknown[], wasStopped: boolean): Ending {
  // A held table speaks for itself, and is no fault of the worker.
  const error = errors.find((one) => !isKind(one, "held"));
  return error === undefined
    ? { how: wasStopped ? "stopped" : "finished" }
    : { how: "failed", fault: recordable(error) };
}

/** Errors of the other kinds may quote a record, so they are left to the worker's log. */
export function recordable(error: unknown): Fault {
  if (isKind(error, "config", "transient", "store")) return { message: error.message, fix: error.fix };
  return { message: "It has met an error, which its log gives", fix: "Follow the fix in the worker's log." };
}

/** Newest first. A damaged record is skipped, since a running worker soon writes it again. */
export async function readWorkerRecords(store: Store): Promise<WorkerRecord[]> {
  const records = await pLimit(TABLES_AT_ONCE).map(await listed(store.list(FOLDER)), (path) =>
    getJson(store, path).catch((error: unknown) => (isKind(error, "damaged") ? undefined : Promise.reject(error))),
  );
  return newestFirst(records.filter((record): record is WorkerRecord => outline.safeParse(record).success));
}

export function newestFirst(records: WorkerRecord[]): WorkerRecord[] {
  return records.toSorted((a, b) => b.at.localeCompare(a.at));
}

export function writeWorkerRecord(store: Store, record: WorkerRecord): Promise<void> {
  return store.put(pathOf(record), Buffer.from(`${JSON.stringify(record)}\n`));
}

export function deleteWorkerRecord(store: Store, record: WorkerRecord): Promise<void> {
  return store.delete(pathOf(record));
}

function pathOf({ id }: WorkerRecord): string {
  return `${FOLDER}/${encodeURIComponent(id)}.json`;
}
