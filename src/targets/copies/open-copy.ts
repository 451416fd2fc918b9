import type { CopyTarget } from "../../model/copy.js";
import { type CopySettings, kindOfCopy } from "../../settings/copies/copy-settings.js";
import type { Settings } from "../../settings/settings.js";

/** Loads a copy's driver. The first call connects. */
export async function openCopy(copy: CopySettings, settings: Settings): Promise<CopyTarget> {
  return kindOfCopy(copy.url) === "Cassandra"
    ? (await import("./cassandra/cassandra-copy.js")).openCassandraCopy(copy, settings)
    : (await import("./postgresql/postgresql-copy.js")).openPostgresqlCopy(copy);
}
