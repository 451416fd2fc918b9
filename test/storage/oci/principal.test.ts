import { createPublicKey, type KeyObject } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { beforeEach, expect, test, vi } from "vitest";
import { loadCredentials } from "../../../src/storage/oci/credentials.js";
import { ociSigner, type Signer } from "../../../src/storage/oci/signer.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { listen } from "../../support/listen.js";
import { signatureFault } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";

const OKE = { auth: "oke-workload-identity" } as const;
const MINUTE = 60_000;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  return () => void vi.useRealTimers().unstubAllEnvs();
});

/** OKE's token service: for a pod's service account token and public key, it gives a token of 20 minutes. */
async function startCluster() {
  const folder = scratchFolder();
  const certificate = selfSignedCertificate();
  const keys = new Map<string, KeyObject>();
  let account = "";
  const server = createServer(certificate, async (request, response) => {
    const { podKey } = (await json(request)) as { podKey: string };
    if (cluster.isDown || request.headers.authorization !== `Bearer ${account}`) return response.writeHead(401).end();
    const parts = [{ alg: "none" }, { exp: Math.round((Date.now() + 20 * MINUTE) / 1000), jti: keys.size }, "-"];
    const token = `ST$${parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}`;
    keys.set(token, createPublicKey({ key: Buffer.from(podKey, "base64"), format: "der", type: "spki" }));
    return response.end(Buffer.from(JSON.stringify({ token })).toString("base64"));
  });
  const cluster = {
    keys,
    isDown: false,
    rotateAccount() {
      account += "x";
      writeFileSync(join(folder, "token"), account);
    },
    async verdict(signer: Signer): Promise<string> {
      const headers = await signer({ method: "GET", url: new URL("https://127.0.0.1/"), headers: {} });
      return signatureFault({ method: "GET", url: "/", headers }, keys) ?? "accepted";
    },
  };
  cluster.rotateAccount();
  writeFileSync(join(folder, "ca.crt"), certificate.cert);
  vi.stubEnv("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  vi.stubEnv("KUBERNETES_SERVICE_PORT_PROXYMUX", String(await listen(server)));
  vi.stubEnv("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH", join(folder, "ca.crt"));
  vi.stubEnv("OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH", join(folder, "token"));
  return cluster;
}

test("a pod's token is renewed early and once for all sessions, with the service account's newest token", async () => {
  const cluster = await startCluster();
  const signer = ociSigner(OKE);
  for (const [minutes, tokens] of [
    [0, 1],
    [9, 1],
    [2, 2],
    [60, 3],
  ] as const) {
    vi.setSystemTime(Date.now() + minutes * MINUTE);
    cluster.rotateAccount();
    const verdicts = await Promise.all(Array.from({ length: 8 }, () => cluster.verdict(signer)));
    expect([new Set(verdicts), cluster.keys.size]).toEqual([new Set(["accepted"]), tokens]);
  }
});

test("while a renewal fails the old token serves with its own key, and its end is an outage", async () => {
  const cluster = await startCluster();
  const signer = ociSigner(OKE);
  await cluster.verdict(signer);
  cluster.isDown = true;
  vi.setSystemTime(Date.now() + 15 * MINUTE);
  expect(await cluster.verdict(signer)).toBe("accepted");
  vi.setSystemTime(Date.now() + 15 * MINUTE);
  await expect(cluster.verdict(signer)).rejects.toMatchObject({ kind: "transient" });
  cluster.isDown = false;
  expect([await cluster.verdict(signer), cluster.keys.size]).toEqual(["accepted", 2]);
});

test("a pod takes its region from the environment, and a machine that is no pod is told so", async () => {
  await startCluster();
  vi.stubEnv("OCI_RESOURCE_PRINCIPAL_REGION", "eu-frankfurt-1");
  expect((await loadCredentials(OKE)).region).toBe("eu-frankfurt-1");
  vi.stubEnv("KUBERNETES_SERVICE_HOST", undefined);
  await expect(loadCredentials(OKE)).rejects.toMatchObject({ kind: "config", fix: expect.stringContaining("OKE") });
});
