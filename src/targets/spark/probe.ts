import { once } from "node:events";
import { connect } from "node:net";
import { resolve } from "node:path";
import hive from "hive-driver";
import type { SessionHandle } from "hive-driver/dist/hive/Types/index.js";
import { type Endpoint, parseJdbcUrl } from "../../settings/jdbc-url.js";
import { ociSettings } from "../../settings/oci-settings.js";
import { readCertificates } from "../../settings/read-file.js";
import type { Settings } from "../../settings/settings.js";
import { proxyFor } from "../../storage/http/proxy.js";
import { channelError } from "./channel.js";
import { Connection } from "./connection.js";

const { TProtocolVersion, TGetInfoType } = hive.thrift.TCLIService_types;
const REQUEST_TIMEOUT_MS = 60_000;

/** Finds out whether Spark answers, without running a statement. */
export class SparkProbe {
  /** Set once the server has opened a session and not answered the question. Opening one is then the question. */
  refusal: unknown;
  private readonly endpoint: Endpoint;
  private session: { connection: Connection; sessionHandle: SessionHandle } | undefined;

  constructor(private readonly settings: Settings) {
    this.endpoint = parseJdbcUrl(settings.engine?.url ?? "");
  }

  /** A request to an HTTP gateway may start its cluster, or keep it awake. So one is sent only while `hasWork`. */
  async check(hasWork: boolean, signal: AbortSignal): Promise<void> {
    if (this.endpoint.transport !== "http" || hasWork) return this.ask(signal);
    await this.close();
    await this.reach(signal);
  }

  async close(): Promise<void> {
    if (!this.session) return;
    const { connection, sessionHandle } = this.session;
    this.session = undefined;
    await connection.call((driver) => driver.closeSession({ sessionHandle })).catch(() => {});
    connection.close();
  }

  /** The session is kept, since opening one costs the server far more than this question. */
  private async ask(signal: AbortSignal): Promise<void> {
    const known = this.session;
    this.session = undefined;
    const connection = known?.connection ?? (await this.connect());
    signal.throwIfAborted();
    signal.addEventListener("abort", () => connection.close());
    const request = { client_protocol: TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V10 };
    const { sessionHandle } = known ?? (await connection.call((driver) => driver.openSession(request)));
    this.session = { connection, sessionHandle };
    if (this.refusal) return this.close();
    try {
      await connection.call((driver) => driver.getInfo({ sessionHandle, infoType: TGetInfoType.CLI_SERVER_NAME }));
    } catch (error) {
      this.session = undefined;
      if (known || signal.aborted) throw error;
      // It counts as a refusal only if the server is still there.
      this.refusal = error;
      await this.ask(signal).catch((outage: unknown) => {
        this.refusal = undefined;
        throw outage;
      });
    }
  }

  private async connect(): Promise<Connection> {
    const { endpoint, settings } = this;
    const ca = settings.engine?.ca;
    return new Connection({
      endpoint,
      signer: endpoint.aidp && (await import("../../storage/oci/signer.js")).ociSigner(ociSettings(settings)),
      ca: ca === undefined ? undefined : await readCertificates(resolve(settings.folder, ca)),
      requestTimeoutMs: REQUEST_TIMEOUT_MS,
    });
  }

  /** Opens a connection and sends nothing. Behind a proxy that would say nothing of the gateway. */
  private async reach(signal: AbortSignal): Promise<void> {
    const { tls, host, port } = this.endpoint;
    if (proxyFor(new URL(`${tls ? "https" : "http"}://${host}:${port}`))) return;
    const socket = connect({ host: host.replace(/^\[|\]$/g, ""), port });
    try {
      await once(socket, "connect", { signal });
    } catch (error) {
      throw channelError(this.endpoint, error);
    } finally {
      socket.destroy();
    }
  }
}
