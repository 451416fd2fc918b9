// Makes one account of the workers' records. A worker is live until it has ended or its promise has run out. What a dead
// worker said of its services is no longer known, but a source that only it read is now read by nobody.

import { type Health, leastRecentlyHeard, type PartHealth } from "./health.js";
import { newestFirst, type WorkerRecord } from "./worker-records.js";

/** For so long a worker that has gone silent beside others is worth a warning. */
const MISSED_MS = 3_600_000;

export const START_A_WORKER = "Start `stagemerge run`. Nothing is lost: it goes on from where the last worker ended.";

export function judgeWorkers(given: WorkerRecord[], now: number): Pick<Health, "services" | "workerUntil"> {
  const records = newestFirst(given);
  const live = records.filter((record) => isLive(record, now));
  const [last] = records;
  if (!last) return { services: [] };
  if (live.length === 0) {
    const outages = last.ending?.how === "finished" ? last.services.filter(isOut) : [];
    const worker = { ...workerHealth(last, now), heardAt: leastRecentlyHeard(last.services) };
    return { services: [worker, ...outages], workerUntil: last.until };
  }
  const missed = records.filter((record) => !isLive(record, now) && !isObsolete(record, live, now));
  const silent = missed.filter((record) => !record.ending && now - Date.parse(record.until) < MISSED_MS);
  const isAlone = live.length + silent.length === 1;
  const workers = [...live, ...silent]
    .sort((a, b) => a.startedAt.localeCompare(b.startedAt))
    .map((record): PartHealth => {
      const part = workerHealth(record, now);
      const title = isAlone ? part.title : `the worker ${record.name}`;
      return { ...part, title, level: part.level === "ok" ? "ok" : "warning" };
    });
  const unread = missed.flatMap((record) => unreadSources(record, live).map((source) => asUnread(source, record, now)));
  return {
    services: [...workers, ...firstOfEach([...sharedServices(live), ...unread])],
    workerUntil: live.map(({ until }) => until).sort()[live.length - 1],
  };
}

export function isLive({ ending, until }: WorkerRecord, now: number): boolean {
  return !ending && Date.parse(until) > now;
}

/** Whether a dead worker's record has nothing more to say: another has taken its place, or it is not missed. */
export function isObsolete(dead: WorkerRecord, live: WorkerRecord[], now: number): boolean {
  // A later worker that reads other sources has had its settings changed.
  const isSuccessor = (other: WorkerRecord): boolean =>
    other.startedAt >= dead.at && (streamsOf(other).length > 0 || streamsOf(dead).length === 0);
  if (live.some(isSuccessor)) return true;
  if (dead.ending?.how !== "finished" && unreadSources(dead, live).length > 0) return false;
  return dead.ending !== undefined || now - Date.parse(dead.until) >= MISSED_MS;
}

function workerHealth(record: WorkerRecord, now: number): PartHealth {
  const { name, startedAt, at, ending } = record;
  const part = { kind: "worker", name, title: "the worker", since: at, cause: null, fix: null } as const;
  if (isLive(record, now)) return { ...part, state: "running", level: "ok", since: startedAt };
  if (ending?.how === "finished") return { ...part, state: "finished", level: "ok" };
  if (ending?.how === "failed") {
    const { message, fix } = ending.fault;
    const restart = `${fix ?? ""} Then start \`stagemerge run\` again.`.trim();
    return { ...part, state: "stopped", level: "down", cause: message, fix: restart };
  }
  if (ending) return { ...part, state: "stopped", level: "down", cause: "It was told to stop", fix: START_A_WORKER };
  return {
    ...part,
    state: "stale",
    level: "down",
    cause: `The worker ${name} has stopped reporting: it was killed, is frozen, or cannot reach the stage`,
    fix: `See its log, and end it if it is still there. ${START_A_WORKER}`,
  };
}

/** The newest report counts, unless another worker has since reported otherwise: then only some of them reach it. */
function sharedServices(live: WorkerRecord[]): PartHealth[] {
  const all = live.flatMap(({ services }) => services);
  const reports = live.flatMap((record) => record.services.map((part) => ({ record, part: asHeardByAll(part, all) })));
  const checkedFirst = reports.toSorted((a, b) => Number(a.part.level === "busy") - Number(b.part.level === "busy"));
  return firstOfEach(reports.map(({ part }) => part)).map((one) => {
    const [newest, ...others] = checkedFirst.filter(({ part }) => isSame(part, one));
    const dissent = others.find(
      ({ record, part }) =>
        part.level !== "busy" && part.state !== newest?.part.state && record.at > (newest?.part.since ?? ""),
    );
    const cut = dissent?.part.state === "down" ? dissent : newest;
    if (!dissent || !cut) return newest?.part ?? one;
    return { ...cut.part, state: `down for the worker ${cut.record.name}`, level: "warning" };
  });
}

/** A source is silent for all workers or for none: it is if one finds it so, and no other has had a later record. */
function asHeardByAll(part: PartHealth, all: PartHealth[]): PartHealth {
  if (part.heardAt === undefined) return part;
  const reports = all.filter((other) => isSame(other, part));
  const heardAt =
    reports
      .flatMap((report) => report.heardAt ?? [])
      .sort()
      .at(-1) ?? null;
  if (part.state === "down") return { ...part, heardAt };
  const silent = reports.find((report) => report.state === "silent" && report.heardAt === heardAt);
  if (silent || part.state !== "silent") return silent ?? { ...part, heardAt };
  return { ...part, heardAt, state: "up", level: "ok", since: heardAt, cause: null, fix: null };
}

function isOut({ state }: PartHealth): boolean {
  return state === "down" || state === "silent";
}

function streamsOf({ services }: WorkerRecord): PartHealth[] {
  return services.filter(isStream);
}

/** A database that is not captured is only loaded and compared. */
export function isStream({ kind, name }: Pick<PartHealth, "kind" | "name">): boolean {
  return kind === "source" && name !== "database";
}

function unreadSources(dead: WorkerRecord, live: WorkerRecord[]): PartHealth[] {
  return streamsOf(dead).filter((source) => !live.some(({ services }) => services.some((one) => isSame(one, source))));
}

function asUnread({ kind, name, title, heardAt }: PartHealth, reader: WorkerRecord, now: number): PartHealth {
  const { state, since, fix } = workerHealth(reader, now);
  const cause = `The worker ${reader.name}, which read it, is ${state}`;
  return { kind, name, title, state: "unread", level: "down", since, cause, fix, heardAt };
}

function firstOfEach(parts: PartHealth[]): PartHealth[] {
  return parts.filter((part, index) => parts.findIndex((other) => isSame(other, part)) === index);
}

function isSame(a: PartHealth, b: PartHealth): boolean {
  return a.kind === b.kind && a.name === b.name;
}
