import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { writeFileSync } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { onTestFinished } from "vitest";
import { type WebSocket, WebSocketServer } from "ws";
import { selfSignedCertificate } from "./gateway-certificate.js";
import { scratchFolder } from "./scratch.js";

const PATH = "/services/v2/stream/shop";
const LOGIN = { user: "reader", password: "s3cret: ü" };

export interface StreamOptions {
  tls?: boolean;
  /** What a GET of the stream shows. `qualityOfService` and `cloudEventsFormat` also take effect. */
  configuration?: { qualityOfService?: string; cloudEventsFormat?: boolean; [option: string]: unknown };
  /** The user lacks the Operator role. */
  hidesConfiguration?: boolean;
  /** Key columns by table; ID for any other. */
  keys?: Record<string, string[]>;
  recordsPerMessage?: number;
  /** The reference leaves these open, so tests try each way. */
  resumes?: "after" | "at";
  refusesBy?: "status" | "closing";
  repeatsMetadata?: boolean;
}

export interface StreamChange {
  op_type: string;
  qual_table?: string;
  pos?: string;
  op_ts?: string;
  [field: string]: unknown;
}

interface TrailRecord {
  pos: string;
  time: number;
  table: string;
  bytes: Buffer;
}

/** Stands in for a GoldenGate data stream called `shop`, on loopback, until the running test ends. */
export class DataStreamServer extends EventEmitter {
  /** The `begin` of each connection. */
  readonly begins: string[] = [];
  /** How many records have left for a client. */
  sent = 0;
  private readonly trail: TrailRecord[] = [];
  private oldest = 0;
  private readonly sockets = new WebSocketServer({ noServer: true });
  private readonly frozen = new WeakSet<WebSocket>();
  /** For `source.dataStream`. */
  settings!: { url: string; user: string; password: string; ca?: string };

  private constructor(private readonly options: StreamOptions) {
    super();
  }

  static async start(options: StreamOptions = {}): Promise<DataStreamServer> {
    const stream = new DataStreamServer(options);
    const identity = options.tls ? selfSignedCertificate() : undefined;
    const server = identity ? https.createServer(identity) : http.createServer();
    server.on("request", (request, response) => {
      const status = refusalOf(request) ?? (options.hidesConfiguration ? 403 : 200);
      const configuration = { qualityOfService: "exactlyOnce", source: { trail: "aa" }, ...options.configuration };
      response.writeHead(status).end(JSON.stringify(status === 200 ? { response: configuration } : {}));
    });
    server.on("upgrade", (request, socket, head) => stream.upgrade(request, socket, head));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => {
      stream.disconnect();
      server.close();
    });
    const ca = identity && join(scratchFolder(), "ca.pem");
    if (ca) writeFileSync(ca, identity.cert);
    const { port } = server.address() as AddressInfo;
    stream.settings = { url: `${ca ? "wss" : "ws"}://127.0.0.1:${port}${PATH}`, ...LOGIN, ca };
    return stream;
  }

  /**
   * Adds changes to the trail and returns their positions. By default they are of SHOP.ITEM, and the nth is committed
   * n seconds after 2026-03-01T09:00:00Z. `edit` rewrites a record's JSON, for what `JSON.stringify` cannot write.
   */
  append(changes: StreamChange[], edit = (json: string): string | Buffer => json): string[] {
    const positions = changes.map((change) => {
      const number = this.trail.length + 1;
      const record = {
        qual_table: "SHOP.ITEM",
        op_ts: new Date(Date.UTC(2026, 2, 1, 9, 0, number)).toISOString(),
        pos: createHash("sha1").update(String(number)).digest("base64").replace(/^../, "+/"),
        xid: `1.2.${number}`,
        ...change,
      };
      const bytes = Buffer.from(edit(JSON.stringify(record)));
      this.trail.push({ pos: record.pos, time: Date.parse(record.op_ts), table: record.qual_table, bytes });
      return record.pos;
    });
    this.emit("wake");
    return positions;
  }

  /** Removes the oldest records, as the purging of trail files does. */
  purge(count: number): void {
    this.oldest += count;
  }

  disconnect(): void {
    for (const client of this.sockets.clients) client.terminate();
  }

  /** The open connections neither send nor answer from now on, as behind a firewall that has forgotten them. */
  freeze(): void {
    for (const client of this.sockets.clients) {
      this.frozen.add(client);
      client.pause();
    }
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on("error", () => {});
    const begin = new URL(request.url ?? "", "http://stream").searchParams.get("begin") ?? "now";
    const start = this.indexOf(begin);
    const status =
      refusalOf(request) ?? (start === undefined && this.options.refusesBy !== "closing" ? 400 : undefined);
    this.begins.push(begin);
    if (status) return void socket.end(`HTTP/1.1 ${status} Refused\r\nConnection: close\r\n\r\n`);
    this.sockets.handleUpgrade(request, socket, head, (client) => {
      client.on("error", () => {}).on("close", () => this.emit("wake"));
      if (start === undefined) client.close(1011, "position not found");
      else void this.serve(client, start);
    });
  }

  private indexOf(begin: string): number | undefined {
    const { trail, oldest, options } = this;
    if (begin === "now") return trail.length;
    if (begin === "earliest") return oldest;
    if (/^\d{4}-.*Z$/.test(begin)) {
      const index = trail.findIndex(({ time }) => time >= Date.parse(begin));
      return index < 0 ? trail.length : Math.max(index, oldest);
    }
    const first = trail.findIndex(({ pos }) => pos === begin);
    const quality = options.configuration?.qualityOfService;
    if (first < oldest) return quality === "atMostOnce" ? oldest : undefined;
    if (quality === "atLeastOnce") return Math.max(first - 3, oldest);
    return options.resumes === "at" ? first : trail.findLastIndex(({ pos }) => pos === begin) + 1;
  }

  private async serve(client: WebSocket, start: number): Promise<void> {
    const { recordsPerMessage = 100, repeatsMetadata = true } = this.options;
    const described = new Set(repeatsMetadata ? [] : this.trail.slice(0, start).map(({ table }) => table));
    await this.send(client, [{ op_type: "STREAM_METADATA", producer: { name: "test", version: "23" } }]);
    await this.send(client, []);
    for (let next = start; client.readyState === client.OPEN && !this.frozen.has(client); ) {
      const records = this.trail.slice(next, next + recordsPerMessage);
      next += records.length;
      const message = records.flatMap(({ table, bytes }) => {
        const metadata = described.has(table) ? [] : this.describe(table);
        described.add(table);
        return [...metadata, bytes];
      });
      await (records.length > 0 ? this.send(client, message) : once(this, "wake"));
      this.sent += records.length;
    }
  }

  private describe(table: string): object[] {
    const keys = this.options.keys?.[table] ?? ["ID"];
    const columns = Object.fromEntries(keys.map((name) => [name, { type: "number", null: false, key: true }]));
    return [
      { id: table, $schema: "http://json-schema.org/draft-04/schema#", type: "object", properties: {} },
      { op_type: "OBJECT_METADATA", qual_table: table, columns: { NOTE: { type: "string", key: false }, ...columns } },
    ];
  }

  /** Resolves once the operating system has taken the message, so a client that does not read holds it back. */
  private send(client: WebSocket, records: object[]): Promise<unknown> {
    const envelope = '{"specversion":"1.0","type":"record","source":"shop","id":"1","data":';
    const [open, close] = this.options.configuration?.cloudEventsFormat ? [envelope, "}"] : ["", ""];
    const parts = records.flatMap((record, index) => [
      (index > 0 ? "," : "") + open,
      record instanceof Buffer ? record : JSON.stringify(record),
      close,
    ]);
    const message = Buffer.concat(["[", ...parts, "]"].map((part) => Buffer.from(part)));
    return new Promise((resolve) => client.send(message, { binary: false }, resolve));
  }
}

function refusalOf({ url = "", headers }: IncomingMessage): number | undefined {
  if (headers.authorization !== `Basic ${Buffer.from(`${LOGIN.user}:${LOGIN.password}`).toString("base64")}`)
    return 401;
  return url.split("?")[0] === PATH ? undefined : 404;
}
