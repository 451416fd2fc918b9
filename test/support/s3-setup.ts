import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { TestProject } from "vitest/node";
import { type S3Server, s3Environment, startS3 } from "./s3-server.js";

declare module "vitest" {
  interface ProvidedContext {
    s3StarterPort: number;
  }
}

/**
 * Lets suites ask on a port for the shared SeaweedFS, which the first to ask starts. The shared Spark may be
 * started before that, so `sparkEnv` names another port, which passes its connections on.
 */
export async function offerS3(
  project: TestProject,
): Promise<{ sparkEnv: Record<string, string>; stop(): Promise<void> }> {
  let s3: Promise<S3Server> | undefined;
  const endpoint = async (): Promise<string> => {
    s3 ??= startS3();
    return (await s3).endpoint;
  };
  const tell = async (socket: Socket): Promise<unknown> => socket.end(await endpoint().catch(String));
  const passOn = async (socket: Socket): Promise<unknown> =>
    pipeline(socket, connect(Number(new URL(await endpoint()).port), "127.0.0.1"), socket);
  const servers = [tell, passOn].map((serve) =>
    createServer({ noDelay: true }, (socket) => serve(socket.on("error", () => {})).catch(() => socket.destroy())),
  );
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const [starterPort, sparkPort] = servers.map((server) => (server.address() as AddressInfo).port);
  project.provide("s3StarterPort", starterPort as number);
  return {
    sparkEnv: s3Environment(`http://127.0.0.1:${sparkPort}`),
    async stop() {
      for (const server of servers) server.close();
      await (await s3?.catch(() => undefined))?.stop();
    },
  };
}
