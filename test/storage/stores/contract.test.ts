import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import type { Store } from "../../../src/model/store.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { retryingStore } from "../../../src/storage/stores/retrying-store.js";
import { openS3Store } from "../../../src/storage/stores/s3-store.js";
import { PART_BYTES } from "../../../src/storage/stores/upload-file.js";
import { within } from "../../../src/storage/stores/within.js";
import { hasS3 } from "../../support/s3.js";
import { sharedS3, useEnvironment } from "../../support/s3-in-tests.js";
import { scratchFolder } from "../../support/scratch.js";
import { all, bucketStore, HASTY } from "./support.js";

const ODD_PREFIX = "a&b+c %2F#?'é/$&";

async function s3Store(below = ""): Promise<Store> {
  const server = await sharedS3();
  useEnvironment(server.env);
  return openS3Store(server.newUrl() + below, HASTY);
}

const STORES: Record<string, () => Promise<Store>> = {
  "a folder": async () => new FolderStore(scratchFolder()),
  "an OCI bucket": async () => (await bucketStore()).store,
  "a whole OCI bucket": async () => (await bucketStore("")).store,
  "an OCI bucket with an odd prefix": async () => (await bucketStore(ODD_PREFIX)).store,
  "a part of another store": async () => {
    const outer = new FolderStore(scratchFolder());
    for (const path of ["in/side.json", "in/side2/a/1"]) await outer.put(path, Buffer.from(path));
    return within(outer, "in/side");
  },
  ...(hasS3 && { "an S3 bucket": s3Store, "an S3 bucket with an odd prefix": () => s3Store(`/${ODD_PREFIX}`) }),
};

function fileOf(bytes: Buffer): string {
  const file = join(scratchFolder(), "file");
  writeFileSync(file, bytes);
  return file;
}

describe.each(Object.entries(STORES))("a store in %s", (_, open) => {
  test("gives back the bytes that were put", async () => {
    const store = await open();
    const samples = [Buffer.alloc(0), Buffer.from("{}"), randomBytes(3_000_000), new Uint8Array([1, 2, 3]).subarray(1)];
    for (const [index, bytes] of samples.entries()) {
      expect(await store.putIfAbsent(`a/${index}`, bytes)).toBe(true);
      expect((await store.get(`a/${index}`))?.equals(bytes)).toBe(true);
    }
  });

  test("never replaces an object, and accepts the same write again", async () => {
    const store = await open();
    await store.putIfAbsent("a/1", Buffer.from("first"));
    expect(await store.putIfAbsent("a/1", Buffer.from("other"))).toBe(false);
    expect(await store.putIfAbsent("a/1", Buffer.from("first"))).toBe(true);
    expect(String(await store.get("a/1"))).toBe("first");
  });

  test("lets one of many racing writers win", async () => {
    const store = await open();
    const won = await Promise.all(Array.from({ length: 12 }, (_, n) => store.putIfAbsent("a/1", Buffer.from(`${n}`))));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(String(await store.get("a/1"))).toBe(`${won.indexOf(true)}`);
  });

  test("lists what is below a folder, in order", async () => {
    const store = await open();
    const inside = ["a/1", "a/b-c", "a/b.c", "a/b/1", "a/b0", "a/c"];
    for (const path of ["ab/1", "a.json", ...inside.toReversed()]) await store.putIfAbsent(path, Buffer.from(path));
    expect(await all(store.list("a"))).toEqual(inside);
    expect(await all(store.list(""))).toEqual(["a.json", ...inside, "ab/1"]);
    expect(await all(store.list("none"))).toEqual([]);
  });

  test("lists each object once where a page ends among folders with like names", async () => {
    const store = await open();
    const paths = ["t", "t-1", "t.2", "t_3"].flatMap((name) =>
      [1, 2, 3, 4, 5, 6].flatMap((n) => [`a/${name}/${n}/x`, `a/${name}/${n}.x`]),
    );
    await Promise.all(paths.map((path) => store.put(path, Buffer.from(path))));
    const retrying = retryingStore(store, (work) => work());
    expect((await all(retrying.list("a"))).sort()).toEqual(paths.sort());
    expect(await all(store.list("a"))).toHaveLength(paths.length);
  });

  test("keeps odd names, across pages too", async () => {
    const store = await open();
    const paths = Array.from({ length: 20 }, (_, n) => `x&y=+ %41#/${10 + n} +&%#?é`);
    for (const path of paths) await store.putIfAbsent(path, Buffer.from(path));
    expect(await all(store.list("x&y=+ %41#"))).toEqual(paths);
    for (const path of paths) expect(String(await store.get(path))).toBe(path);
  });

  test("forgets a deleted object, and lets it be deleted again or written anew", async () => {
    const store = await open();
    await store.putIfAbsent("a/1", Buffer.from("first"));
    await store.delete("a/1");
    await store.delete("a/1");
    expect(await store.get("a/1")).toBeUndefined();
    expect(await all(store.list("a"))).toEqual([]);
    expect(await store.putIfAbsent("a/1", Buffer.from("second"))).toBe(true);
  });

  test("replaces an object with `put`", async () => {
    const store = await open();
    for (const text of ["the first", "second", ""]) {
      await store.put("a/1", Buffer.from(text));
      expect(String(await store.get("a/1"))).toBe(text);
    }
    expect(await store.putIfAbsent("a/1", Buffer.from("other"))).toBe(false);
  });

  test("takes a file of any size, in place of what is there", async () => {
    const store = await open();
    for (const size of [5, PART_BYTES + 3, 0]) {
      const bytes = randomBytes(size);
      await store.putFile("a/1", fileOf(bytes));
      expect((await store.get("a/1"))?.equals(bytes)).toBe(true);
      expect(await all(store.listObjects(""))).toMatchObject([{ path: "a/1", size }]);
    }
  });

  test("gives a range, or as much of it as there is", async () => {
    const store = await open();
    await store.put("a/1", Buffer.from("0123456789"));
    await store.put("a/empty", Buffer.alloc(0));
    const ranges = [
      [0, 10],
      [0, 1],
      [3, 4],
      [9, 1],
      [8, 100],
      [10, 1],
      [50, 5],
      [0, 0],
      [4, 0],
    ] as const;
    for (const [start, length] of ranges) {
      expect(String(await store.getRange("a/1", start, length))).toBe("0123456789".slice(start, start + length));
    }
    expect(await store.getRange("a/empty", 0, 8)).toEqual(Buffer.alloc(0));
    expect(await store.getRange("a/none", 0, 8)).toBeUndefined();
    expect(await store.getRange("a/none", 0, 0)).toBeUndefined();
  });

  test("lists each object's size, and the time when it was written", async () => {
    const store = await open();
    const before = Date.now();
    for (const path of ["a/1", "a/b/22", "b"]) await store.put(path, Buffer.from(path));
    const after = Date.now();
    await sleep(30);
    const objects = await all(store.listObjects("a"));
    expect(objects).toMatchObject([
      { path: "a/1", size: 3 },
      { path: "a/b/22", size: 6 },
    ]);
    for (const { modified } of objects) {
      // S3 keeps whole seconds.
      expect(modified).toBeGreaterThan(before - 1100);
      expect(modified).toBeLessThan(after + 10);
    }
  });

  test("locates an object below its folder", async () => {
    const store = await open();
    expect(store.locate("a/1")).toMatch(/^(file|oci|s3):\/\/.*\/a\/1$/);
    expect(store.locate("a/1")).toBe(`${store.locate("a")}/1`);
  });
});
