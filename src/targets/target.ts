import { relative, resolve } from "node:path";
import type { Column } from "../model/column.js";
import type { Engine } from "../model/engine.js";
import type { Store } from "../model/store.js";
import type { TableName } from "../model/table-name.js";
import { parseJdbcUrl } from "../settings/jdbc-url.js";
import { lakeFolder, localFolder } from "../settings/local-path.js";
import { ociSettings } from "../settings/oci-settings.js";
import { readCertificates } from "../settings/read-file.js";
import type { Settings } from "../settings/settings.js";
import type { Lake } from "../storage/lake/lake.js";
import { openLake } from "../storage/lake/open-lake.js";
import { registerOnSpark } from "./spark/register.js";
import { addColumnsStatement, createStatement } from "./spark/table-statements.js";

/** Where the tables are, as the settings name it. Asking about it loads no engine and wakes no cluster. */
export interface Target {
  /** Names the target in messages, and in the stage that is bound to it. */
  identity: string;
  /** Opens the tables' folder or bucket, where this process writes them itself. Undefined where a cluster does. */
  openLake?(): Promise<Lake>;
  /** Its engine cannot read a stage on this machine's disk. */
  needsBucket: boolean;
  open(store: Store): Promise<Engine>;
  /** Gives a Delta table a name in the catalog, where there is one. False if another table has that name. */
  register?(engine: Engine, table: TableName, files: { id: string; location: string }): Promise<boolean>;
}

export function targetOf(settings: Settings): Target {
  const url = settings.engine?.url;
  return url ? sparkTarget(settings, url) : embeddedTarget(settings);
}

/** The statement that creates a table, or adds the columns to one that exists, for people to read. It is Spark SQL. */
export function describeColumns(settings: Settings, table: TableName, columns: Column[], exists: boolean): string {
  return exists ? addColumnsStatement(table, columns) : createStatement(table, columns, hasDeletionVectors(settings));
}

/** Whether new tables get deletion vectors. A local lake is often read by tools that do not know them. */
function hasDeletionVectors(settings: Settings): boolean {
  const { engine } = settings;
  return engine?.deletionVectors ?? (engine?.url !== undefined || lakeFolder(settings) === undefined);
}

function embeddedTarget(settings: Settings): Target {
  return {
    get identity() {
      return `the embedded engine's lake at ${lakeName(settings)}`;
    },
    openLake: () => openLake(settings),
    needsBucket: false,
    open: async (store) =>
      (await import("./embedded/embedded-engine.js")).openEmbeddedEngine({
        lake: await openLake(settings),
        store,
        deletionVectors: hasDeletionVectors(settings),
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
  const { ca, timeout, s3Scheme } = settings.engine ?? {};
  const { identity, aidp } = parseJdbcUrl(url);
  return {
    identity,
    needsBucket: aidp !== undefined,
    register: (engine, table, files) => registerOnSpark(engine, table, files, s3Scheme),
    open: async (store) =>
      (await import("./spark/spark-engine.js")).openSparkEngine({
        url,
        format: settings.stage.format,
        store,
        deletionVectors: hasDeletionVectors(settings),
        signer: aidp && (await import("../storage/oci/signer.js")).ociSigner(ociSettings(settings)),
        ca: ca === undefined ? undefined : await readCertificates(resolve(settings.folder, ca)),
        statementTimeoutMs: timeout,
        s3Scheme,
      }),
  };
}
