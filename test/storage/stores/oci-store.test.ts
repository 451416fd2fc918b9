import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openOciStore } from "../../../src/storage/stores/oci-store.js";
import { PART_BYTES } from "../../../src/storage/stores/upload-file.js";
import type { StorageFault } from "../../support/object-storage.js";
import { scratchFolder } from "../../support/scratch.js";
import { all, bucketStore, HASTY } from "./support.js";

const BYTES = Buffer.from("some staged bytes");
const SHORT_SILENCE = { ...HASTY, silenceMs: 300 };

describe("faults", () => {
  const passing: StorageFault[] = [
    "error",
    "bucket-not-found",
    "reset",
    "lost-reply",
    "cut-body",
    "stall",
    "stalled-body",
  ];

  test.each(passing)("every call outlives one %s, and prints nothing", async (fault) => {
    const { server } = await bucketStore();
    const store = await openOciStore(server.url, server.settings, SHORT_SILENCE);
    const printers = (["log", "info", "warn", "error"] as const).map((method) => vi.spyOn(console, method));
    onTestFinished(() => void vi.restoreAllMocks());
    const despiteFault = <T>(call: () => Promise<T>): Promise<T> => {
      server.failNext(fault);
      return call();
    };
    expect(await despiteFault(() => store.putIfAbsent("a/1", BYTES))).toBe(true);
    expect(await despiteFault(() => store.putIfAbsent("a/1", Buffer.from("other")))).toBe(false);
    expect(await despiteFault(() => store.get("a/1"))).toEqual(BYTES);
    expect(await despiteFault(() => all(store.list("a")))).toEqual(["a/1"]);
    await despiteFault(() => store.delete("a/1"));
    expect(await despiteFault(() => store.get("a/1"))).toBeUndefined();
    expect(printers.flatMap((printer) => printer.mock.calls)).toEqual([]);
  });

  test.each<StorageFault>(["error", "reset", "stall", "stalled-body"])("a lasting %s is transient", async (fault) => {
    const { server, store } = await bucketStore("");
    await store.putIfAbsent("a/1", BYTES);
    server.faultFor = () => fault;
    const hasty = await openOciStore(server.url, server.settings, SHORT_SILENCE);
    await expect(hasty.get("a/1")).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining("Cannot read oci://stage@testspace/a/1: "),
    });
  });

  test("a throttled call waits as long as it is told to", async () => {
    const { server, store } = await bucketStore();
    const times: number[] = [];
    server.faultFor = () => (times.push(performance.now()) === 1 ? "throttle" : undefined);
    expect(await store.putIfAbsent("a/1", BYTES)).toBe(true);
    expect(Math.max(...times) - Math.min(...times)).toBeGreaterThan(990);
  });

  test("a full bucket is an outage, not tried again at once", async () => {
    const { server, store } = await bucketStore();
    server.failNext("full");
    await expect(store.putIfAbsent("a/1", BYTES)).rejects.toMatchObject({
      kind: "transient",
      fix: expect.stringContaining("quota"),
    });
    expect(server.requests).toHaveLength(1);
  });

  test("a wrong bucket is never taken for an empty one", async () => {
    const { server } = await bucketStore();
    const store = await openOciStore(`oci://typo@${server.namespace}`, server.settings, HASTY);
    for (const call of [
      () => store.get("a"),
      () => store.delete("a"),
      () => all(store.list("a")),
      () => store.expiryRules(),
    ]) {
      await expect(call()).rejects.toMatchObject({ kind: "store", message: expect.stringContaining("BucketNotFound") });
    }
  });

  test("a key that is refused is wrong at first, and an outage once it has worked", async () => {
    const { server, store } = await bucketStore();
    await store.get("a/1");
    server.keys.clear();
    await expect(store.get("a/1")).rejects.toMatchObject({ kind: "transient" });
    await expect((await openOciStore(server.url, server.settings)).get("a/1")).rejects.toMatchObject({ kind: "store" });
  });

  test("bytes changed on the way are read again; changed in the bucket they are damaged", async () => {
    const { server, store } = await bucketStore();
    await store.putIfAbsent("a/1", BYTES);
    server.failNext("flipped-bit");
    expect(await store.get("a/1")).toEqual(BYTES);
    writeFileSync(join(server.folder, "cdc/a/1"), "some staged bytez");
    await expect(store.get("a/1")).rejects.toMatchObject({ kind: "damaged" });
    await expect(all(store.stream("a/1"))).rejects.toMatchObject({ kind: "damaged" });
  });
});

test("a listing fetches pages only as they are needed", async () => {
  const { server, store } = await bucketStore();
  mkdirSync(join(server.folder, "cdc/a"), { recursive: true });
  const paths = Array.from({ length: 1100 }, (_, n) => `a/${1000 + n}`);
  for (const path of paths) writeFileSync(join(server.folder, "cdc", path), "");
  expect((await store.list("a")[Symbol.asyncIterator]().next()).value).toBe("a/1000");
  expect(server.requests).toHaveLength(1);
  expect(await all(store.list("a"))).toEqual(paths);
  expect(server.requests).toHaveLength(1 + 3);
});

test("a range is asked of the server", async () => {
  const { server, store } = await bucketStore();
  await store.put("a/1", BYTES);
  expect(String(await store.getRange("a/1", 5, 6))).toBe("staged");
  expect(server.requests.at(-1)).toEqual({ operation: "get", name: "cdc/a/1", range: "bytes=5-10" });
});

describe("a large file", () => {
  const large = randomBytes(2 * PART_BYTES + 1);
  const largeFile = (): string => {
    const file = join(scratchFolder(), "large");
    writeFileSync(file, large);
    return file;
  };

  test("goes up in parts, of which only one that failed is sent again", async () => {
    const { server, store } = await bucketStore();
    const faults: StorageFault[] = ["lost-reply"];
    server.faultFor = ({ operation }) => (operation === "put-part" ? faults.shift() : undefined);
    await store.putFile("a/1", largeFile());
    const operations = server.requests.map(({ operation }) => operation);
    expect(operations).toEqual(["begin-upload", ...Array(4).fill("put-part"), "commit-upload"]);
    expect((await store.get("a/1"))?.equals(large)).toBe(true);
  });

  test("leaves neither an object nor parts if it fails", async () => {
    const { server, store } = await bucketStore();
    server.faultFor = ({ operation }) => (operation === "put-part" ? "full" : undefined);
    await expect(store.putFile("a/1", largeFile())).rejects.toMatchObject({ kind: "transient" });
    expect(server.uploads.unfinished).toBe(0);
    expect(await store.get("a/1")).toBeUndefined();
  });

  test("may be sent again if the reply to its commit is lost", async () => {
    const { server, store } = await bucketStore();
    server.faultFor = ({ operation }) => (operation === "commit-upload" ? "lost-reply" : undefined);
    await expect(store.putFile("a/1", largeFile())).rejects.toMatchObject({ kind: "transient" });
  });
});

describe("a watched prefix", () => {
  test("is listed with sizes and ETags", async () => {
    const { store } = await bucketStore();
    await store.putIfAbsent("1.json", BYTES);
    expect(await all(store.listObjects(""))).toMatchObject([
      { path: "1.json", size: 17, etag: expect.stringMatching(/./) },
    ]);
  });

  test("is streamed whole to a reader that pauses for longer than the time limit", async () => {
    const { server, store } = await bucketStore("");
    const bytes = randomBytes(32 << 20);
    await store.putIfAbsent("big", bytes);
    const chunks: Buffer[] = [];
    for await (const chunk of (await openOciStore(server.url, server.settings, SHORT_SILENCE)).stream("big")) {
      if (chunks.push(chunk) === 1) await sleep(2 * SHORT_SILENCE.silenceMs);
    }
    expect(Buffer.concat(chunks).equals(bytes)).toBe(true);
  });

  test("never passes off a cut or missing object as whole", async () => {
    const { server, store } = await bucketStore();
    await store.putIfAbsent("1.json", BYTES);
    server.failNext("cut-body");
    await expect(all(store.stream("1.json"))).rejects.toMatchObject({ kind: "transient" });
    await expect(all(store.stream("2.json"))).rejects.toThrow("no such object");
  });
});

test("names the lifecycle rules that reach the prefix", async () => {
  const { server, store } = await bucketStore("lake/cdc");
  expect(await store.expiryRules()).toEqual([]);
  const harmful = {
    everything: {},
    archive: { action: "ARCHIVE" },
    above: { objectNameFilter: { inclusionPrefixes: ["la"] } },
    below: { objectNameFilter: { inclusionPrefixes: ["other/", "lake/cdc/plans/"] } },
    pattern: { objectNameFilter: { inclusionPatterns: ["*.parquet"] } },
    partlyExcluded: { objectNameFilter: { exclusionPatterns: ["lake/*.json"] } },
  };
  const harmless = {
    disabled: { isEnabled: false },
    cheaperTier: { action: "INFREQUENT_ACCESS" },
    oldVersions: { target: "previous-object-versions" },
    beside: { objectNameFilter: { inclusionPrefixes: ["lake/cdc2"], inclusionPatterns: ["logs/*"] } },
    excluded: { objectNameFilter: { exclusionPatterns: ["lake/*"] } },
  };
  const rules = Object.entries({ ...harmful, ...harmless });
  server.lifecycleRules = rules.map(([name, rule]) => ({ name, action: "DELETE", isEnabled: true, ...rule }));
  expect(await store.expiryRules()).toEqual(Object.keys(harmful));
});

describe("settings", () => {
  test("slashes around the prefix make no difference", async () => {
    const { store } = await bucketStore("/lake//cdc/");
    expect(store.locate("a/1")).toBe("oci://stage@testspace/lake/cdc/a/1");
  });

  test.each(["oci://bucket/prefix", "oci://@space", "oci://b@n/../x"])("%s is refused", async (url) => {
    await expect(openOciStore(url, {})).rejects.toThrow("oci://bucket@namespace/prefix");
  });

  test("a bad endpoint or region is refused before any request", async () => {
    const { server } = await bucketStore();
    const { configFile, endpoint } = server.settings;
    vi.stubEnv("OCI_REGION", undefined);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(openOciStore(server.url, { configFile })).rejects.toThrow("No OCI region");
    await expect(openOciStore(server.url, { configFile, region: "US East" })).rejects.toThrow("not an OCI region");
    await expect(openOciStore(server.url, { configFile, endpoint: `${endpoint}/p/x` })).rejects.toThrow(
      "not just a scheme",
    );
  });
});
