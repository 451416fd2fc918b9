import { createPrivateKey } from "node:crypto";
import pTimeout from "p-timeout";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { PrincipalKind } from "../../settings/oci-settings.js";
import type { Credentials, SigningKey } from "./credentials.js";

/** What the SDK's providers of principals have in common. */
interface Provider {
  getKeyId(): Promise<string>;
  getPrivateKey(): string;
  getRegion?(): { regionId: string } | undefined;
  closeProvider(): void;
}

interface Token {
  key: SigningKey;
  region: string | undefined;
  /** Milliseconds since 1970. */
  expiresAt: number;
}

/** The SDK's calls for a token have no time limit of their own. */
const TIMEOUT_MS = 60_000;
const SHORTEST_PAUSE_MS = 5000;

/** Signs in as a principal, and renews the token halfway to its expiry. If that fails, the old token serves on. */
export async function principalCredentials(kind: PrincipalKind): Promise<Credentials> {
  let token = await signIn(kind, "config");
  let renewAt = halfwayTo(token.expiresAt);
  let renewal: Promise<void> | undefined;
  const renew = async (): Promise<void> => {
    try {
      token = await signIn(kind, "transient");
    } catch (error) {
      if (Date.now() + SHORTEST_PAUSE_MS >= token.expiresAt) throw error;
    } finally {
      renewal = undefined;
    }
    renewAt = halfwayTo(token.expiresAt);
  };
  return {
    region: token.region,
    async signingKey() {
      if (Date.now() >= renewAt) renewal ??= renew();
      await renewal;
      return token.key;
    },
  };
}

/**
 * Takes a new provider for each token. One that renews its own swaps the key first, so a caller could get the token of
 * another key, and it never reads Kubernetes' rotated service account token again.
 */
async function signIn(kind: PrincipalKind, errorKind: "config" | "transient"): Promise<Token> {
  const ask = async (): Promise<Token> => {
    const provider = await newProvider(kind);
    try {
      const keyId = (await provider.getKeyId()).trim();
      const region = provider.getRegion?.()?.regionId ?? process.env.OCI_RESOURCE_PRINCIPAL_REGION;
      return {
        key: { keyId, privateKey: createPrivateKey(provider.getPrivateKey()) },
        region,
        expiresAt: expiryOf(keyId),
      };
    } finally {
      provider.closeProvider();
    }
  };
  try {
    return await pTimeout(ask(), { milliseconds: TIMEOUT_MS });
  } catch (error) {
    const place =
      kind === "oke-workload-identity" ? "in a pod of an enhanced OKE cluster" : "on a resource in a dynamic group";
    throw new StagemergeError(errorKind, `Cannot sign in to OCI by ${kind}: ${messageOf(error)}`, {
      fix: `This works only inside OCI, ${place}. Elsewhere, use an OCI config file.`,
    });
  }
}

async function newProvider(kind: PrincipalKind): Promise<Provider> {
  const { default: sdk } = await import("oci-common");
  if (kind === "instance-principal") return new sdk.InstancePrincipalsAuthenticationDetailsProviderBuilder().build();
  if (kind === "resource-principal") return sdk.ResourcePrincipalAuthenticationDetailsProvider.builder();
  // An empty path means the one at which Kubernetes mounts the file.
  return sdk.OkeWorkloadIdentityAuthenticationDetailsProvider.builder(
    process.env.OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH ?? "",
    process.env.OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH ?? "",
  );
}

/** A key id is `ST$` and a JSON Web Token. */
function expiryOf(keyId: string): number {
  const claims = JSON.parse(Buffer.from(keyId.split(".")[1] ?? "", "base64url").toString());
  return Number(claims.exp) * 1000 || 0;
}

function halfwayTo(time: number): number {
  return Date.now() + Math.max((time - Date.now()) / 2, SHORTEST_PAUSE_MS);
}
