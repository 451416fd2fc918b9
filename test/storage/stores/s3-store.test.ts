import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { type LifecycleRule, ListMultipartUploadsCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { describe, expect, test } from "vitest";
import { parseS3Url } from "../../../src/storage/s3/bucket-url.js";
import { mayExpire } from "../../../src/storage/s3/lifecycle.js";
import { openS3Store, type S3Store } from "../../../src/storage/stores/s3-store.js";
import { PART_BYTES } from "../../../src/storage/stores/upload-file.js";
import { listen } from "../../support/listen.js";
import { hasS3, s3Environment } from "../../support/s3.js";
import { s3Place, sharedS3, useEnvironment } from "../../support/s3-in-tests.js";
import { type S3Fault, type S3Relay, totals } from "../../support/s3-relay.js";
import { scratchFolder } from "../../support/scratch.js";
import { all, HASTY } from "./support.js";

const BYTES = Buffer.from("some staged bytes");
const SHORT_SILENCE = { ...HASTY, silenceMs: 300 };

/** A store that has `a/1`, and has checked its server. */
async function usedStore(): Promise<{ store: S3Store; relay: S3Relay; url: string }> {
  const { url, relay } = await s3Place();
  const store = await openS3Store(url, HASTY);
  await store.putIfAbsent("a/1", BYTES);
  relay.take();
  return { store, relay, url };
}

function fileOf(content: Buffer | string): string {
  const file = join(scratchFolder(), "file");
  writeFileSync(file, content);
  return file;
}

/** What the server has, whatever a store would hide. */
async function leftIn(url: string): Promise<{ objects: number; uploads: number }> {
  const { admin } = await sharedS3();
  const { bucket: Bucket, prefix: Prefix } = parseS3Url(url);
  const { Contents = [] } = await admin.send(new ListObjectsV2Command({ Bucket, Prefix }));
  const { Uploads = [] } = await admin.send(new ListMultipartUploadsCommand({ Bucket }));
  return { objects: Contents.length, uploads: Uploads.filter(({ Key }) => Key?.startsWith(Prefix)).length };
}

describe.skipIf(!hasS3)("faults", () => {
  const passing: S3Fault[] = ["error", "throttle", "conflict", "reset", "lost-reply", "cut-body"];

  test.each(passing)("every call outlives one %s", async (fault) => {
    const { store, relay } = await usedStore();
    const despiteFault = <T>(call: () => Promise<T>): Promise<T> => {
      relay.failNext(fault);
      return call();
    };
    expect(await despiteFault(() => store.putIfAbsent("a/2", BYTES))).toBe(true);
    expect(await despiteFault(() => store.putIfAbsent("a/2", Buffer.from("other")))).toBe(false);
    expect(await despiteFault(() => store.get("a/2"))).toEqual(BYTES);
    expect(String(await despiteFault(() => store.getRange("a/2", 5, 6)))).toBe("staged");
    expect(await despiteFault(() => all(store.list("a")))).toEqual(["a/1", "a/2"]);
    await despiteFault(() => store.delete("a/2"));
    expect(await despiteFault(() => store.get("a/2"))).toBeUndefined();
  });

  test.each<S3Fault>(["error", "reset", "stall", "stalled-body"])("a lasting %s is transient", async (fault) => {
    const { relay, url } = await usedStore();
    relay.faultFor = () => fault;
    await expect((await openS3Store(url, { ...HASTY, silenceMs: 100 })).get("a/1")).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining(`Cannot read ${url}/a/1: `),
    });
  });

  test("a wrong bucket is never taken for an empty one", async () => {
    await s3Place();
    const store = await openS3Store("s3://typo/cdc", HASTY);
    const calls = [() => store.get("a"), () => store.getRange("a", 0, 1), () => all(store.list("a"))];
    for (const call of calls) {
      await expect(call()).rejects.toMatchObject({ kind: "store", message: expect.stringContaining("NoSuchBucket") });
    }
    await expect(store.putIfAbsent("a", BYTES)).rejects.toMatchObject({ kind: "store" });
  });

  test("a missing right is not a missing object", async () => {
    const { store, relay } = await usedStore();
    relay.faultFor = () => "denied";
    for (const call of [() => store.get("none"), () => store.delete("none")]) {
      await expect(call()).rejects.toMatchObject({ kind: "store", fix: expect.stringContaining("s3:ListBucket") });
    }
    expect(relay.requests).toHaveLength(2);
  });

  test("a user who may only read can read", async () => {
    const { relay, url } = await usedStore();
    useEnvironment(s3Environment(relay.endpoint, "reader"));
    const store = await openS3Store(url, HASTY);
    expect([await store.get("a/1"), await all(store.list(""))]).toEqual([BYTES, ["a/1"]]);
    expect(relay.requests.map(({ method }) => method)).toEqual(["GET", "GET"]);
    await expect(store.putIfAbsent("a/2", BYTES)).rejects.toMatchObject({ kind: "store" });
  });

  test("a wrong secret is a wrong setting", async () => {
    const { url } = await s3Place();
    useEnvironment({ AWS_SECRET_ACCESS_KEY: "hunter2" });
    await expect((await openS3Store(url, HASTY)).get("a")).rejects.toMatchObject({
      kind: "config",
      message: expect.stringContaining("SignatureDoesNotMatch"),
    });
  });
});

describe.skipIf(!hasS3)("the check of create-only writes", () => {
  test("takes three requests, once, and leaves nothing", async () => {
    const { url, relay } = await s3Place();
    const store = await openS3Store(url, HASTY);
    await Promise.all([1, 2, 3, 4].map((n) => store.putIfAbsent(`a/${n}`, BYTES)));
    await store.putIfAbsent("a/5", BYTES);
    expect(relay.requests).toHaveLength(3 + 5);
    expect(await leftIn(url)).toMatchObject({ objects: 5 });
  });

  test.each<S3Fault | undefined>([undefined, "lost-reply"])(
    "lets no write through to a server that ignores the header, with the fault %s",
    async (fault) => {
      const { url, relay } = await s3Place();
      relay.dropsIfNoneMatch = true;
      relay.failNext(undefined, fault);
      const store = await openS3Store(url, HASTY);
      const write = (n: number): Promise<unknown> => store.putIfAbsent(`a/${n}`, BYTES).catch((error) => error);
      for (const outcome of [...(await Promise.all([1, 2, 3].map(write))), await write(4)]) {
        expect(outcome).toMatchObject({ kind: "store", message: expect.stringContaining("ignores If-None-Match") });
      }
      expect(await leftIn(url)).toMatchObject({ objects: 0 });
    },
  );

  test("is made again after an outage, and a probe that is left is never listed", async () => {
    const { url, relay } = await s3Place();
    const store = await openS3Store(url, HASTY);
    relay.faultFor = () => "lost-reply";
    await expect(store.putIfAbsent("a/1", BYTES)).rejects.toMatchObject({ kind: "transient" });
    relay.failNext("lost-reply");
    expect(await store.putIfAbsent("a/1", BYTES)).toBe(true);
    expect([await all(store.list("")), (await leftIn(url)).objects]).toEqual([["a/1"], 2]);
  });
});

describe.skipIf(!hasS3)("requests", () => {
  test("a range costs only its bytes", async () => {
    const { store, relay } = await usedStore();
    await store.getRange("a/1", 5, 6);
    expect(relay.requests).toMatchObject([{ method: "GET", range: "bytes=5-10", bytesDown: 6 }]);
  });

  test("a listing fetches pages only as they are needed, and connections are used again", async () => {
    const { store, relay } = await usedStore();
    const paths = Array.from({ length: 32 }, (_, n) => `b/${10 + n}`);
    await Promise.all(paths.map((path) => store.put(path, BYTES)));
    await Promise.all(paths.map((path) => store.get(path)));
    await Promise.all(paths.map((path) => store.get(`${path}.none`)));
    expect(relay.connections).toBeLessThanOrEqual(paths.length + 1);
    relay.take();
    expect((await store.list("b")[Symbol.asyncIterator]().next()).value).toBe("b/10");
    expect(await all(store.list("b"))).toEqual(paths);
    expect(relay.requests.map(({ query }) => query.get("max-keys"))).toEqual(["16", "16", "1000"]);
  });

  test("a large file goes up in parts, and streams back whole to a reader that pauses", async () => {
    const { store, relay, url } = await usedStore();
    const bytes = randomBytes(2 * PART_BYTES + 1);
    relay.failNext(undefined, "reset");
    await store.putFile("big", fileOf(bytes));
    const parts = relay.take().filter(({ query }) => query.has("partNumber"));
    expect(totals(parts.filter(({ status }) => status === 200))).toMatchObject({ requests: 3, bytesUp: bytes.length });

    const chunks: Buffer[] = [];
    for await (const chunk of (await openS3Store(url, SHORT_SILENCE)).stream("big")) {
      if (chunks.push(chunk) === 1) await sleep(2 * SHORT_SILENCE.silenceMs);
    }
    expect(Buffer.concat(chunks).equals(bytes)).toBe(true);
  });

  test("an upload that fails leaves no parts", async () => {
    const { url, relay } = await s3Place();
    let during: unknown;
    relay.faultFor = async ({ query }) => {
      if (query.get("partNumber") !== "2") return undefined;
      during = await leftIn(url);
      return "denied";
    };
    const upload = (await openS3Store(url, HASTY)).putFile("big", fileOf(Buffer.alloc(PART_BYTES + 1)));
    await expect(upload).rejects.toMatchObject({ kind: "store" });
    expect([during, await leftIn(url)]).toMatchObject([{ uploads: 1 }, { objects: 0, uploads: 0 }]);
  });

  test("a stream never passes off a cut or missing object as whole", async () => {
    const { store, relay } = await usedStore();
    relay.failNext("cut-body");
    await expect(all(store.stream("a/1"))).rejects.toMatchObject({ kind: "transient" });
    await expect(all(store.stream("a/2"))).rejects.toThrow("no such object");
  });

  test("a server is reached by its host name, with no region, also from a profile", async () => {
    const { relay, url } = await usedStore();
    const endpoint = relay.endpoint.replace("127.0.0.1", "localhost");
    const unset = { AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined, AWS_ENDPOINT_URL_S3: undefined };
    useEnvironment({ ...unset, AWS_ENDPOINT_URL: `${endpoint}/` });
    expect(await (await openS3Store(url, HASTY)).get("a/1")).toEqual(BYTES);
    useEnvironment({ AWS_ENDPOINT_URL: undefined, AWS_CONFIG_FILE: fileOf(`[default]\nendpoint_url = ${endpoint}\n`) });
    expect(await (await openS3Store(url, HASTY)).get("a/1")).toEqual(BYTES);
  });
});

describe("a reply that SeaweedFS does not give", () => {
  const xml = (code: string, more = ""): string => `<Error><Code>${code}</Code><Message>No</Message>${more}</Error>`;

  async function storeAnswering(status: number, body: string): Promise<S3Store> {
    const headers = { "x-amz-bucket-region": "eu-west-1" };
    const port = await listen(createServer((_, response) => response.writeHead(status, headers).end(body)));
    useEnvironment({ ...s3Environment(`http://127.0.0.1:${port}`), AWS_SESSION_TOKEN: "hunter2" });
    return openS3Store("s3://bucket", HASTY);
  }

  test.each([
    [301, xml("PermanentRedirect"), "config", "AWS_REGION to eu-west-1"],
    [400, xml("ExpiredToken", "<Token-0>hunter2</Token-0>"), "config", "session token"],
    [404, "<html><p>Not found</html>", "config", "AWS_ENDPOINT_URL"],
    [404, "", "config", "AWS_ENDPOINT_URL"],
    [200, "<html><body>A console</body></html>", "config", "AWS_ENDPOINT_URL"],
    [501, xml("NotImplemented"), "store", "If-None-Match"],
    [502, "Bad gateway", "transient", "later"],
  ])("%i %s is explained, with no secret", async (status, body, kind, fix) => {
    const error = await all((await storeAnswering(status, body)).list("a")).catch((error: unknown) => error);
    expect(error).toMatchObject({ kind, fix: expect.stringContaining(fix) });
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });

  test("a whole object, in answer to a range, is cut", async () => {
    expect(String(await (await storeAnswering(200, "0123456789")).getRange("a", 3, 2))).toBe("34");
  });
});

describe("settings", () => {
  const UNUSED = s3Environment("http://127.0.0.1:1");

  test.each([
    ["s3://key:hunter2@bucket", {}, "s3://bucket/prefix"],
    ["s3://bucket/../x", {}, "s3://bucket/prefix"],
    ["s3://fast--use1-az4--x-s3", {}, "directory bucket"],
    ["s3://bucket", { AWS_ENDPOINT_URL_S3: "localhost:9000" }, "http://host:port"],
    ["s3://bucket", { AWS_ENDPOINT_URL_S3: "http://key:hunter2@localhost" }, "http://host:port"],
    ["s3://bucket", { AWS_REGION: "US East" }, "not an AWS region"],
    ["s3://bucket", { AWS_ENDPOINT_URL: "", AWS_ENDPOINT_URL_S3: "", AWS_REGION: "" }, "No AWS region"],
  ])("%s with %j is refused before any request", async (url, variables, words) => {
    useEnvironment({ ...UNUSED, AWS_DEFAULT_REGION: "", ...variables });
    const error = await openS3Store(url).catch((error: unknown) => error);
    expect(error).toMatchObject({ kind: "config", message: expect.stringContaining(words) });
    expect(inspect(error)).not.toContain("hunter2");
  });
});

test("names the lifecycle rules that reach the prefix", () => {
  const harmful: Record<string, Partial<LifecycleRule>> = {
    everything: { Filter: {} },
    archive: { Expiration: undefined, Transitions: [{ Days: 1, StorageClass: "DEEP_ARCHIVE" }] },
    above: { Prefix: "la" },
    below: { Filter: { And: { Prefix: "lake/cdc/plans/", ObjectSizeGreaterThan: 9 } } },
  };
  const harmless: Record<string, Partial<LifecycleRule>> = {
    disabled: { Status: "Disabled" },
    cheaperTier: { Expiration: undefined, Transitions: [{ Days: 30, StorageClass: "GLACIER_IR" }] },
    oldVersions: {
      Expiration: { ExpiredObjectDeleteMarker: true },
      NoncurrentVersionExpiration: { NoncurrentDays: 1 },
    },
    beside: { Filter: { Prefix: "lake/cdc2" } },
    tagged: { Filter: { Tag: { Key: "kind", Value: "log" } } },
  };
  const found = Object.entries({ ...harmful, ...harmless }).filter(([, rule]) =>
    mayExpire({ Status: "Enabled", Expiration: { Days: 7 }, ...rule }, "lake/cdc/"),
  );
  expect(found.map(([name]) => name)).toEqual(Object.keys(harmful));
});
