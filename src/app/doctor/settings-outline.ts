import { kindOfCopy } from "../../settings/copies/copy-settings.js";
import { parseJdbcUrl } from "../../settings/jdbc-url.js";
import type { Settings } from "../../settings/settings.js";
import { kindOf } from "../../sources/database/dictionary.js";

/** What a report shows of the settings: counts, switches and choices among fixed words, and no text that a user wrote. */
export function outlineOf({ engine, stage, lake, oci, queue, source, map = [], copies, replicat }: Settings): object {
  return {
    engine: engine?.url ? clusterOutline(engine.url) : "embedded",
    defaultEngine: engine?.default,
    deletionVectors: engine?.deletionVectors,
    stage: storeKind(stage.url),
    stageFormat: stage.format,
    lake: storeKind(lake),
    ociAuth: oci.auth,
    queue: queue !== undefined,
    sources: (["folder", "queue", "dataStream", "kafka", "database"] as const).filter((name) => source[name]),
    database: source.database && kindOf(source.database.url),
    capture: source.database && Boolean(source.database.capture),
    replicat: replicat !== undefined,
    mapRules: map.length,
    modes: [...new Set(map.map(({ mode }) => mode))],
    copies: copies.map(({ url }) => kindOfCopy(url)),
    proxy: ["HTTPS_PROXY", "ALL_PROXY"].some((name) => process.env[name] || process.env[name.toLowerCase()]),
  };
}

function clusterOutline(url: string): object | string {
  try {
    const { aidp, transport, tls } = parseJdbcUrl(url);
    return { server: aidp ? "AIDP" : "Spark", transport, tls };
  } catch {
    return "a URL that is not valid";
  }
}

function storeKind(url: string): string {
  return ["oci", "s3"].find((scheme) => url.startsWith(`${scheme}://`)) ?? (url.includes("://") ? "other" : "folder");
}
