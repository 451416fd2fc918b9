import hive from "hive-driver";
import type { Status, ThriftClient } from "hive-driver/dist/hive/Types/index.js";
import thrift from "thrift";
import { StagemergeError } from "../../model/errors.js";
import { type Channel, type ChannelOptions, channelError } from "./channel.js";
import { HttpChannel } from "./http-channel.js";
import { SocketChannel } from "./socket-channel.js";

export interface ConnectionOptions extends ChannelOptions {
  requestTimeoutMs: number;
}

type Receiver = (protocol: thrift.TProtocol, type: number, sequence: number) => void;

const { TCLIService, TCLIService_types } = hive.thrift;
const SUCCESS = [TCLIService_types.TStatusCode.SUCCESS_STATUS, TCLIService_types.TStatusCode.SUCCESS_WITH_INFO_STATUS];

/**
 * Runs hive-driver over our own channel. The driver's connections check no certificate, cannot sign, and leave a call
 * pending for ever after an error. Calls must not overlap, and the first error closes the connection for good.
 */
export class Connection {
  private readonly channel: Channel;
  private readonly client: ThriftClient & Record<`recv_${string}`, Receiver>;
  private readonly driver: hive.HiveDriver;
  private failCall: ((error: unknown) => void) | undefined;
  private isClosed = false;

  constructor(private readonly options: ConnectionOptions) {
    this.channel = options.endpoint.transport === "http" ? new HttpChannel(options) : new SocketChannel(options);
    const output = new thrift.TBufferedTransport(undefined, (request) => {
      this.exchange(request as Buffer).catch((error: unknown) => this.failCall?.(error));
    });
    this.client = new TCLIService.Client(output, thrift.TBinaryProtocol);
    this.driver = new hive.HiveDriver(TCLIService_types, this.client);
  }

  get isBusy(): boolean {
    return this.failCall !== undefined;
  }

  async call<Reply extends { status: Status }>(send: (driver: hive.HiveDriver) => Promise<Reply>): Promise<Reply> {
    const { endpoint, requestTimeoutMs } = this.options;
    const timer = setTimeout(
      () => this.failCall?.(new Error(`timed out after ${requestTimeoutMs} ms`)),
      requestTimeoutMs,
    );
    try {
      if (this.isClosed) throw new Error("the connection is closed");
      const reply = await new Promise<Reply>((resolve, reject) => {
        this.failCall = reject;
        send(this.driver).then(resolve, reject);
      });
      if (SUCCESS.includes(reply.status.statusCode)) return reply;
      // The server itself failed, as when a restart lost the session. A failed statement is reported by polling.
      const reason = reply.status.errorMessage?.split("\n")[0] ?? "no reason given";
      throw new StagemergeError("transient", `${endpoint.identity} failed a request: ${reason}`, {
        fix: "If this lasts, see the cluster's log.",
      });
    } catch (error) {
      this.close();
      throw channelError(endpoint, error);
    } finally {
      clearTimeout(timer);
      this.failCall = undefined;
    }
  }

  close(): void {
    this.isClosed = true;
    this.failCall?.(new Error("the connection is closed"));
    this.channel.close();
  }

  private async exchange(request: Buffer): Promise<void> {
    const reply = await this.channel.exchange(request);
    try {
      const protocol = new thrift.TBinaryProtocol(new thrift.TFramedTransport(reply), true);
      const { fname, mtype, rseqid } = protocol.readMessageBegin();
      (this.client[`recv_${fname}`] as Receiver).call(this.client, protocol, mtype, rseqid);
    } catch (cause) {
      throw new Error("its reply is not a Thrift message", { cause });
    }
  }
}
