import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { describe, expect, test, vi } from "vitest";
import { StagemergeError } from "../../../src/model/errors.js";
import type { MergeContext } from "../../../src/pipeline/commit/merge-context.js";
import { Stage } from "../../../src/pipeline/stage/stage.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { retryingStore } from "../../../src/storage/stores/retrying-store.js";
import { Lab } from "../../support/lab.js";
import { insert, LONG_POLL, notices, QUICK, watched } from "./support.js";

/** Runs `before` ahead of every call to the stage's store. */
function intercepted(before: () => unknown) {
  return (context: MergeContext): MergeContext => {
    const store = retryingStore(context.stage.store, async (work) => {
      await before();
      return work();
    });
    return { ...context, stage: new Stage(store) };
  };
}

const statusOf = async (url: string, init?: RequestInit) => (await fetch(url, init)).status;

describe("the port", () => {
  test("is on loopback, and a second worker takes another", async () => {
    const labs = [new Lab(), new Lab()] as const;
    const urls = [(await watched(labs[0])).url, (await watched(labs[1])).url];
    expect(new Set(urls).size).toBe(2);
    for (const url of urls) {
      expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
      expect(await statusOf(`${url}healthz`)).toBe(200);
    }
    expect(notices(labs[1])).toEqual([`Status page: ${urls[1]}`]);
  });

  test("that the user chose must be free", async () => {
    const { port } = new URL((await watched(new Lab({ monitor: QUICK }))).url);
    await expect(watched(new Lab({ monitor: { port } }))).rejects.toMatchObject({
      kind: "config",
      message: expect.stringContaining("EADDRINUSE"),
      fix: expect.stringContaining("monitor.port"),
    });
  });

  test.each(["off", false] as const)("may be %s", async (port) => {
    expect((await watched(new Lab({ monitor: { port } }))).url).toBe("");
  });
});

test.each([
  [{ port: 70000 }, "0 to 65535"],
  [{ port: true }, "0 to 65535"],
  [{ port: "" }, "0 to 65535"],
  [{ refresh: "0s" }, "100ms to 1h"],
  [{ freshness: "freshness" }, "catalog.schema.table"],
  [{ allowedHosts: "http://worker:9464" }, "without scheme or port"],
])("%j is refused", async (monitor, cause) => {
  await expect(checkSettings({ monitor })).rejects.toThrow(cause);
});

test("answers to addresses, localhost and the allowed names only", async () => {
  const { url } = await watched(new Lab({ monitor: { ...QUICK, allowedHosts: "Worker" } }));
  const statusFor = async (host: string) => {
    const [response] = (await once(get(url, { headers: { host } }), "response")) as [IncomingMessage];
    return response.resume().statusCode;
  };
  for (const host of ["localhost:1", "LOCALHOST", "[::1]:9464", "192.0.2.7:9464", "worker:9464"])
    expect(await statusFor(host), host).toBe(200);
  for (const host of ["site.example", "localhost.site.example:9464", "127.0.0.1.site.example"])
    expect(await statusFor(host), host).toBe(403);
});

test("only reads, and only its own paths", async () => {
  const { url } = await watched(new Lab({ monitor: QUICK }));
  expect(await statusOf(url, { method: "POST" })).toBe(405);
  expect(await statusOf(`${url}stagemerge.yaml`)).toBe(404);
  expect(await statusOf(`${url}metrics?x=1`, { method: "HEAD" })).toBe(200);
});

test("requests cost the stage nothing", async () => {
  const lab = new Lab({ monitor: { port: 0, refresh: "1h", freshness: "off" } });
  await lab.load(insert("ITEM", 1));
  const call = vi.fn();
  const { get, untilMetric } = await watched(lab, intercepted(call));
  await untilMetric('stagemerge_table_pending_changes{table="bronze.shop.item"} 0');
  // The last hour is read in the background, and a table's page once for each reading of the stage.
  await expect.poll(() => get(""), LONG_POLL).toContain("last hour</dt><dd>1<");
  const paths = ["", "?q=item", "?table=bronze.shop.item", "metrics", "readyz"];
  await Promise.all(paths.map(get));
  call.mockClear();
  for (let round = 0; round < 10; round++) await Promise.all(paths.map(get));
  expect(call).not.toHaveBeenCalled();
});

test("is alive but not ready while the stage cannot be read", async () => {
  let isDown = false;
  const fail = () => isDown && Promise.reject(new StagemergeError("store", "no such bucket"));
  const { url, get } = await watched(new Lab({ monitor: QUICK }), intercepted(fail));
  const readiness = () => expect.poll(() => statusOf(`${url}readyz`), LONG_POLL);
  await readiness().toBe(200);
  isDown = true;
  await readiness().toBe(503);
  expect(await get("")).toContain("The stage cannot be read: no such bucket");
  expect(await statusOf(`${url}healthz`)).toBe(200);
  isDown = false;
  await readiness().toBe(200);
});

test("a stage that hangs ends readiness, and does not keep the worker from stopping", async ({ onTestFinished }) => {
  let hangs = false;
  const hung = vi.fn(() => new Promise(() => {}));
  const { get, stop } = await watched(
    new Lab({ monitor: QUICK }),
    intercepted(() => hangs && hung()),
  );
  await expect.poll(() => get("readyz"), LONG_POLL).toBe("ok\n");
  hangs = true;
  await expect.poll(() => hung.mock.calls.length, LONG_POLL).toBeGreaterThan(0);
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(Date.now() + 60_000);
  expect(await get("readyz")).toMatch(/^The stage is down: .*\nFix: /);
  await stop();
});
