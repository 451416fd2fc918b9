import { createHash, generateKeyPairSync, type KeyObject, verify } from "node:crypto";
import { writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";

export interface OciIdentity {
  configFile: string;
  keyFile: string;
  keyId: string;
  publicKey: KeyObject;
  privateKey: KeyObject;
}

const CLOCK_TOLERANCE_MS = 5 * 60_000;

/** Writes a throw-away API key, and an OCI config file whose DEFAULT profile uses it, into `folder`. */
export function createOciIdentity(folder: string): OciIdentity {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const digest = createHash("md5").update(publicKey.export({ type: "spki", format: "der" }));
  const fingerprint = digest.digest("hex").replace(/..(?!$)/g, "$&:");
  const [tenancy, user] = ["ocid1.tenancy.oc1..test", "ocid1.user.oc1..test"];
  const [configFile, keyFile] = [join(folder, "config"), join(folder, "key.pem")];
  writeFileSync(keyFile, privateKey.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
  // No region: a test that forgets the endpoint fails instead of calling Oracle.
  writeFileSync(
    configFile,
    `[DEFAULT]\nuser=${user}\nfingerprint=${fingerprint}\ntenancy=${tenancy}\nkey_file=${keyFile}\n`,
  );
  return { configFile, keyFile, keyId: `${tenancy}/${user}/${fingerprint}`, publicKey, privateKey };
}

/**
 * Why OCI would refuse this request's signature, if it would. Shares no code with the signer.
 * `body` is given where the signature has to cover it.
 */
export function signatureFault(
  { method = "", url, headers }: Pick<IncomingMessage, "method" | "url" | "headers">,
  keys: ReadonlyMap<string, KeyObject>,
  body?: Buffer,
): string | undefined {
  const pairs = /^Signature (.*)/.exec(headers.authorization ?? "")?.[1]?.matchAll(/(\w+)="([^"]*)"/g) ?? [];
  const fields = Object.fromEntries([...pairs].map(([, name, value]) => [name, value]));
  if (fields.version !== "1" || fields.algorithm !== "rsa-sha256") return "no signature of version 1";
  const key = keys.get(fields.keyId);
  if (!key) return "unknown key";

  const names: string[] = fields.headers.split(" ");
  const date = names.includes("x-date") ? "x-date" : "date";
  const ofBody = body ? ["content-length", "content-type", "x-content-sha256"] : [];
  const missing = [date, "(request-target)", "host", ...ofBody].find((name) => !names.includes(name));
  if (missing) return `${missing} is not signed`;
  if (!(Math.abs(Date.parse(String(headers[date])) - Date.now()) <= CLOCK_TOLERANCE_MS)) return "the clock is off";
  if (body && headers["x-content-sha256"] !== createHash("sha256").update(body).digest("base64")) return "another body";

  const values = { ...headers, "(request-target)": `${method.toLowerCase()} ${url}` } as Record<string, unknown>;
  const text = Buffer.from(names.map((name) => `${name}: ${values[name]}`).join("\n"));
  return verify("RSA-SHA256", text, key, Buffer.from(fields.signature, "base64")) ? undefined : "wrong signature";
}
