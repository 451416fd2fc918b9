import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import type { Engine } from "../../../src/model/engine.js";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { SessionPool } from "../../../src/targets/spark/session-pool.js";
import { openSparkEngine, type SparkEngineOptions } from "../../../src/targets/spark/spark-engine.js";
import { ID, put, queryRows, tableMaker } from "../../support/engine-table.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { hasSpark, sparkUrl, startPrivateSpark } from "../../support/spark.js";

function engineAt(url: string, options: Partial<SparkEngineOptions> = {}): Engine {
  const engine = openSparkEngine({ url, format: "parquet", store: { locate: String }, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

async function urlOf(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `jdbc:hive2://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe("a server that is not Spark", () => {
  it.each([
    ["is silent", undefined, "transient", "timed out"],
    ["hangs up", "", "transient", "No answer"],
    ["speaks HTTP", "HTTP/1.1 400 Bad Request\r\n\r\n", "transient", "does not speak Thrift"],
    ["refuses the login", "\x03\0\0\0\0", "config", "refused the login of ada"],
  ])("and %s fails the call", async (_, answer, kind, words) => {
    const url = await urlOf(
      createServer((socket) => socket.once("data", () => answer === undefined || socket.end(answer))),
    );
    const engine = engineAt(`${url};user=ada;password=hunter2`, answer === undefined ? { requestTimeoutMs: 200 } : {});
    const error = await engine.query("SELECT 1").catch((cause: unknown) => cause);
    expect(error).toMatchObject({ kind, message: expect.stringContaining(words) });
    expect(String(error)).not.toContain("hunter2");
  });
});

describe.skipIf(!hasSpark)("binary mode", { timeout: 400_000 }, () => {
  beforeAll(async () => void (await sparkUrl()));

  it("does without a tuning that the cluster refuses", async () => {
    const endpoint = parseJdbcUrl(await sparkUrl());
    const sessions = new SessionPool({ endpoint, requestTimeoutMs: 60_000, statementTimeoutMs: 60_000 });
    onTestFinished(() => sessions.close());
    const tasks = "spark.sql.shuffle.partitions";
    const tuned = (tuning) => sessions.use("read a setting", (session) => session.rows(`SET ${tasks}`), tuning);
    expect(await tuned({ "spark.sql.extensions": "fixed", [tasks]: "7" })).toEqual([[tasks, "7"]]);
    expect(await tuned({ [tasks]: "9" })).toEqual([[tasks, "9"]]);
  });

  it("runs over TLS, only with a trusted certificate", async () => {
    const { host, port } = parseJdbcUrl(await sparkUrl());
    const certificate = selfSignedCertificate();
    const relay = createTlsServer(certificate, (client) => pipeline(client, connect(port, host), client, () => {}));
    const url = `${await urlOf(relay)};ssl=true`;
    expect(await queryRows(engineAt(url, { ca: certificate.cert }), "SELECT 1")).toEqual([["1"]]);
    await expect(engineAt(url).query("SELECT 1")).rejects.toMatchObject({ kind: "config" });
  });

  it("runs without SASL, and goes on after Spark has crashed, with its fences", async () => {
    const spark = await startPrivateSpark(["spark.hadoop.hive.server2.authentication=NOSASL"]);
    onTestFinished(() => spark.dispose());
    const table = await tableMaker(({ store }) => engineAt(`${spark.url};auth=noSasl`, { store }))([ID]);
    const request = await table.request([put("1")]);
    const commit = await table.engine.merge(request);

    await spark.stop("SIGKILL");
    await expect(table.engine.query("SELECT 1")).rejects.toMatchObject({ kind: "transient" });
    await spark.start();
    expect(await table.engine.merge(request)).toEqual(commit);
    expect(await queryRows(table.engine, "SELECT id FROM range(30000)")).toHaveLength(30_000);
  });

  it("refuses a server whose sessions share their settings", async () => {
    const spark = await startPrivateSpark(["spark.sql.hive.thriftServer.singleSession=true"]);
    onTestFinished(() => spark.dispose());
    await expect(engineAt(spark.url).describe("spark_catalog.shop.item")).rejects.toMatchObject({
      kind: "config",
      fix: expect.stringContaining("singleSession"),
    });
  });
});
