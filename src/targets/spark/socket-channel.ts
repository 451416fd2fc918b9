import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import thrift from "thrift";
import { type Channel, type ChannelOptions, RefusedLogin } from "./channel.js";

const SASL = { start: 1, ok: 2, bad: 3, error: 4, complete: 5 };

/** HiveServer2's binary mode: length-prefixed frames after SASL PLAIN, or bare messages with `auth=noSasl`. */
export class SocketChannel implements Channel {
  private readonly socket: Socket;
  private readonly chunks: AsyncIterator<Buffer>;
  private unread: Buffer = Buffer.alloc(0);
  private loggedIn = false;

  constructor(private readonly options: ChannelOptions) {
    const { port, tls } = options.endpoint;
    const host = options.endpoint.host.replace(/^\[|\]$/g, "");
    const servername = isIP(host) ? undefined : host;
    this.socket = tls
      ? connectTls({ host, port, servername, ca: options.ca, rejectUnauthorized: true })
      : connect({ host, port });
    // The next read reports an error; without a listener, one between reads would end the process.
    this.socket.setNoDelay().on("error", () => {});
    this.chunks = this.socket[Symbol.asyncIterator]();
  }

  async exchange(request: Buffer): Promise<Buffer> {
    if (this.options.endpoint.transport === "noSasl") {
      this.socket.write(request);
      while (!isWholeMessage(this.unread)) await this.receive(this.unread.length + 1);
      return this.read(this.unread.length);
    }
    if (!this.loggedIn) await this.logIn();
    this.socket.write(frame(request));
    return this.readFrame();
  }

  close(): void {
    this.socket.destroy();
  }

  private async logIn(): Promise<void> {
    const { user, password, identity } = this.options.endpoint;
    const start = [Buffer.of(SASL.start), frame(Buffer.from("PLAIN"))];
    this.socket.write(Buffer.concat([...start, Buffer.of(SASL.ok), frame(Buffer.from(`\0${user}\0${password}`))]));
    const [status] = await this.read(1);
    if (status === SASL.bad || status === SASL.error) {
      throw new RefusedLogin("config", `${identity} refused the login of ${user}`, {
        fix: "Check user and password in `engine.url`.",
      });
    }
    if (status !== SASL.complete) throw new Error("it does not speak Thrift with SASL");
    await this.readFrame();
    this.loggedIn = true;
  }

  private async readFrame(): Promise<Buffer> {
    return this.read((await this.read(4)).readUInt32BE());
  }

  private async read(length: number): Promise<Buffer> {
    if (this.unread.length < length) await this.receive(length);
    const bytes = this.unread.subarray(0, length);
    this.unread = this.unread.subarray(length);
    return bytes;
  }

  private async receive(length: number): Promise<void> {
    const parts = [this.unread];
    for (let received = this.unread.length; received < length; ) {
      const { done, value } = await this.chunks.next();
      if (done) throw new Error("it closed the connection");
      parts.push(value);
      received += value.length;
    }
    this.unread = Buffer.concat(parts);
  }
}

function frame(bytes: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
}

/** A bare message has no length: only reading it shows where it ends. */
function isWholeMessage(bytes: Buffer): boolean {
  const protocol = new thrift.TBinaryProtocol(new thrift.TFramedTransport(bytes));
  try {
    protocol.readMessageBegin();
    protocol.skip(thrift.Thrift.Type.STRUCT);
    return true;
  } catch (error) {
    if ((error as Error).name === "InputBufferUnderrunError") return false;
    throw error;
  }
}
