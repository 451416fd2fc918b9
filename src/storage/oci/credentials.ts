import { createPrivateKey, type KeyObject } from "node:crypto";
import { codeOf, StagemergeError } from "../../model/errors.js";
import type { OciSettings } from "../../settings/oci-settings.js";
import { principalCredentials } from "./principal.js";
import { type Profile, readProfile } from "./profile.js";

export interface SigningKey {
  keyId: string;
  privateKey: KeyObject;
}

export interface Credentials {
  region: string | undefined;
  /** Call this for each request, since tokens and their keys are renewed. */
  signingKey(): Promise<SigningKey>;
}

export async function loadCredentials(settings: OciSettings): Promise<Credentials> {
  const { auth = "config-file" } = settings;
  const { region, signingKey } =
    auth === "config-file" || auth === "session-token"
      ? fromProfile(await readProfile(settings.configFile, settings.profile), auth === "session-token")
      : await principalCredentials(auth);
  return { region: settings.region ?? region ?? process.env.OCI_REGION, signingKey };
}

function fromProfile(profile: Profile, sessionOnly: boolean): Credentials {
  // A profile with a key of its own must not be paired with the DEFAULT profile's token.
  const session = sessionOnly || profile.definedWith("security_token_file", "key_file");
  let last: { pem: string; key: KeyObject } | undefined;
  const parse = (pem: string): KeyObject => {
    if (last?.pem !== pem) last = { pem, key: parseKey(pem, profile) };
    return last.key;
  };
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
