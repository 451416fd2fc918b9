import { relative, resolve } from "node:path";
import type { Column } from "../model/column.js";
import type { Capabilities, Engine } from "../model/engine.js";
import { type EngineName, LAKE_AT } from "../model/engines.js";
import { StagemergeError } from "../model/errors.js";
import type { FormatName, Store } from "../model/store.js";
import type { TableName } from "../model/table-name.js";
import { usualEngine } from "../settings/engine-choice.js";
import { parseJdbcUrl } from "../settings/jdbc-url.js";
import { lakeFolder, localFolder } from "../settings/local-path.js";
import { ociSettings } from "../settings/oci-settings.js";
import { readCertificates } from "../settings/read-file.js";
import type { Settings } from "../settings/settings.js";
import { openLake } from "../storage/lake/open-lake.js";
import { embeddedCapabilities } from "./embedded/capabilities.js";
import { SPARK_CAPABILITIES } from "./spark/capabilities.js";
import type { SparkEngine } from "./spark/spark-engine.js";
import { addColumnsStatement, createStatement } from "./spark/table-statements.js";

/** An engine as the settings name it. Asking about it loads no engine and wakes no cluster. */
export interface Target {
  /** Names the target in messages, and in the stage that is bound to it. */
  identity: string;
  format: FormatName;
  capabilities: Capabilities;
  /** Its engine cannot read this machine's disk. */
  needsBucket: boolean;
  open(store: Store): Promise<Engine>;
}

export function targetOf(settings: Settings, engine: EngineName = usualEngine(settings)): Target {
  if (engine === "embedded") return embeddedTarget(settings);
  if (settings.engine?.url) return sparkTarget(settings, settings.engine.url);
  throw new StagemergeError("config", "The settings name no cluster", { fix: "Set `engine.url` to Spark's JDBC URL." });
}

/** The statement that creates a table, or adds the columns to one that exists, for people to read. It is Spark SQL. */
export function describeColumns(
  settings: Settings,
  table: TableName,
  columns: Column[],
  exists: boolean,
  engine: EngineName = usualEngine(settings),
): string {
  return exists
    ? addColumnsStatement(table, columns)
    : createStatement(table, columns, hasDeletionVectors(settings, engine));
}

/** Whether new tables get deletion vectors. A local lake is often read by tools that do not know them. */
function hasDeletionVectors(settings: Settings, engine: EngineName): boolean {
  return settings.engine?.deletionVectors ?? (engine === "spark" || lakeFolder(settings) === undefined);
}

function embeddedTarget(settings: Settings): Target {
  return {
    get identity() {
      return LAKE_AT + lakeName(settings);
    },
    format: "parquet",
    get capabilities() {
      return embeddedCapabilities(lakeFolder(settings) !== undefined);
    },
    needsBucket: false,
    open: async (store) =>
      (await import("./embedded/embedded-engine.js")).openEmbeddedEngine({
        lake: await openLake(settings),
        store,
        deletionVectors: hasDeletionVectors(settings, "embedded"),
      }),
  };
}

/** A local lake is named from the stage's folder, so that the two can be moved together. */
function lakeName(settings: Settings): string {
  const [lake, stage] = [lakeFolder(settings), localFolder(settings.stage.url, settings)];
  if (lake === undefined) return settings.lake.replace(/\/+$/, "");
  return stage === undefined ? lake : relative(stage, lake).replaceAll("\\", "/");
}

function sparkTarget(settings: Settings, url: string): Target {
  const { identity, aidp } = parseJdbcUrl(url);
  return {
    identity,
    needsBucket: aidp !== undefined,
    format: settings.stage.format,
    capabilities: SPARK_CAPABILITIES,
    open: (store) => openSpark(settings, url, store),
  };
}

export async function openSpark(settings: Settings, url: string, store: Store): Promise<SparkEngine> {
  const { ca, timeout, s3Scheme } = settings.engine ?? {};
  return (await import("./spark/spark-engine.js")).openSparkEngine({
    url,
    format: settings.stage.format,
    store,
    deletionVectors: hasDeletionVectors(settings, "spark"),
    signer: parseJdbcUrl(url).aidp && (await import("../storage/oci/signer.js")).ociSigner(ociSettings(settings)),
    ca: ca === undefined ? undefined : await readCertificates(resolve(settings.folder, ca)),
    statementTimeoutMs: timeout,
    s3Scheme,
  });
}
