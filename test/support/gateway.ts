import { type KeyObject, randomUUID } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import hive from "hive-driver";
import thrift from "thrift";
import { parseJdbcUrl } from "../../src/settings/jdbc-url.js";
import { SocketChannel } from "../../src/targets/spark/socket-channel.js";
import { selfSignedCertificate } from "./gateway-certificate.js";
import { signatureFault } from "./oci-identity.js";

/** A Thrift call, and the statement that its session ran last or is running. */
export interface GatewayCall {
  method: string;
  statement: string;
}

/** A number is an HTTP status. With `drop-reply`, Spark gets the call and the client gets a reset. */
export type GatewayFault = "drop-reply" | "hang" | "empty-reply" | "web-page" | number;

export interface Gateway {
  /** As AIDP's console shows it. */
  url: string;
  /** For HiveServer2's HTTP mode, with the gateway's user and password. */
  hiveUrl: string;
  /** The PEM certificate to trust. */
  ca: string;
  /** Every statement relayed so far. */
  statements: string[];
  /** Every call let in so far. */
  calls: GatewayCall[];
  /** Asked for each call that is let in. Relaying waits for its answer. */
  fault: (call: GatewayCall) => GatewayFault | undefined | Promise<GatewayFault | undefined>;
  /** Gives the statement that Spark is to run in place of the client's. */
  alter: (statement: string) => string;
  close(): Promise<void>;
}

const PATH = "/cliservice/test-cluster";
const LOGIN = { user: "ada", password: "pa55:word" };

/**
 * Stands in for AIDP's gateway on loopback: ends TLS, checks the OCI signature against the key, and relays each
 * message to Spark's binary port. Like a load balancer, it finds a client's connection to Spark by a cookie.
 */
export async function startGateway(
  sparkUrl: string,
  { keyId, publicKey }: { keyId: string; publicKey: KeyObject },
  certificate = selfSignedCertificate(),
): Promise<Gateway> {
  const routes = new Map<string, { channel: SocketChannel; statement: string }>();
  const basic = `Basic ${Buffer.from(`${LOGIN.user}:${LOGIN.password}`).toString("base64")}`;

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const body = await buffer(request);
    const signed = !signatureFault(request, new Map([[keyId, publicKey]]), body);
    if (!signed && request.headers.authorization !== basic) return response.writeHead(401).end();
    if (request.method !== "POST" || request.url !== PATH) return response.writeHead(404).end();

    const cookie = request.headers.cookie ?? `route=${randomUUID()}`;
    const route = routes.get(cookie) ?? {
      channel: new SocketChannel({ endpoint: parseJdbcUrl(sparkUrl) }),
      statement: "",
    };
    routes.set(cookie, route);
    const { method, statement = route.statement } = readCall(body);
    route.statement = statement;
    gateway.calls.push({ method, statement });

    const fault = await gateway.fault({ method, statement });
    if (fault === "hang") return;
    if (fault === "empty-reply" || fault === "web-page")
      return response.end(fault === "web-page" ? "<html>Sign in" : "");
    if (typeof fault === "number") return response.writeHead(fault).end();
    if (method === "ExecuteStatement") gateway.statements.push(statement);
    const reply = await route.channel.exchange(
      method === "ExecuteStatement" ? replaced(body, statement, gateway.alter(statement)) : body,
    );
    if (method === "CloseSession") route.channel.close();
    if (fault === "drop-reply") return response.destroy();
    return response
      .writeHead(200, { "content-type": "application/x-thrift", "set-cookie": `${cookie}; Secure` })
      .end(reply);
  }

  const server = createServer(certificate, (request, response) => {
    serve(request, response).catch(() => response.writeHead(502).end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}/default`;
  const gateway: Gateway = {
    url: `jdbc:spark://${address};SparkServerType=AIDP;httpPath=${PATH.slice(1)}`,
    hiveUrl: `jdbc:hive2://${address};transportMode=http;ssl=true;httpPath=${PATH};user=${LOGIN.user};password=${LOGIN.password}`,
    ca: certificate.cert,
    statements: [],
    calls: [],
    fault: () => undefined,
    alter: (statement) => statement,
    async close() {
      for (const { channel } of routes.values()) channel.close();
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  return gateway;
}

function readCall(body: Buffer): { method: string; statement?: string } {
  const protocol = new thrift.TBinaryProtocol(new thrift.TFramedTransport(body));
  const method = protocol.readMessageBegin().fname;
  if (method !== "ExecuteStatement") return { method };
  protocol.readFieldBegin();
  const request = new hive.thrift.TCLIService_types.TExecuteStatementReq();
  request.read(protocol);
  return { method, statement: request.statement };
}

/** Thrift writes a text as its length and its bytes, and nothing else in a message depends on that length. */
function replaced(body: Buffer, text: string, by: string): Buffer {
  const [old, anew] = [text, by].map((one) => {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(Buffer.byteLength(one));
    return Buffer.concat([length, Buffer.from(one)]);
  });
  const at = body.indexOf(old);
  return Buffer.concat([body.subarray(0, at), anew, body.subarray(at + old.length)]);
}
