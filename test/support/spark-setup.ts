import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { TestProject } from "vitest/node";
import { type PrivateSpark, startPrivateSpark } from "./spark-server.js";

declare module "vitest" {
  interface ProvidedContext {
    sparkStarterPort: number;
  }
}

/** Suites run in other processes, so they ask on a port for the shared Spark. The first to ask starts it. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  let spark: Promise<PrivateSpark> | undefined;
  const starter = createServer(async (socket) => {
    socket.on("error", () => {});
    spark ??= startPrivateSpark();
    socket.end(await spark.then(({ url }) => url, String));
  });
  await once(starter.listen(0, "127.0.0.1"), "listening");
  project.provide("sparkStarterPort", (starter.address() as AddressInfo).port);
  return async () => {
    starter.close();
    await (await spark?.catch(() => undefined))?.dispose();
  };
}
