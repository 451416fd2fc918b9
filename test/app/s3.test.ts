import { DeleteBucketLifecycleCommand, PutBucketLifecycleConfigurationCommand } from "@aws-sdk/client-s3";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseS3Url } from "../../src/storage/s3/bucket-url.js";
import { openS3Store } from "../../src/storage/stores/s3-store.js";
import { all } from "../storage/stores/support.js";
import { Lab } from "../support/lab.js";
import { hasS3, s3Environment } from "../support/s3.js";
import { s3Place, sharedS3, useEnvironment } from "../support/s3-in-tests.js";
import { insert, jsonLines, WorkerLab } from "../support/worker.js";
import { examine } from "./doctor/support.js";

describe.skipIf(!hasS3)("on S3", () => {
  test("a watched prefix that holds the stage is read once, and a file again when it is replaced", async () => {
    const { url, relay } = await s3Place();
    const bucket = await openS3Store(url);
    const lab = new WorkerLab({ source: { folder: url }, stage: { url: `${url}/stage` } });
    const readsOfA = () => relay.take().filter(({ method, path }) => method === "GET" && path.endsWith("/a.jsonl"));
    await bucket.put("a.jsonl", Buffer.from(jsonLines(insert(1))));
    await bucket.put("day 2/b.jsonl", Buffer.from(jsonLines(insert(2))));
    const first = lab.start();
    await lab.merged(2);
    await first.stop();
    expect(readsOfA()).not.toEqual([]);

    const second = lab.start();
    await bucket.put("day 2/b.jsonl", Buffer.from(jsonLines(insert(3))));
    await lab.merged(3);
    expect(await second.stop()).toEqual({ errors: [] });
    expect([await lab.ids(), readsOfA()]).toEqual([[1, 2, 3], []]);
  });

  test("`status` needs no right to write", async () => {
    const { url, relay } = await s3Place();
    const lab = new Lab({ stage: { url } });
    await lab.load(insert(1));
    useEnvironment(s3Environment(relay.endpoint, "reader"));
    relay.take();
    expect(await lab.use((stagemerge) => stagemerge.status())).toHaveLength(1);
    expect(relay.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });

  test("a server that ignores If-None-Match stops a load and fails `doctor`, and gets nothing", async () => {
    const { url, relay } = await s3Place();
    relay.dropsIfNoneMatch = true;
    const lab = new Lab({ stage: { url } });
    await expect(lab.load(insert(1))).rejects.toThrow("ignores If-None-Match");
    const { troubles, text } = await examine(lab);
    expect([troubles, text]).toEqual([{ "stage write": "failed" }, expect.stringContaining("ignores If-None-Match")]);
    expect(await all((await openS3Store(url)).list(""))).toEqual([]);
  });

  test("`doctor` passes and leaves nothing, until a lifecycle rule covers the stage", async () => {
    const { url } = await s3Place();
    const lab = new Lab({ stage: { url: `${url}/stage/` }, lake: `${url}/lake`, source: { folder: `${url}/in` } });
    const { checks, troubles } = await examine(lab);
    expect([checks, troubles]).toEqual([expect.arrayContaining(["stage create-only", "expiry rules", "folder"]), {}]);
    expect(await all((await openS3Store(url)).list(""))).toEqual([]);

    const { admin, bucket: Bucket } = await sharedS3();
    const rule = { ID: "tidy", Status: "Enabled", Expiration: { Days: 7 } } as const;
    const Rules = [{ ...rule, Filter: { Prefix: parseS3Url(url).prefix } }];
    await admin.send(new PutBucketLifecycleConfigurationCommand({ Bucket, LifecycleConfiguration: { Rules } }));
    onTestFinished(async () => void (await admin.send(new DeleteBucketLifecycleCommand({ Bucket }))));
    expect((await examine(lab)).troubles).toEqual({ "expiry rules": "failed" });
  });
});
