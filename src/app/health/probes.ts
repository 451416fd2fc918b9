// The cheapest question that shows each service to work. None of them reads a record or writes anything.

import { opendir } from "node:fs/promises";
import { CAPTURE_SOURCE } from "../../model/capture.js";
import { isKind } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { usesEngine } from "../../settings/engine-choice.js";
import { localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { unreadable } from "../../sources/files/find-files.js";
import { openStore } from "../../storage/stores/open-store.js";
import type { SparkProbe } from "../../targets/spark/probe.js";
import type { ServiceDefinition } from "./service.js";

type Probe = ServiceDefinition["probe"];

/** Oracle locks an account after ten refused logins. */
const REFUSED_LOGIN_PAUSE_MS = 3_600_000;

export function probeInterval({ monitor }: Settings): number {
  return Math.min(Math.max(monitor.refresh, 1000), 15_000);
}

/** The sources, the job queue and the engines that the settings have. `sparkHasWork` says whether merges wait for it. */
export function servicesOf(settings: Settings, sparkHasWork: () => boolean): ServiceDefinition[] {
  const { folder, queue, dataStream, kafka, database } = settings.source;
  const everyMs = probeInterval(settings);
  const service = (kind: ServiceDefinition["kind"], name: string, title: string, setting: string, probe: Probe) => {
    const fix = `Check that what \`${setting}\` names is running, is not overloaded, and can be reached from the worker.`;
    return { kind, name, title, everyMs, probe, fix };
  };
  const spark = sparkProbe(settings, sparkHasWork);
  const definitions = [
    folder && service("source", "folder", "the source folder", "source.folder", folderProbe(folder.url, settings)),
    queue && service("source", "queue", "the source queue", "source.queue", queueProbe(queue, settings)),
    dataStream && service("source", "dataStream", "the Data Stream", "source.dataStream", streamProbe(settings)),
    kafka && service("source", "kafka", "the Kafka source", "source.kafka", kafkaProbe(settings)),
    database && {
      ...service("source", "database", "the source database", "source.database", databaseProbe(database)),
      ...(database.capture
        ? { name: CAPTURE_SOURCE }
        : { isOptional: true, everyMs: Math.max(everyMs, settings.monitor.refresh) }),
    },
    settings.queue && {
      ...service("queue", "redis", "the job queue", "queue.url", redisProbe(settings.queue.url)),
      isOptional: true,
    },
    usesEngine(settings, "embedded") && service("engine", "embedded", "the lake", "lake", lakeProbe(settings)),
    usesEngine(settings, "spark") && { ...service("engine", "spark", "Spark", "engine.url", spark.probe), ...spark },
  ];
  return definitions.flatMap((definition) => definition || []);
}

function folderProbe(url: string, settings: Settings): Probe {
  const folder = localFolder(url, settings);
  if (folder === undefined) return listingProbe(url, "", settings);
  return async () => (await opendir(folder).catch((error) => Promise.reject(unreadable(folder, error)))).close();
}

/** No table has this folder, so the listing is empty. */
function lakeProbe(settings: Settings): Probe {
  return listingProbe(settings.lake, "_health", settings);
}

function listingProbe(url: string, folder: string, settings: Settings): Probe {
  let store: Store | undefined;
  return async () => {
    store ??= await openStore(url, settings);
    for await (const _ of store.list(folder)) return;
  };
}

function queueProbe({ url, files }: NonNullable<Settings["source"]["queue"]>, settings: Settings): Probe {
  const probes = [redisProbe(url ?? settings.queue?.url), ...(files ? [folderProbe(files, settings)] : [])];
  return (signal) => Promise.all(probes.map((probe) => probe(signal)));
}

function redisProbe(url: string | undefined): Probe {
  return async (signal) => url && (await import("../../storage/redis.js")).pingRedis(url, signal);
}

function streamProbe(settings: Settings): Probe {
  return async (signal) => {
    const { inspectStream } = await import("../../sources/data-streams/check-stream.js");
    const { endpointOf } = await import("../../sources/data-streams/endpoint.js");
    // A second WebSocket would be a second reader of the stream, so its settings are asked for instead.
    await inspectStream(await endpointOf(settings), true, signal);
  };
}

function kafkaProbe(settings: Settings): Probe {
  return async (signal) => (await import("../../sources/kafka/check-kafka.js")).pingKafka(settings, signal);
}

function databaseProbe(settings: DatabaseSettings): Probe {
  let refusal: { error: unknown; until: number } | undefined;
  return async () => {
    if (refusal && performance.now() < refusal.until) throw refusal.error;
    const { SourceDatabase } = await import("../../sources/database/source-database.js");
    await SourceDatabase.use(settings, (database) => database.now()).catch((error: unknown) => {
      if (isKind(error, "config") && settings.url.startsWith("oracle"))
        refusal = { error, until: performance.now() + REFUSED_LOGIN_PAUSE_MS };
      throw error;
    });
  };
}

function sparkProbe(settings: Settings, hasWork: () => boolean): { probe: Probe; close(): Promise<void> } {
  let spark: SparkProbe | undefined;
  return {
    async probe(signal) {
      spark ??= new (await import("../../targets/spark/probe.js")).SparkProbe(settings);
      await spark.check(hasWork(), signal);
    },
    close: async () => spark?.close(),
  };
}
