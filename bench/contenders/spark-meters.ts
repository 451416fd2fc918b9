import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import type { Contender, Meter } from "./contender.js";
import { openSession } from "./spark.js";

const TICKS_PER_SECOND = 100;

/** Makes a contender on the Spark at `url`, and measures what it costs there. */
export function metered(url: string, make: (url: string) => Contender): Contender {
  return {
    name: make(url).name,
    async start(data) {
      const relay = await startRelay(url);
      const run = await make(relay.url).start(data);
      const meters: Record<string, Meter> = {
        "Spark busy": { unit: "s", read: relay.busySeconds },
        ...(process.platform === "linux" && { "Spark's CPU": { unit: "s", read: await cpuMeter(url) } }),
      };
      return { ...run, meters, close: () => run.close().finally(relay.close) };
    },
  };
}

/**
 * Passes connections on to Spark, and adds up the time in which it owes an answer on any of them. Spark holds each
 * poll until its statement ends, so that is the time in which it has work.
 */
async function startRelay(url: string): Promise<{ url: string; busySeconds(): number; close(): void }> {
  const { host, hostname, port } = new URL(url.replace(/^jdbc:|;.*/g, ""));
  const waiting = new Set<object>();
  let [busyMs, since] = [0, 0];
  const server = createServer({ noDelay: true }, (client) => {
    const spark = connect({ host: hostname, port: Number(port), noDelay: true });
    const answered = (): void => {
      if (waiting.delete(client) && waiting.size === 0) busyMs += performance.now() - since;
    };
    client.on("data", () => {
      if (waiting.size === 0) since = performance.now();
      waiting.add(client);
    });
    spark.on("data", answered).on("close", answered);
    client.on("error", () => spark.destroy());
    spark.on("error", () => client.destroy());
    client.pipe(spark).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: url.replace(host, `127.0.0.1:${(server.address() as AddressInfo).port}`),
    busySeconds: () => busyMs / 1000,
    close: () => void server.close(),
  };
}

/** The user and system time of Spark's process, its compiler and its garbage collector included. */
async function cpuMeter(url: string): Promise<() => number> {
  const session = await openSession(url);
  const [[pid] = []] = await session
    .rows("SELECT reflect('java.lang.ProcessHandle', 'current')")
    .finally(() => session.close());
  return () => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /, "").split(" ");
    return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
  };
}
