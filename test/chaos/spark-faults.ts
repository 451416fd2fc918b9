import { onTestFinished } from "vitest";
import { parseJdbcUrl } from "../../src/settings/jdbc-url.js";
import { Session } from "../../src/targets/spark/session.js";
import type { GatewayFault } from "../support/gateway.js";
import type { PrivateSpark } from "../support/spark.js";
import type { Cluster } from "../support/worker-on-spark.js";
import type { Arena } from "./arena.js";
import { TIMEOUT_MS } from "./crew.js";
import { type Fault, freeze, kill } from "./faults.js";

export function sparkFaults(arena: Arena, { url, ownSpark, gateway }: Cluster): Fault[] {
  /** Gives the table of the next MERGE to make this call. Spark is running it once its status is asked. */
  const nextMerge = (method: string, fault?: GatewayFault): Promise<string> =>
    new Promise((resolve) => {
      gateway.fault = (call) => {
        const table = /^MERGE INTO (\S+)/m.exec(call.statement)?.[1];
        if (!table || call.method !== method) return undefined;
        gateway.fault = () => undefined;
        resolve(table);
        return fault;
      };
    });
  const duringMerge = (kind: string, act: (table: string) => Promise<unknown>): Fault => ({
    kind,
    detail: "during a MERGE",
    strike: async () => void (await act(await nextMerge("GetOperationStatus"))),
  });
  const atGateway = (kind: string, method: string, fault: GatewayFault): Fault => ({
    kind,
    detail: `${fault} at ${method} of a MERGE`,
    strike: async () => void (await nextMerge(method, fault)),
  });
  const restart = (spark: PrivateSpark): Fault =>
    duringMerge("Spark restarted", () => {
      const restarting = spark.restart("SIGKILL");
      // A test that fails meanwhile must not leave the new server behind.
      onTestFinished(() => restarting, TIMEOUT_MS);
      return restarting;
    });
  return [
    ...(ownSpark ? [restart(ownSpark)] : []),
    duringMerge("OPTIMIZE", (table) => optimize(url, table)),
    duringMerge("kill -9", () => Promise.all(arena.seats.map((seat) => arena.replace(seat)))),
    atGateway("lost reply", "ExecuteStatement", "drop-reply"),
    atGateway("gateway error", "GetOperationStatus", 503),
    kill(arena, "before", "done record"),
    freeze(arena, "after", "plan"),
  ];
}

/** Z-ordering rewrites the table even if it has one file. Either it or the MERGE may lose the race. */
async function optimize(url: string, table: string): Promise<void> {
  const limits = { requestTimeoutMs: TIMEOUT_MS, statementTimeoutMs: TIMEOUT_MS };
  const session = new Session({ endpoint: parseJdbcUrl(url), ...limits });
  await session.open();
  try {
    await session.run(`OPTIMIZE ${table} ZORDER BY (ID)`);
  } catch (error) {
    if (!/CONCURRENT|METADATA_CHANGED/i.test(String(error))) throw error;
  } finally {
    await session.close();
  }
}
