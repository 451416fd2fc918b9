import { readFile } from "node:fs/promises";
import { relative, resolve } from "node:path";
import pLimit from "p-limit";
import { localPath } from "../config/local-path.js";
import type { Settings } from "../config/settings.js";
import { messageOf, StagemergeError } from "../core/errors.js";
import type { Listener } from "../core/events.js";
import type { Patience } from "../core/patience.js";
import { DictionaryReader } from "../database/dictionary-reader.js";
import type { Engine } from "../engine/engine.js";
import { parseJdbcUrl } from "../engine/spark/jdbc-url.js";
import { TableMap } from "../map/table-map.js";
import type { OciSettings } from "../oci/credentials.js";
import type { MergeContext } from "../plan/context.js";
import { loadedColumns } from "../plan/loaded-columns.js";
import { Binding } from "../stage/binding.js";
import { Stage } from "../stage/stage.js";
import { FolderStore } from "../store/folder-store.js";
import { patientStore } from "../store/patient-store.js";
import type { Store } from "../store/store.js";

const PRINCIPALS: Record<string, OciSettings["auth"]> = {
  resource_principal: "resource-principal",
  instance_principal: "instance-principal",
};

/** All that the pipeline needs but the engine, which is slow to load and not always wanted. */
export type StageContext = Omit<MergeContext, "engine">;

export async function openStage(given: Settings, listen: Listener, patiently: Patience): Promise<StageContext> {
  const settings = await withStageNamespace(given);
  const store = patientStore(await openStore(settings.stage.url, settings), patiently);
  const binding = new Binding(store, targetOf(settings));
  const stage = new Stage(store);
  return {
    settings,
    listen,
    patiently,
    binding,
    stage,
    map: new TableMap(settings, (target) => stage.sourceOf(target)),
    loadedColumns: (route) => loadedColumns(stage, route),
    dictionary: settings.source.database && new DictionaryReader(settings.source.database, patiently),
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

export async function openEngine(settings: Settings, store: Store): Promise<Engine> {
  const { engine, stage, folder } = settings;
  if (!engine) {
    const { openEmbeddedEngine } = await import("../engine/embedded/embedded-engine.js");
    return openEmbeddedEngine({ lake: lakeFolder(settings), store });
  }
  const { openSparkEngine } = await import("../engine/spark/spark-engine.js");
  const { aidp } = parseJdbcUrl(engine.url);
  const signer = aidp && (await import("../oci/signer.js")).ociSigner(ociSettings(settings));
  const ca = engine.ca === undefined ? undefined : await readCertificates(resolve(folder, engine.ca));
  return openSparkEngine({
    url: engine.url,
    format: stage.format,
    store,
    deletionVectors: engine.deletionVectors,
    signer,
    ca,
    statementTimeoutMs: engine.timeout,
  });
}

export async function openStore(url: string, settings: Settings): Promise<Store> {
  const folder = localFolder(url, settings);
  if (folder !== undefined) return new FolderStore(folder);
  return (await import("../store/oci-store.js")).openOciStore(url, ociSettings(settings));
}

/** The folder that a setting names; undefined if it names a bucket. */
export function localFolder(url: string, { folder }: Settings): string | undefined {
  if (url.startsWith("oci://")) return undefined;
  return localPath(url, folder, "Give a folder, or oci://bucket@namespace/prefix.");
}

/** Where the embedded engine keeps its tables. With `engine` set, nothing reads or writes there. */
export function lakeFolder({ lake, folder, engine }: Settings): string {
  if (engine) return resolve(folder, lake);
  return localPath(lake, folder, "Set `lake` to a folder. For tables in a bucket, use Spark (`engine.url`).");
}

/** The `oci` settings, with what AIDP's JDBC URL says where they are silent. */
export function ociSettings({ oci, engine, folder }: Settings): OciSettings {
  const fromUrl = engine && parseJdbcUrl(engine.url).aidp;
  const configFile = oci.configFile ?? fromUrl?.configFile;
  return {
    ...oci,
    profile: oci.profile ?? fromUrl?.profile,
    auth: oci.auth ?? PRINCIPALS[fromUrl?.tokenAuthType?.toLowerCase() ?? ""],
    configFile: configFile === undefined || configFile.startsWith("~") ? configFile : resolve(folder, configFile),
  };
}

export function readCertificates(path: string): Promise<Buffer> {
  return readFile(path).catch((cause: unknown) => {
    throw new StagemergeError("config", `Cannot read the certificates in ${path}: ${messageOf(cause)}`, {
      fix: "Give `ca` the path of a PEM file.",
    });
  });
}

/** A local lake is named from the stage's folder, so that the two can be moved together. */
function targetOf(settings: Settings): string {
  if (settings.engine) return parseJdbcUrl(settings.engine.url).identity;
  const lake = lakeFolder(settings);
  const stage = localFolder(settings.stage.url, settings);
  return `the embedded engine's lake at ${stage === undefined ? lake : relative(stage, lake).replaceAll("\\", "/")}`;
}
