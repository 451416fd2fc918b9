import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { runWorker } from "../../../src/app/worker/run-worker.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { checkDataStream } from "../../../src/sources/data-streams/check-stream.js";
import { openDataStreamSource } from "../../../src/sources/data-streams/data-stream-source.js";
import { insert, StreamLab, update } from "./support.js";

const findingsOf = (lab: StreamLab) => lab.use(({ settings }) => checkDataStream(settings));

async function expectRefusal(lab: StreamLab, cause: string): Promise<void> {
  const failure = await lab.failure();
  expect(failure).toMatchObject({ kind: "config", message: expect.stringContaining(cause) });
  const findings = await findingsOf(lab);
  expect(findings).toContainEqual(
    expect.objectContaining({ status: "failed", message: expect.stringContaining(cause) }),
  );
  expect(JSON.stringify([failure?.message, findings, lab.notices])).not.toContain("s3cret");
}

describe("connecting", () => {
  test("host, port and stream mean TLS, with the authority in ca", async () => {
    const lab = await StreamLab.start({ tls: true });
    lab.configure({ url: undefined, host: "127.0.0.1", port: new URL(lab.server.settings.url).port, stream: "shop" });
    lab.server.append([insert(1)]);
    expect(await lab.read(1)).toMatchObject({ staged: 1 });
    expect((await findingsOf(lab)).map(({ status }) => status)).toEqual(["ok", "ok", "warning"]);
  });

  test.each<[string, boolean, (url: string) => object]>([
    ["the user or password is wrong", false, () => ({ password: "s3cret!" })],
    ["there is no such stream", false, (url) => ({ url: `${url}s?token=s3cret` })],
    ["is not trusted", true, () => ({ ca: undefined })],
    ["does not speak TLS", false, (url) => ({ url: url.replace("ws:", "wss:") })],
  ])("says that %s", async (cause, tls, change) => {
    const lab = await StreamLab.start({ tls });
    lab.configure(change(lab.server.settings.url));
    await expectRefusal(lab, cause);
  });

  test.each([
    [{ url: "wss://gg/s?begin=now" }, "give the start in replayFrom"],
    [{ url: "wss://me:s3cret@gg/s" }, "give them in user and password"],
    [{ url: "https://gg/s" }, "expected wss://"],
    [{ url: "wss://gg/s", stream: "s" }, "give either url, or host"],
    [{ host: "gg:443", stream: "s" }, "a host name or address alone"],
    [{ url: "wss://gg/s", replayFrom: "now" }, "is not a time"],
  ])("the settings %j are refused", async (dataStream, message) => {
    await expect(checkSettings({ source: { dataStream } })).rejects.toThrow(message);
  });
});

describe("the stream's own settings", () => {
  test.each([
    [{ qualityOfService: "atMostOnce" }, "qualityOfService atMostOnce"],
    [{ encoding: { options: { omitNullColumnValues: true } } }, "set to NULL would keep its old value"],
    [{ encoding: { operationStrings: { insert: "INSERT", delete: "UPDATE" } } }, "operationStrings.delete UPDATE"],
    [{ encoding: { options: { model: "row" } } }, "model row"],
    [{ encoding: { options: { metaFields: { pos: false } } } }, "could not be resumed"],
  ])("%j stops a run before it stages anything", async (configuration, cause) => {
    const lab = await StreamLab.start({ configuration });
    lab.server.append([insert(1)]);
    await expectRefusal(lab, cause);
    expect(await lab.use((stagemerge) => stagemerge.batches())).toEqual([]);
  });

  test("a run says so if it may not see them", async () => {
    const lab = await StreamLab.start({ hidesConfiguration: true });
    lab.server.append([insert(1)]);
    await lab.read(1);
    expect(lab.notices).toContain("Give the user the Operator role");
  });
});

test.each(["disconnect", "freeze"] as const)("the worker reconnects after a %s, and loses nothing", async (mishap) => {
  const lab = await StreamLab.start({}, { stage: { rollInterval: "10ms" } });
  lab.configure({ timeout: "1s" });
  lab.server.append([insert(1)]);
  const { settings } = await lab.open();
  const { errors } = await runWorker(settings, {
    maxEvents: 3,
    listen(event) {
      lab.events.push(event);
      if (event.type !== "staged" || event.batch > 1) return;
      lab.server[mishap]();
      lab.server.append([insert(2), update(1, "changed")]);
    },
  });
  expect(errors).toEqual([]);
  expect(await lab.notes()).toEqual(["1 changed", "2 new"]);
  expect(lab.notices.match(/cuts LOBs/g)).toHaveLength(1);
  expect(lab.events.find(({ type }) => type === "retrying")).toMatchObject({
    error: { message: expect.stringContaining(mishap === "freeze" ? "has gone silent" : "closed the connection") },
  });
});

test("a reader that is behind holds the server back, and neither that nor an idle stream counts as dead", async () => {
  const lab = await StreamLab.start({ recordsPerMessage: 10 });
  lab.configure({ timeout: "1s" });
  const total = 2000;
  lab.server.append(Array.from({ length: total }, (_, id) => insert(id, "x".repeat(40_000))));
  const source = await openDataStreamSource((await lab.open()).context);
  let received = 0;
  for await (const group of source.read(undefined, new AbortController().signal)) {
    if (received === 0 && group.length > 0) {
      await sleep(1500);
      expect(lab.server.sent).toBeLessThan(total / 2);
    }
    received += group.length;
    if (received === total) setTimeout(() => lab.server.append([insert(total)]), 1500);
    if (received > total) break;
  }
  await vi.waitFor(() => expect(lab.server.sent).toBe(total + 1));
  expect(lab.server.begins).toHaveLength(1);
});
