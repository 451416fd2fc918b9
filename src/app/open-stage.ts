import pLimit from "p-limit";
import type { EngineName } from "../model/engines.js";
import type { Listener } from "../model/events.js";
import { type RetryPolicy, retryTransient } from "../model/retry.js";
import type { Store } from "../model/store.js";
import { loadedColumns } from "../pipeline/commit/loaded-columns.js";
import type { MergeContext } from "../pipeline/commit/merge-context.js";
import { isFoldedFile } from "../pipeline/commit/table-log.js";
import { Binding } from "../pipeline/stage/binding.js";
import { Stage } from "../pipeline/stage/stage.js";
import { refusingVanished } from "../pipeline/stage/vanished-stage.js";
import { usesEngine, usualEngine } from "../settings/engine-choice.js";
import { localFolder } from "../settings/local-path.js";
import { TableMap } from "../settings/map/table-map.js";
import { ociSettings } from "../settings/oci-settings.js";
import type { Settings } from "../settings/settings.js";
import { DictionaryReader } from "../sources/database/dictionary-reader.js";
import { openStore } from "../storage/stores/open-store.js";
import { keepingOwnWrites } from "../storage/stores/own-writes.js";
import { retryingStore } from "../storage/stores/retrying-store.js";
import { TableEngines } from "../targets/table-engines.js";
import { targetOf } from "../targets/target.js";

/** How many bytes of folded files may wait in memory for their MERGE. */
const FOLDED_BYTES = 32 << 20;

/** All that the pipeline needs but the engines, which not every command wants. */
export type StageContext = Omit<MergeContext, "engine">;

/** By default, events are ignored and nothing is retried. */
export async function openStage(
  given: Settings,
  listen: Listener = () => {},
  withRetry: RetryPolicy = retryTransient(0, listen),
): Promise<StageContext> {
  const settings = await withStageNamespace(given);
  return stageIn(await openStore(settings.stage.url, settings), settings, listen, withRetry);
}

/** A worker's stage, which must not vanish under it. `bareStore` does not retry, and so shows an outage. */
export async function openWorkerStage(
  given: Settings,
  listen: Listener,
  withRetry: RetryPolicy,
): Promise<{ context: StageContext; bareStore: Store }> {
  const settings = await withStageNamespace(given);
  const { url } = settings.stage;
  const bareStore = refusingVanished(await openStore(url, settings), localFolder(url, settings));
  return { context: stageIn(bareStore, settings, listen, withRetry), bareStore };
}

function stageIn(bareStore: Store, settings: Settings, listen: Listener, withRetry: RetryPolicy): StageContext {
  const store = retryingStore(bareStore, withRetry);
  // The embedded engine reads a folded file from a folder in place, and from a bucket only to get its own bytes back.
  const readsBack = usesEngine(settings, "embedded") && localFolder(settings.stage.url, settings) === undefined;
  const stage = new Stage(readsBack ? keepingOwnWrites(store, isFoldedFile, FOLDED_BYTES) : store);
  const map = new TableMap(settings, (target) => stage.knownHead(target)?.source);
  stage.onNewest = ({ heads }) => map.excludeErased(heads);
  const lake = targetOf(settings, "embedded").identity;
  const cluster = settings.engine?.url && targetOf(settings, "spark").identity;
  const homeOf = (engine: EngineName): string | undefined => (engine === "embedded" ? lake : cluster);
  const binding = new Binding(stage, map, { usual: usualEngine(settings), homeOf });
  return {
    settings,
    listen,
    withRetry,
    binding,
    stage,
    map,
    loadedColumns: (route) => loadedColumns(stage, route),
    dictionary: settings.source.database && new DictionaryReader(settings.source.database, withRetry),
    foldTurn: pLimit(1),
  };
}

/** The caller closes `engine`. */
export function withEngines(context: StageContext): MergeContext {
  return { ...context, engine: new TableEngines(context.settings, context.stage.store, context.binding) };
}

/** Asks OCI for the namespace where `stage.url` lacks it, as a URL from a Replicat's properties does. */
export async function withStageNamespace({ stageCompartment, ...settings }: Settings): Promise<Settings> {
  if (!stageCompartment) return settings;
  const { id: compartmentId, place } = stageCompartment;
  const { ObjectStorage } = await import("../storage/oci/object-storage.js");
  const storage = await ObjectStorage.open(ociSettings(settings));
  const { value: namespace } = await storage.call(`find the namespace of the bucket at ${place}`, (sdk) =>
    sdk((client) => client.getNamespace({ compartmentId })),
  );
  return { ...settings, stage: { ...settings.stage, url: settings.stage.url.replace("@/", `@${namespace}/`) } };
}
