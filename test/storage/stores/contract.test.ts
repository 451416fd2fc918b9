import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { Store } from "../../../src/model/store.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { scratchFolder } from "../../support/scratch.js";
import { all, bucketStore } from "./support.js";

const STORES: Record<string, () => Promise<Store>> = {
  folder: async () => new FolderStore(scratchFolder()),
  bucket: async () => (await bucketStore()).store,
  "whole bucket": async () => (await bucketStore("")).store,
  "bucket with an odd prefix": async () => (await bucketStore("a&b+c %2F#?'é/$&")).store,
};

describe.each(Object.entries(STORES))("a store in a %s", (_, open) => {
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
});
