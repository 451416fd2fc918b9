import { createPrivateKey, type KeyObject } from "node:crypto";
import pTimeout from "p-timeout";
import { codeOf, messageOf, StagemergeError } from "../core/errors.js";
import { type Profile, readProfile } from "./profile.js";

export interface OciSettings {
  /** By default `config-file`, under which a profile with a `security_token_file` is a session token too. */
  auth?: "config-file" | "session-token" | "instance-principal" | "resource-principal";
  /** By default `$OCI_CONFIG_FILE`, else `~/.oci/config`. */
  configFile?: string;
  profile?: string;
  /** By default that of the profile or the principal. */
  region?: string;
  /** Object Storage's URL, where it is not the region's public one. */
  endpoint?: string;
}

export interface SigningKey {
  keyId: string;
  privateKey: KeyObject;
}

export interface Credentials {
  region: string | undefined;
  /** To be asked for each request, since tokens and their keys are renewed. */
  signingKey(): Promise<SigningKey>;
}

/** What the SDK's providers of instance and resource principals have in common. */
interface Principal {
  getKeyId(): Promise<string>;
  getPrivateKey(): string;
  getRegion(): { regionId: string } | undefined;
}

const PRINCIPAL_TIMEOUT_MS = 60_000;

export async function loadCredentials(settings: OciSettings): Promise<Credentials> {
  const { region, signingKey } =
    settings.auth === "instance-principal" || settings.auth === "resource-principal"
      ? await fromPrincipal(settings.auth)
      : fromProfile(await readProfile(settings.configFile, settings.profile), settings.auth === "session-token");
  return { region: settings.region ?? region ?? process.env.OCI_REGION, signingKey };
}

function fromProfile(profile: Profile, sessionOnly: boolean): Credentials {
  // A profile with a key of its own must not be paired with the DEFAULT profile's token.
  const session = sessionOnly || profile.definedWith("security_token_file", "key_file");
  const parse = rememberingLast((pem) => parseKey(pem, profile));
  const keyId = async (): Promise<string> =>
    session
      ? `ST$${(await profile.readFile("security_token_file")).trim()}`
      : ["tenancy", "user", "fingerprint"].map((name) => profile.require(name)).join("/");
  return {
    region: profile.get("region"),
    signingKey: async () => ({ keyId: await keyId(), privateKey: parse(await profile.readFile("key_file")) }),
  };
}

function parseKey(pem: string, profile: Profile): KeyObject {
  const passphrase = profile.get("pass_phrase");
  try {
    return createPrivateKey({ key: pem, passphrase: passphrase ?? "" });
  } catch (error) {
    const cause = !pem.includes("ENCRYPTED")
      ? `is not a private key in PEM form (${codeOf(error)})`
      : `is encrypted, and its pass_phrase is ${passphrase === undefined ? "missing" : "wrong"}`;
    throw new StagemergeError("config", `The key_file of ${profile.place} ${cause}`, {
      fix: "Set key_file to the private half of the API key, not the public one, and pass_phrase if it has one.",
    });
  }
}

async function fromPrincipal(auth: "instance-principal" | "resource-principal"): Promise<Credentials> {
  const { default: sdk } = await import("oci-common");
  const principal = await askPrincipal<Principal>("config", auth, async () =>
    auth === "instance-principal"
      ? new sdk.InstancePrincipalsAuthenticationDetailsProviderBuilder().build()
      : sdk.ResourcePrincipalAuthenticationDetailsProvider.builder(),
  );
  const parse = rememberingLast(createPrivateKey);
  return {
    region: principal.getRegion()?.regionId,
    signingKey: () =>
      // The id comes first, because renewing the token also replaces the key.
      askPrincipal("transient", auth, async () => ({
        keyId: (await principal.getKeyId()).trim(),
        privateKey: parse(principal.getPrivateKey()),
      })),
  };
}

/** The SDK's calls for a principal's token have no time limit of their own. */
async function askPrincipal<T>(kind: "config" | "transient", auth: string, ask: () => Promise<T>): Promise<T> {
  try {
    return await pTimeout(ask(), { milliseconds: PRINCIPAL_TIMEOUT_MS });
  } catch (error) {
    throw new StagemergeError(kind, `Cannot sign in to OCI by ${auth}: ${messageOf(error)}`, {
      fix: "This works only inside OCI, on a resource in a dynamic group. Elsewhere, use an OCI config file.",
    });
  }
}

function rememberingLast(parse: (pem: string) => KeyObject): (pem: string) => KeyObject {
  let last: { pem: string; key: KeyObject } | undefined;
  return (pem) => {
    if (last?.pem !== pem) last = { pem, key: parse(pem) };
    return last.key;
  };
}
