import { resolve } from "node:path";
import { z } from "zod";
import { text, word } from "./fields.js";
import { parseJdbcUrl } from "./jdbc-url.js";
import type { Settings } from "./settings.js";

const PRINCIPAL_KINDS = ["instance-principal", "resource-principal", "oke-workload-identity"] as const;

export const ociSchema = z.strictObject({
  /** By default `config-file`, under which a profile with a `security_token_file` is a session token too. */
  auth: word("config-file", "session-token", ...PRINCIPAL_KINDS).optional(),
  /** By default `$OCI_CONFIG_FILE`, else `~/.oci/config`. */
  configFile: text.optional(),
  profile: text.optional(),
  /** By default the region of the profile or the principal. */
  region: text.optional(),
  /** Object Storage's URL, where it is not the region's public one. */
  endpoint: z.url().optional(),
});

export type OciSettings = z.output<typeof ociSchema>;
export type PrincipalKind = (typeof PRINCIPAL_KINDS)[number];

const PRINCIPALS: Record<string, OciSettings["auth"]> = {
  resource_principal: "resource-principal",
  instance_principal: "instance-principal",
};

/** The `oci` settings. What they leave out is taken from the JDBC URL of Oracle AI Data Platform, if it is there. */
export function ociSettings({ oci, engine, folder }: Settings): OciSettings {
  const fromUrl = engine?.url ? parseJdbcUrl(engine.url).aidp : undefined;
  const configFile = oci.configFile ?? fromUrl?.configFile;
  return {
    ...oci,
    profile: oci.profile ?? fromUrl?.profile,
    auth: oci.auth ?? PRINCIPALS[fromUrl?.tokenAuthType?.toLowerCase() ?? ""],
    configFile: configFile === undefined || configFile.startsWith("~") ? configFile : resolve(folder, configFile),
  };
}
