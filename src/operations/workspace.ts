import pLimit from "p-limit";
import { localFolder } from "../config/local-path.js";
import { ociSettings } from "../config/oci-settings.js";
import type { Settings } from "../config/settings.js";
import type { Listener } from "../core/events.js";
import type { RetryPolicy } from "../core/retry.js";
import { DictionaryReader } from "../database/dictionary-reader.js";
import { targetOf } from "../engine/target.js";
import { TableMap } from "../map/table-map.js";
import type { MergeContext } from "../plan/context.js";
import { loadedColumns } from "../plan/loaded-columns.js";
import { Binding } from "../stage/binding.js";
import { Stage } from "../stage/stage.js";
import { FolderStore } from "../store/folder-store.js";
import { retryingStore } from "../store/retrying-store.js";
import type { Store } from "../store/store.js";

/** All that the pipeline needs but the engine, which is slow to load and not always wanted. */
export type StageContext = Omit<MergeContext, "engine">;

export async function openStage(given: Settings, listen: Listener, withRetry: RetryPolicy): Promise<StageContext> {
  const settings = await withStageNamespace(given);
  const store = retryingStore(await openStore(settings.stage.url, settings), withRetry);
  const binding = new Binding(store, targetOf(settings).identity);
  const stage = new Stage(store);
  return {
    settings,
    listen,
    withRetry,
    binding,
    stage,
    map: new TableMap(settings, (target) => stage.sourceOf(target)),
    loadedColumns: (route) => loadedColumns(stage, route),
    dictionary: settings.source.database && new DictionaryReader(settings.source.database, withRetry),
    foldTurn: pLimit(1),
  };
}

/** Asks OCI for the namespace where `stage.url` lacks it, as one from a Replicat's properties does. */
export async function withStageNamespace({ stageCompartment, ...settings }: Settings): Promise<Settings> {
  if (!stageCompartment) return settings;
  const { id: compartmentId, place } = stageCompartment;
  const { ObjectStorage } = await import("../oci/object-storage.js");
  const storage = await ObjectStorage.open(ociSettings(settings));
  const { value: namespace } = await storage.call(`find the namespace of the bucket at ${place}`, (sdk) =>
    sdk((client) => client.getNamespace({ compartmentId })),
  );
  return { ...settings, stage: { ...settings.stage, url: settings.stage.url.replace("@/", `@${namespace}/`) } };
}

export async function openStore(url: string, settings: Settings): Promise<Store> {
  const folder = localFolder(url, settings);
  if (folder !== undefined) return new FolderStore(folder);
  return (await import("../store/oci-store.js")).openOciStore(url, ociSettings(settings));
}
