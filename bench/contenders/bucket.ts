import { rm } from "node:fs/promises";
import { join, relative } from "node:path";
import pLimit from "p-limit";
import { openS3Store } from "../../src/storage/stores/s3-store.js";
import type { S3Server } from "../../test/support/s3.js";
import { S3Relay, totals } from "../../test/support/s3-relay.js";
import { filesBelow, scratchFolder } from "../cache.js";
import type { LoadReply } from "../children/load.js";
import { tableNames } from "../workload/history.js";
import type { Contender, Meter } from "./contender.js";
import { copyOwnLake } from "./own-tables.js";
import { checkTable } from "./python.js";
import { startChild, WITH_VECTORS } from "./stagemerge.js";

const MIB = 2 ** 20;

export interface SlowBucket {
  s3: S3Server;
  relay: S3Relay;
}

/** Runs `work` with a private S3 server. This process and its children reach it through a relay that delays each request. */
export async function withSlowBucket<Result>(
  delayMs: number,
  work: (bucket: SlowBucket) => Promise<Result>,
): Promise<Result> {
  const { hasS3, startS3 } = await import("../../test/support/s3.js");
  if (!hasS3) throw new Error("This measure needs SeaweedFS: weed on PATH, or named by STAGEMERGE_TEST_WEED");
  const s3 = await startS3();
  const relay = await S3Relay.start(s3, delayMs);
  Object.assign(process.env, relay.env);
  try {
    return await work({ s3, relay });
  } finally {
    await relay.stop();
    await s3.stop();
  }
}

/** The embedded engine, with its stage and its lake in the bucket. */
export function inBucket({ s3, relay }: SlowBucket): Contender {
  return {
    name: "stagemerge",
    async start(data) {
      const [lake, stage, folder] = [s3.newUrl(), s3.newUrl(), scratchFolder()];
      await copyOwnLake(data, join(folder, "lake"), WITH_VECTORS);
      await upload(join(folder, "lake"), lake);
      const child = await startChild<LoadReply>("load", folder, { lake, stage: { url: stage } });
      let peakBytes = 0;
      return {
        async load(files) {
          const reply = await child.ask({ files });
          peakBytes = reply.peakBytes;
          return reply.seconds;
        },
        meters: { ...trafficMeters(relay), "peak memory": { unit: "MiB", isLevel: true, read: () => peakBytes / MIB } },
        async check() {
          for (const [index, table] of tableNames(data.workload).entries())
            await checkTable(`${lake}/bronze/shop/${table}`, data, index, s3.env);
        },
        close: () => child.close().then(() => rm(folder, { recursive: true })),
      };
    },
  };
}

/** Adds the relay's counts to a contender that works in the bucket. */
export function withTraffic(relay: S3Relay, contender: Contender): Contender {
  return {
    name: `${contender.name}, in the bucket`,
    start: async (data) => ({ ...(await contender.start(data)), meters: trafficMeters(relay) }),
  };
}

function trafficMeters({ requests }: S3Relay): Record<string, Meter> {
  return {
    requests: { unit: "", read: () => requests.length },
    read: { unit: "MiB", read: () => totals(requests).bytesDown / MIB },
    written: { unit: "MiB", read: () => totals(requests).bytesUp / MIB },
  };
}

async function upload(folder: string, url: string): Promise<void> {
  const store = await openS3Store(url);
  await pLimit(16).map(await filesBelow(folder), (file) => store.putFile(relative(folder, file), file));
}
