import { resolve } from "node:path";
import { parseJdbcUrl } from "./jdbc-url.js";
import type { Settings } from "./settings.js";

export type PrincipalKind = "instance-principal" | "resource-principal" | "oke-workload-identity";

export interface OciSettings {
  /** By default `config-file`, under which a profile with a `security_token_file` is a session token too. */
  auth?: "config-file" | "session-token" | PrincipalKind;
  /** By default `$OCI_CONFIG_FILE`, else `~/.oci/config`. */
  configFile?: string;
  profile?: string;
  /** By default that of the profile or the principal. */
  region?: string;
  /** Object Storage's URL, where it is not the region's public one. */
  endpoint?: string;
}

const PRINCIPALS: Record<string, OciSettings["auth"]> = {
  resource_principal: "resource-principal",
  instance_principal: "instance-principal",
};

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
