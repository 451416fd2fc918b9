import type { KeyObject } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { ociSigner, type Signer } from "../../../src/storage/oci/signer.js";
import { createOciIdentity, type OciIdentity, signatureFault } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";

const REQUEST = {
  method: "POST",
  url: new URL("https://gateway.example:8443/cliservice/key?a=b"),
  headers: { "Content-Type": "application/x-thrift", cookie: "a=1" },
  body: Buffer.from([0x80, 0x01, 0xff, 0x00]),
};

let home: string;
let identity: OciIdentity;
let configFile: string;
let config: string;

beforeEach(() => {
  home = scratchFolder();
  identity = createOciIdentity(home);
  configFile = identity.configFile;
  config = readFileSync(configFile, "utf8");
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function verdict(signer: Signer, keyId = identity.keyId, key: KeyObject = identity.publicKey): Promise<string> {
  const received = { method: "POST", url: "/cliservice/key?a=b", headers: await signer(REQUEST) };
  return signatureFault(received, new Map([[keyId, key]]), REQUEST.body) ?? "accepted";
}

function encryptKey(type: "pkcs1" | "pkcs8"): void {
  const pem = identity.privateKey.export({ type, format: "pem", cipher: "aes-128-cbc", passphrase: "open #sesame" });
  writeFileSync(identity.keyFile, pem);
}

test("signs a binary body, and keeps the caller's headers", async () => {
  const signer = ociSigner({ configFile });
  expect(await verdict(signer)).toBe("accepted");
  expect(await verdict(signer, identity.keyId, createOciIdentity(scratchFolder()).publicKey)).toBe("wrong signature");
  expect(await signer(REQUEST)).toMatchObject({
    cookie: "a=1",
    host: "gateway.example:8443",
    "content-type": "application/x-thrift",
    "content-length": "4",
    authorization: expect.stringContaining("date (request-target) host content-length content-type x-content-sha256"),
  });
});

describe("a config file", () => {
  test("may be saved on Windows, with the console's comment left in and ~ for the home folder", async () => {
    vi.stubEnv("HOME", home);
    const typed = config.replace(/key_file=.*/, "key_file = ~/key.pem # TODO");
    writeFileSync(configFile, `\uFEFF${typed.replaceAll("\n", "\r\n")}`);
    writeFileSync(identity.keyFile, `${readFileSync(identity.keyFile)}OCI_API_KEY`.replaceAll("\n", "\r\n"));
    expect(await verdict(ociSigner({ configFile: "~/config" }))).toBe("accepted");
  });

  test("may be named in the environment, and lack a DEFAULT profile without a word printed", async () => {
    const info = vi.spyOn(console, "info");
    vi.stubEnv("OCI_CONFIG_FILE", configFile);
    writeFileSync(configFile, config.replace("DEFAULT", "PROD"));
    expect(await verdict(ociSigner({ profile: "PROD" }))).toBe("accepted");
    expect(info).not.toHaveBeenCalled();
  });

  test("passes DEFAULT's entries on to a profile, but not its token to one with its own key", async () => {
    writeFileSync(configFile, `${config}security_token_file=none\n[PROD]\nkey_file=${identity.keyFile}\n`);
    expect(await verdict(ociSigner({ configFile, profile: "PROD" }))).toBe("accepted");
  });

  test.each(["pkcs1", "pkcs8"] as const)("may name an encrypted %s key", async (type) => {
    encryptKey(type);
    writeFileSync(configFile, `${config}pass_phrase=open #sesame\n`);
    expect(await verdict(ociSigner({ configFile }))).toBe("accepted");
  });
});

test("a session's token and key are read again once renewed", async () => {
  const tokenFile = join(home, "token");
  writeFileSync(configFile, `[DEFAULT]\nkey_file=${identity.keyFile}\nsecurity_token_file=${tokenFile}\n`);
  writeFileSync(tokenFile, "first\n");
  const signer = ociSigner({ configFile });
  expect(await verdict(signer, "ST$first")).toBe("accepted");
  const renewed = createOciIdentity(home);
  writeFileSync(tokenFile, "second");
  expect(await verdict(signer, "ST$second", renewed.publicKey)).toBe("accepted");
});

describe("a resource principal", () => {
  test("signs with the token and key that its environment names", async () => {
    const token = ['{"alg":"none"}', '{"exp":99999999999}', "-"].map((part) => Buffer.from(part).toString("base64url"));
    writeFileSync(join(home, "token"), token.join("."));
    vi.stubEnv("OCI_RESOURCE_PRINCIPAL_VERSION", "2.2");
    vi.stubEnv("OCI_RESOURCE_PRINCIPAL_RPST", join(home, "token"));
    vi.stubEnv("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM", identity.keyFile);
    vi.stubEnv("OCI_RESOURCE_PRINCIPAL_REGION", "eu-frankfurt-1");
    expect(await verdict(ociSigner({ auth: "resource-principal" }), `ST$${token.join(".")}`)).toBe("accepted");
  });

  test("says what its environment lacks", async () => {
    vi.stubEnv("OCI_RESOURCE_PRINCIPAL_VERSION", undefined);
    await expect(ociSigner({ auth: "resource-principal" })(REQUEST)).rejects.toThrow("OCI_RESOURCE_PRINCIPAL_VERSION");
  });
});

describe("a mistake is named, and no secret shown", () => {
  const pem = (): string => String(identity.privateKey.export({ type: "pkcs8", format: "pem" }));
  const publicPem = (): string => String(identity.publicKey.export({ type: "spki", format: "pem" }));
  const keyLine = (): string => pem().split("\n")[1] ?? "";
  const save = (text: string): void => writeFileSync(configFile, text);
  const lock = (entry: string): void => {
    encryptKey("pkcs8");
    save(config + entry);
  };

  test.each<[string, () => void]>([
    ["config: there is no such file", () => rmSync(configFile)],
    ["has no profile DEFAULT", () => save(config.replace("DEFAULT", "PROD"))],
    ["There is no fingerprint in profile DEFAULT", () => save(config.replace(/fingerprint.*/, ""))],
    ["has a line that is not", () => save(config + keyLine())],
    ["Cannot read the key_file of profile DEFAULT", () => save(`${config}key_file=${keyLine()}`)],
    ["is not a private key", () => writeFileSync(identity.keyFile, publicPem())],
    ["pass_phrase is missing", () => lock("")],
    ["pass_phrase is wrong", () => lock("pass_phrase=sesame")],
  ])("%s", async (message, spoil) => {
    spoil();
    const error = await ociSigner({ configFile })(REQUEST).catch((error: unknown) => error);
    expect(error).toMatchObject({ kind: "config", message: expect.stringContaining(message) });
    for (const secret of [keyLine(), "sesame"]) expect(inspect(error)).not.toContain(secret);
  });

  test("session-token without a token", async () => {
    await expect(ociSigner({ configFile, auth: "session-token" })(REQUEST)).rejects.toThrow("no security_token_file");
  });
});
